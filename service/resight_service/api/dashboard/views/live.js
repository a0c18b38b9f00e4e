// The wall: totals, what needs attention, the network, and matches as they are made.

import { get, request, serviceTimeMs } from "../api.js";
import { address, badge, card, empty, link, notice, tile, tiles } from "../dom.js";
import { ago, chance, classNote, clock, count, dateAndMinute, duration } from "../format.js";
import { waitingReports } from "../health.js";
import { alsoOn, Loaded, Panel, useLoaded } from "../loading.js";
import { travelTimeChart } from "../parts/chart.js";
import { crop } from "../parts/crop.js";
import { Diagram } from "../parts/diagram.js";
import { minutesUpTo } from "../parts/present.js";
import {
  hasStopped,
  isDown,
  isInTrouble,
  linkKey,
  linkName,
  loadRoads,
  STOPPED_REASON,
} from "../parts/roads.js";
import { routeParameter } from "../parts/route.js";
import { hasPlace, StreetMap } from "../parts/street-map.js";
import { h } from "../preact.js";
import { useWindowWidth } from "../view.js";

const SHOWN = 12;
const REFRESH_MS = 5000;
const TREND_MINUTES = 45;

export function Live() {
  const width = useWindowWidth();
  const overview = h(Panel, {
    load: () => loadOverview(width),
    choices: [width],
    everyMs: REFRESH_MS,
    events: alsoOn("link", "camera"),
    isOfThePresent: true,
  });
  return h("div", { class: "wall" }, overview, card("Matches", h(Feed)));
}

async function loadOverview(windowWidth) {
  const [roads, status] = await Promise.all([loadRoads(), get("/v1/status")]);
  const { cameras, links, nowMs } = roads;
  const troubled = links.filter(isInTrouble);
  const unknown = links.filter(({ traffic }) => traffic === "unknown");
  const unheard = cameras.filter((camera) => camera.state === "unknown" && !camera.last_report_time);
  const waiting = waitingReports(status);
  const alerts = alertsOf(roads, status);
  const busiest = links.toSorted((one, other) => other.figures.count - one.figures.count)[0];
  const title = `Median travel times, ${roads.title}`;
  return [
    roads.isFootage &&
      notice(
        `No camera is live. This is the site as its footage ended, at ${dateAndMinute(roads.presentMs)}.`,
      ),
    tiles(
      tile(
        "Reports",
        count(status.reports),
        status.newest_time ? `newest ${ago(status.newest_time, nowMs)}` : "none yet",
      ),
      tile("Matches", count(status.matches), waiting ? `${count(waiting)} waiting` : "none waiting"),
      tile(
        "Links in trouble",
        troubled.length,
        `of ${links.length}${unknown.length ? `; ${unknown.length} unknown` : ""}`,
      ),
      tile(
        "Cameras down",
        cameras.filter(isDown).length,
        `of ${cameras.length}${unheard.length ? `; ${unheard.length} not heard from yet` : ""}`,
      ),
    ),
    alerts.length > 0 && h("ul", { class: "alerts" }, alerts),
    card(title, h(cameras.every(hasPlace) ? StreetMap : Diagram, { cameras, links })),
    links.length > 0 && (await trend(troubled[0] ?? busiest, roads.presentMs, windowWidth)),
  ];
}

function alertsOf({ cameras, links, nowMs }, { inputs, outputs }) {
  const alert = (key, state, name, text) => h("li", { key }, state, h("strong", {}, name), text);
  const toCamera = ({ id }) => link("cameras", { camera: id }, id);
  const toLink = (one) => link("travel-times", routeParameter([one.from, one.to]), linkName(one));
  const failing = (kind, all) =>
    all
      .filter(({ state }) => state === "failing" || state === "stopped")
      .map(({ name, state, error }) =>
        alert(`${kind} ${name}`, badge("failed", state), `${kind} ${name}`, error),
      );
  return [
    ...links
      .filter(isInTrouble)
      .map((one) => alert(linkKey(one), badge(one.traffic), toLink(one), explain(one, nowMs))),
    ...cameras
      .filter(isDown)
      .map((one) => alert(`down ${one.id}`, badge(one.state), toCamera(one), one.error)),
    ...cameras
      .filter((one) => one.warnings.length > 0 && (one.live || one.clock_error_s))
      .map((one) =>
        alert(`warning ${one.id}`, badge("degraded", "warning"), toCamera(one), one.warnings.join("; ")),
      ),
    ...failing("Input", inputs),
    ...failing("Output", outputs),
  ];
}

function explain(one, nowMs) {
  const { traffic, condition, condition_time } = one;
  if (hasStopped(one)) return `it has stopped, because ${STOPPED_REASON}`;
  const times = `${duration(condition.median_s)} over five minutes, against a usual ${duration(condition.usual_s)}`;
  return `${traffic === "slow" ? times : one.reason}, as of ${ago(condition_time, nowMs)}`;
}

async function trend(one, presentMs, windowWidth) {
  const { intervals } = await get("/v1/routes/travel-times", {
    camera: [one.from, one.to],
    interval_s: 180,
    ...minutesUpTo(presentMs, TREND_MINUTES),
  });
  const width = windowWidth > 1100 ? 0.62 * windowWidth : windowWidth - 60;
  return (
    intervals.some((interval) => !interval.unknown) &&
    card(linkName(one), travelTimeChart(intervals, { width, height: 150, counts: false }))
  );
}

function Feed() {
  async function load() {
    const response = await request("/v1/reports", { parameters: { status: "matched", limit: SHOWN } });
    return { ...(await response.json()), nowMs: serviceTimeMs(response) };
  }
  const loaded = useLoaded(load, [], { everyMs: REFRESH_MS, events: alsoOn("decision") });
  const draw = ({ items, nowMs }) =>
    items.length
      ? h(
          "div",
          { class: "feed" },
          items.map((report) => row(report, nowMs)),
        )
      : empty("No matches yet. They appear here as they are made.");
  return h(Loaded, { loaded, draw });
}

function row({ id, camera, time, crop_url, decision, class: vehicleClass }, nowMs) {
  const text = h(
    "span",
    { class: "text" },
    h("strong", {}, linkName({ from: decision.matched_camera, to: camera })),
    h(
      "small",
      { title: clock(time) },
      `${ago(time, nowMs)} · took ${duration(decision.travel_time_s)}`,
      classNote(vehicleClass),
    ),
  );
  const sure =
    decision.review === "confirmed" ? badge("confirmed") : badge("matched", chance(decision.probability));
  const href = address("match", { report: id, candidate: decision.matched_report });
  return h("a", { key: id, href }, crop(decision.matched_crop_url), crop(crop_url), text, sure);
}
