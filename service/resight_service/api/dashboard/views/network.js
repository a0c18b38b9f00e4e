// Every link's recent figures, and the health of every camera, input and output.

import { badge, card, link, muted, table } from "../dom.js";
import { ago, count, counted, dateAndTime, duration, percent, range, speed } from "../format.js";
import { alsoOn, Panel } from "../loading.js";
import { Diagram } from "../parts/diagram.js";
import { linkKey, linkName, linkState, loadRoads } from "../parts/roads.js";
import { routeParameter } from "../parts/route.js";
import { hasPlace, StreetMap } from "../parts/street-map.js";
import { coverageText } from "../parts/tables.js";
import { h } from "../preact.js";
import { sourceOf } from "./cameras.js";

const REFRESH_MS = 5000;
const LINK_COLUMNS = [
  "Link",
  "Traffic",
  "Median",
  "p85",
  "Speed",
  "Trips",
  "Newest trip",
  "Matched",
  "Coverage",
  "Continuing",
  "Window",
];
const CAMERA_COLUMNS = [
  "Camera",
  "State",
  "Source",
  "Frames a second",
  "Dropped frames",
  "Reports",
  "Last report",
];

export function Network({ view }) {
  async function load() {
    const { cameras, links, title, nowMs } = await loadRoads();
    const { inputs, outputs, dead_letters } = view.status;
    const unplaced = cameras.filter((camera) => !hasPlace(camera)).map(({ id }) => id);
    const hasMap = cameras.some(hasPlace);
    const missing = `Not on the map, for want of coordinates: ${unplaced.join(", ")}`;
    const connections = [...inputs.map((one) => ["Input", one]), ...outputs.map((one) => ["Output", one])];
    const cameraRows = cameras.map((camera) => cameraRow(camera, view.status, nowMs));
    return [
      hasMap && h(StreetMap, { cameras, links }),
      unplaced.length > 0 && card(hasMap && missing, h(Diagram, { cameras, links })),
      links.length > 0 &&
        card(`Links, ${title}`, table(LINK_COLUMNS, links.map(linkRow), links.map(linkKey))),
      card(
        "Cameras",
        table(CAMERA_COLUMNS, cameraRows),
        dead_letters > 0 &&
          muted(`The service failed on ${counted(dead_letters, "report")}. Its log has the cause.`),
      ),
      connections.length > 0 &&
        card(
          "Inputs and outputs",
          table(["Name", "Kind", "State", "Waiting"], connections.map(connectionRow)),
        ),
    ];
  }
  return h(Panel, { load, everyMs: REFRESH_MS, events: alsoOn("link", "camera"), isOfThePresent: true });
}

function linkRow(one) {
  const { p85_s, speed_kmh, count: trips, match_rate, surveyed } = one.figures;
  const bridged =
    one.traffic === "bridge" && link("travel-times", routeParameter(one.route), "see its route");
  const isCounted = surveyed > 0; // otherwise no trips would read as an empty road
  const name = link("travel-times", routeParameter([one.from, one.to]), linkName(one));
  return [
    [name, bridged && h("small", {}, ` by way of ${one.bridges.join(", ")}`)],
    badge(one.traffic),
    bridged || one.median || h("small", {}, one.reason),
    duration(one.median && p85_s),
    speed(one.median && speed_kmh),
    count(isCounted ? trips : null),
    one.age ?? "–",
    percent(isCounted ? match_rate : null),
    coverageText(one.figures),
    percent(one.continuing_share),
    [badge(linkState(one)), " ", link("link", { from: one.from, to: one.to }, range(one.window_s))],
  ];
}

const cameraRow = (camera, status, nowMs) => [
  link("cameras", { camera: camera.id }, camera.id),
  [
    badge(camera.state),
    camera.error && h("small", {}, ` ${camera.error}`),
    camera.warnings.length > 0 && [" ", link("cameras", { camera: camera.id }, "has warnings")],
  ],
  sourceOf(camera, status),
  camera.frame_rate ?? "–",
  count(camera.dropped_frames),
  count(camera.reports),
  camera.last_report_time
    ? [dateAndTime(camera.last_report_time), h("small", {}, ` ${ago(camera.last_report_time, nowMs)}`)]
    : "–",
];

const connectionRow = ([kind, { name, type, state, error, waiting }]) => [
  name,
  `${kind}, ${type}`,
  [badge(state), error && h("small", {}, ` ${error}`)],
  count(waiting),
];
