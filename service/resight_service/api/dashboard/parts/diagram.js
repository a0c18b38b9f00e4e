// The network as a diagram, for cameras that have no coordinates. It is as wide as its card, and never wider.

import { address, empty, muted } from "../dom.js";
import { h, useLayoutEffect, useMemo, useRef, useState } from "../preact.js";
import { useWindowWidth } from "../view.js";
import { placeOnGrid } from "./grid-layout.js";
import { cameraTitle, isDown, isInTrouble, linkKey, linkLabel } from "./roads.js";
import { routeParameter } from "./route.js";

const RADIUS = 12;
const MAX_CELL_WIDTH = 240;
const NAME_LINE = /.{1,16}(?:[\s_/-]|$)|.{1,16}/gsu; // a name is wrapped, and never cut
const LINE_HEIGHT = 15;
const LABEL_HEIGHT = 32;
const CHARACTER_WIDTH = { name: 8, value: 8.2, note: 6.2 };
const MAX_LABELLED_LINKS = 45;
// The least room for a camera, and how far links bend aside. Labels are wider than high.
const ROOMY = { cellWidth: 155, rowGap: 104, opposedBow: { across: 38, down: 92 }, bypassBow: 84 };
const CROWDED = { cellWidth: 90, rowGap: 62, opposedBow: { across: 10, down: 10 }, bypassBow: 50 };
const LABEL_STOPS = [0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74]; // along a link, in order of preference
const MARGIN = 4;

export function Diagram({ cameras, links }) {
  const frame = useRef();
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => setWidth(frame.current.clientWidth), [useWindowWidth()]);
  const style = links.length > MAX_LABELLED_LINKS ? CROWDED : ROOMY;
  const ids = cameras.map(({ id }) => id);
  const longestLine = Math.max(...ids.flatMap((id) => id.match(NAME_LINE)).map((line) => line.length));
  const cellWidth = Math.max(style.cellWidth, CHARACTER_WIDTH.name * longestLine + 2 * MARGIN);
  const columns = Math.max(2, Math.floor(width / cellWidth));
  const network = JSON.stringify([ids, links.map(linkKey), columns]);
  const cells = useMemo(() => placeOnGrid(ids, links, columns), [network]);
  return h(
    "div",
    { ref: frame },
    links.length
      ? width > 0 && draw({ cameras, links, cells, width, style })
      : empty("The site has no links."),
    style === CROWDED &&
      muted(
        "Only links in trouble are labelled. Green is normal, and dotted is unknown. Network lists them all.",
      ),
  );
}

function draw({ cameras, links, cells, width, style }) {
  const nodes = placeNodes(cameras, cells, width, style);
  const keys = new Set(links.map(linkKey));
  const isOpposed = (link) => keys.has(linkKey({ from: link.to, to: link.from }));
  const edges = links.map((link) => placeEdge(link, nodes, isOpposed(link), style));
  const nodeAreas = [...nodes.values()].flatMap(({ circle, nameArea }) => [circle, nameArea]);
  const labels = placeLabels(
    style === CROWDED ? edges.filter(({ link }) => isInTrouble(link)) : edges,
    nodeAreas,
  );

  const bends = edges.map((edge) => areaAround(edge.at(0.5), 8, 8));
  const areas = [...nodeAreas, ...bends, ...labels.map(({ area }) => area)];
  const left = Math.min(...areas.map((area) => area.left)) - MARGIN;
  const top = Math.min(...areas.map((area) => area.top)) - MARGIN;
  const drawnWidth = Math.max(...areas.map((area) => area.right)) + MARGIN - left;
  const drawnHeight = Math.max(...areas.map((area) => area.bottom)) + MARGIN - top;
  const attributes = {
    class: style === CROWDED ? "map crowded" : "map",
    viewBox: `${left} ${top} ${drawnWidth} ${drawnHeight}`,
    style: { maxWidth: `${1.25 * drawnWidth}px` },
  };
  const troubleOnTop = edges.toSorted((one, other) => isInTrouble(one.link) - isInTrouble(other.link));
  return h(
    "svg",
    attributes,
    troubleOnTop.map((edge) => drawRoad(edge, style === CROWDED)),
    [...nodes.values()].map(drawNode),
    labels.map(drawLabel),
  );
}

const areaAround = ([x, y], width, height) => ({
  left: x - width / 2,
  right: x + width / 2,
  top: y - height / 2,
  bottom: y + height / 2,
});

const overlap = (one, other) =>
  one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;

function placeNodes(cameras, cells, width, style) {
  const usedColumns = 1 + Math.max(...[...cells.values()].map(([column]) => column));
  const cellWidth = Math.min(MAX_CELL_WIDTH, width / usedColumns);
  const linesOf = (camera) => camera.id.match(NAME_LINE);
  const cellHeight =
    style.rowGap + LINE_HEIGHT * Math.max(...cameras.map((camera) => linesOf(camera).length));
  const nodes = cameras.map((camera) => {
    const [column, row] = cells.get(camera.id);
    const point = [column * cellWidth, row * cellHeight];
    const lines = [...linesOf(camera), ...(isDown(camera) ? [`(${camera.state})`] : [])];
    const nameHeight = LINE_HEIGHT * lines.length;
    const nameWidth = CHARACTER_WIDTH.name * Math.max(...lines.map((line) => line.length));
    const nameArea = areaAround([point[0], point[1] - RADIUS - 4 - nameHeight / 2], nameWidth, nameHeight);
    return [camera.id, { camera, point, lines, nameArea, circle: areaAround(point, 2 * RADIUS, 2 * RADIUS) }];
  });
  return new Map(nodes);
}

// A link bends aside if it has an opposite, or if it would run through another camera.
function placeEdge(link, nodes, isOpposed, style) {
  const from = nodes.get(link.from).point;
  const to = nodes.get(link.to).point;
  const distance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
  const length = distance(from, to);
  const isBypass = [...nodes.values()].some(
    ({ point }) => point !== from && point !== to && distance(from, point) + distance(point, to) < length + 1,
  );
  const along = length ? [(to[0] - from[0]) / length, (to[1] - from[1]) / length] : [1, 0];
  const opposedBow = style.opposedBow.across * along[0] ** 2 + style.opposedBow.down * along[1] ** 2;
  const bow = (isBypass || !length ? style.bypassBow : 0) + (isOpposed ? opposedBow : 0);
  const bend = [(from[0] + to[0]) / 2 - along[1] * bow, (from[1] + to[1]) / 2 + along[0] * bow];
  const at = (t) =>
    [0, 1].map((axis) => (1 - t) ** 2 * from[axis] + 2 * t * (1 - t) * bend[axis] + t ** 2 * to[axis]);
  // An arrow that comes from above stops short of the camera's name.
  const { nameArea, circle } = nodes.get(link.to);
  const isCovered = (t) => [nameArea, circle].some((area) => overlap(area, areaAround(at(t), 2, 2)));
  let tip = 1;
  while (tip > 0.5 && (isCovered(tip) || isCovered(tip - 0.05))) tip -= 0.01;
  return { link, from, to, bend, at, tip };
}

// Trouble comes first, and always gets its label. Any other label that finds no room is left out.
function placeLabels(edges, nodeAreas) {
  const rank = ({ link }) => (isInTrouble(link) ? 0 : link.median ? 1 : 2);
  const arrows = edges
    .filter(({ link }) => link.traffic !== "bridge")
    .map(({ at, tip }) => areaAround(at(tip - 0.03), 8, 8));
  const taken = [...nodeAreas, ...arrows];
  const labels = [];
  for (const { link, at } of edges.toSorted((one, other) => rank(one) - rank(other))) {
    if (link.traffic === "bridge") continue;
    const text = linkLabel(link);
    const width =
      12 + Math.max(CHARACTER_WIDTH.value * text.value.length, CHARACTER_WIDTH.note * text.note.length);
    const places = LABEL_STOPS.map((stop) => areaAround(at(stop), width, LABEL_HEIGHT));
    const free = places.find((place) => !taken.some((other) => overlap(place, other)));
    const area = free ?? (isInTrouble(link) && places[0]);
    if (!area) continue;
    taken.push(area);
    labels.push({ link, text, area });
  }
  return labels;
}

function drawRoad({ link, from, to, bend, at, tip }, isSmall) {
  const [x, y] = at(tip);
  const [xBefore, yBefore] = at(tip - 0.05);
  const degrees = (Math.atan2(y - yBefore, x - xBefore) * 180) / Math.PI;
  return h(
    "g",
    { key: linkKey(link), class: `edge ${link.traffic}` },
    h("title", {}, linkLabel(link).title),
    h("path", { class: "road", d: `M${from} Q${bend} ${to}` }),
    h("path", {
      class: "arrow",
      d: "M0,0 l-13,-8 v16 z",
      transform: `translate(${x},${y}) rotate(${degrees}) scale(${isSmall ? 0.6 : 1})`,
    }),
  );
}

function drawLabel({ link, text, area }) {
  const x = (area.left + area.right) / 2;
  const href = address("travel-times", routeParameter([link.from, link.to]));
  return h(
    "a",
    { key: linkKey(link), class: `reading-label ${link.traffic}`, href },
    h("title", {}, text.title),
    h("rect", { x: area.left, y: area.top, width: area.right - area.left, height: LABEL_HEIGHT, rx: 7 }),
    h("text", { class: "value", x, y: area.top + (text.note ? 14 : 21) }, text.value),
    h("text", { class: "note", x, y: area.top + 27 }, text.note),
  );
}

function drawNode({ camera, point: [x, y], lines, nameArea }) {
  const name = lines.map((line, index) =>
    h("tspan", { x, y: nameArea.top + LINE_HEIGHT * (index + 0.8) }, line),
  );
  return h(
    "a",
    { key: camera.id, class: `node ${camera.state}`, href: address("cameras", { camera: camera.id }) },
    h("title", {}, cameraTitle(camera)),
    h("circle", { cx: x, cy: y, r: RADIUS }),
    h("circle", { class: "lens", cx: x, cy: y, r: 5 }),
    h("text", {}, name),
  );
}
