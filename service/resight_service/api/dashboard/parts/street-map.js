// The cameras and links at their places on a map. It calls a tile server only if the site file names one.

import { link, muted } from "../dom.js";
import { h, render, useLayoutEffect, useRef, useState } from "../preact.js";
import { useView } from "../view.js";
import { cameraTitle, isDown, linkLabel } from "./roads.js";
import { routeParameter } from "./route.js";

const MAX_ZOOM = 19;
const MARGINS_PX = { paddingTopLeft: [70, 80], paddingBottomRight: [70, 30] }; // names stand above cameras
const MANY_CAMERAS = 15; // more get a taller map
const BOW = 0.16; // how far a link bends aside, as a share of its length
const CURVE_STEPS = 16;

export const hasPlace = (camera) => camera.latitude !== null;

export function StreetMap({ cameras, links }) {
  const tiles = useView().status.map;
  const canvas = useRef();
  const opened = useRef();
  const [hasTileFailed, setTileFailed] = useState(false);
  const places = new Map(
    cameras.filter(hasPlace).map((one) => [one.id, L.latLng(one.latitude, one.longitude)]),
  );

  useLayoutEffect(() => {
    const map = openMap(canvas.current, places);
    if (tiles) addTiles(map, tiles, setTileFailed);
    opened.current = { map, layers: new Map() };
    return () => map.remove();
  }, [JSON.stringify([...places])]);
  useLayoutEffect(() => {
    drawLayers(opened.current, places, cameras, links);
    hideOverlaps(canvas.current);
  }, [cameras, links]);

  return h(
    "div",
    { class: places.size > MANY_CAMERAS ? "tall" : undefined },
    h("div", { ref: canvas, class: "street-map", role: "region", "aria-label": "Map" }),
    hasTileFailed && muted("The map's background could not be loaded."),
  );
}

// Leaflet, which index.html loads as the global L, owns all that is inside the canvas.
function openMap(canvas, places) {
  const map = L.map(canvas, {
    maxZoom: MAX_ZOOM,
    zoomSnap: 0.25,
    scrollWheelZoom: false,
    zoomAnimation: false,
  });
  map.attributionControl.setPrefix(false);
  L.control.scale({ imperial: false }).addTo(map);
  map.fitBounds([...places.values()], { ...MARGINS_PX, maxZoom: MAX_ZOOM - 1 });
  map.on("zoomend resize", () => hideOverlaps(canvas));
  return map;
}

// A layer that is already there stays, so that a refresh keeps the focus.
function drawLayers({ map, layers }, places, cameras, links) {
  const gone = new Set(layers.keys());
  function keep(key, create) {
    const name = JSON.stringify(key);
    gone.delete(name);
    if (!layers.has(name)) layers.set(name, create().addTo(map));
    return layers.get(name);
  }
  for (const one of links.filter(({ from, to }) => places.has(from) && places.has(to))) {
    const sharesRoad =
      one.bridges.length > 0 || links.some(({ from, to }) => from === one.to && to === one.from);
    const { points, degrees } = curve(places.get(one.from), places.get(one.to), sharesRoad ? BOW : 0);
    const road = keep(["road", one.from, one.to], () => L.polyline(points, { interactive: false }));
    road.getElement().setAttribute("class", `road ${one.traffic}`);
    if (one.traffic === "bridge") continue;
    const label = keep(["label", one.from, one.to], () => marker(points[CURVE_STEPS / 2]));
    render(roadLabel(one, degrees), label.options.icon.options.html);
  }
  for (const camera of cameras.filter(hasPlace)) {
    const pin = keep(["camera", camera.id], () => marker(places.get(camera.id)));
    render(cameraPin(camera), pin.options.icon.options.html);
  }
  for (const name of gone) {
    layers.get(name).remove();
    layers.delete(name);
  }
}

function addTiles(map, { tiles, attribution }, setFailed) {
  // Leaflet takes the attribution as markup.
  const escaped = Object.assign(document.createElement("span"), { textContent: attribution }).innerHTML;
  const layer = L.tileLayer(tiles, { attribution: escaped, maxZoom: MAX_ZOOM });
  layer.on("loading", () => setFailed(false));
  layer.on("tileerror", () => setFailed(true));
  layer.addTo(map);
}

const marker = (place) =>
  L.marker(place, {
    icon: L.divIcon({ html: document.createElement("div"), className: "", iconSize: [0, 0] }),
    keyboard: false,
  });

// The points of an arc between two places, and its direction on the screen.
function curve(from, to, bow) {
  const start = L.CRS.EPSG3857.latLngToPoint(from, 0);
  const along = L.CRS.EPSG3857.latLngToPoint(to, 0).subtract(start);
  const aside = L.point(-along.y, along.x);
  const points = Array.from({ length: CURVE_STEPS + 1 }, (_, step) => {
    const share = step / CURVE_STEPS;
    const point = start.add(along.multiplyBy(share)).add(aside.multiplyBy(4 * bow * share * (1 - share)));
    return L.CRS.EPSG3857.pointToLatLng(point, 0);
  });
  return { points, degrees: (Math.atan2(along.y, along.x) * 180) / Math.PI };
}

function roadLabel(one, degrees) {
  const { value, note, title } = linkLabel(one);
  const arrow = h("i", { style: { rotate: `${degrees}deg` } });
  const target = link("travel-times", routeParameter([one.from, one.to]), arrow, value, h("small", {}, note));
  return h("span", { class: `label ${one.traffic}`, title }, target);
}

function cameraPin(camera) {
  const { id, state } = camera;
  const name = isDown(camera) ? `${id}: ${state}` : id;
  const label = h("span", { class: "label" }, link("cameras", { camera: id }, name));
  return h("span", { class: `pin ${state}`, title: cameraTitle(camera) }, label);
}

// Trouble comes first, then cameras, then links. Any other label waits for a closer zoom if it would cover
// an earlier one, a camera, or a road in trouble.
function hideOverlaps(canvas) {
  const trouble = ".label.slow, .label.not_matching, .offline .label, .failed .label, .silent .label";
  const all = (selector) => [...canvas.querySelectorAll(selector)];
  const labels = new Set([trouble, ".pin .label", ".label.normal", ".label"].flatMap(all));
  const areaOf = (element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    return L.bounds([left, top], [right, bottom]);
  };
  const marks = [...all(".pin").map(areaOf), ...all(".road.slow, .road.not_matching").flatMap(middleOf)];
  const taken = [];
  for (const label of labels) {
    const area = areaOf(label);
    const obstacles = label.matches(trouble) ? taken : [...taken, ...marks];
    const isCovered = obstacles.some((other) => other.overlaps(area));
    label.style.visibility = isCovered ? "hidden" : "";
    if (!isCovered) taken.push(area);
  }
}

// Some small areas of the screen along a road, away from its ends.
function middleOf(road) {
  const length = road.getTotalLength();
  return (length ? [0.3, 0.5, 0.7] : []).map((share) => {
    const { x, y } = road.getPointAtLength(share * length).matrixTransform(road.getScreenCTM());
    return L.bounds([x - 2, y - 2], [x + 2, y + 2]);
  });
}
