// The wall: totals, what needs attention, the network, and matches as they are made.

import { get } from "../api.js";
import { badge, card, empty, h, link, show, tile } from "../dom.js";
import { chance, classNote, clock, count, duration, REASONS } from "../format.js";
import { travelTimeChart } from "../parts/chart.js";
import { crop } from "../parts/crop.js";
import { map } from "../parts/map.js";
import { lastMinutes } from "../parts/period.js";
import {
  hasOwnTraffic,
  hasStopped,
  isDown,
  linkName,
  loadRoads,
  RECENT_MINUTES,
  STOPPED_REASON,
} from "../parts/roads.js";

const SHOWN = 12;
const DRAW_MS = 400;

export default async function live(view) {
  const overview = view.livePanel(loadOverview, 5000, "link", "camera");
  return h("div", { class: "wall" }, overview, card("Matches", await feed(view)));
}

async function loadOverview() {
  const [roads, status] = await Promise.all([loadRoads(), get("/v1/status")]);
  const down = roads.cameras.filter(isDown);
  const troubled = roads.links.filter((one) => ["slow", "not_matching"].includes(one.traffic));
  const tiles = [
    tile(
      "Reports",
      count(status.reports),
      status.newest_time ? `newest at ${clock(status.newest_time)}` : "none yet",
    ),
    tile(
      "Matches",
      count(status.matches),
      status.backlog ? `${count(status.backlog)} waiting` : "up to date",
    ),
    tile("Links in trouble", troubled.length, `of ${roads.links.filter(hasOwnTraffic).length}`),
    tile("Cameras down", down.length, `of ${roads.cameras.length}`),
  ];
  const alerts = [
    ...troubled.map((one) => [badge(one.traffic), h("strong", {}, linkName(one)), explain(one)]),
    ...down.map((camera) => [badge(camera.state), h("strong", {}, camera.id), camera.error]),
    ...roads.cameras
      .filter((camera) => camera.clock_error_s)
      .map((camera) => [badge("unknown"), h("strong", {}, camera.id), camera.warnings.join("; ")]),
  ];
  return [
    h("div", { class: "tiles" }, tiles),
    alerts.length > 0 &&
      h(
        "ul",
        { class: "alerts" },
        alerts.map((alert) => h("li", {}, alert)),
      ),
    card(`Median travel times, last ${RECENT_MINUTES} minutes`, map(roads)),
    await trend(troubled[0] ?? roads.links.toSorted((a, b) => b.figures.count - a.figures.count)[0]),
  ];
}

function explain(one) {
  const { traffic, condition, figures } = one;
  if (hasStopped(one)) return `it has stopped, because ${STOPPED_REASON}`;
  if (traffic === "slow")
    return `${duration(condition.median_s)} now, against a usual ${duration(condition.usual_s)}`;
  return figures.unknown ? REASONS[figures.unknown] : "few of its vehicles are matched";
}

async function trend(one) {
  if (!one) return null;
  const { intervals } = await get("/v1/routes/travel-times", {
    camera: [one.from, one.to],
    interval_s: 180,
    ...(await lastMinutes(45)),
  });
  const width = innerWidth > 1100 ? 0.62 * innerWidth : innerWidth - 60;
  return (
    intervals.some((interval) => !interval.unknown) &&
    card(linkName(one), travelTimeChart(intervals, { width, height: 170, counts: false }))
  );
}

async function feed(view) {
  const list = h("div", { class: "feed" });
  const matches = new Map(); // by the later report: each one's time, and its row once it has been drawn
  const heard = new Set();
  let timer = null;

  function draw() {
    timer = null;
    const newest = [...matches].sort(([, a], [, b]) => Date.parse(b.time) - Date.parse(a.time));
    for (const [id] of newest.slice(2 * SHOWN)) matches.delete(id);
    const rows = newest.slice(0, SHOWN).map(([, one]) => (one.row ??= row(one)));
    show(list, rows.length ? rows : empty("No matches yet. They appear here as they are made."));
  }

  function note(report) {
    if (report.decision.status === "matched") matches.set(report.id, report);
    else matches.delete(report.id);
    if (timer === null) timer = setTimeout(draw, DRAW_MS);
  }

  let listed = false;
  view.on("decision", ({ data }) => {
    if (!listed) heard.add(data.id);
    note(data);
  });
  const { items } = await get("/v1/reports", { status: "matched", limit: SHOWN });
  listed = true;
  for (const report of items) if (!heard.has(report.id)) note(report);
  draw();
  return list;
}

function row({ id, camera, time, crop_url, decision, class: vehicleClass }) {
  const title = h("strong", {}, linkName({ from: decision.matched_camera, to: camera }));
  const text = h(
    "span",
    { class: "text" },
    title,
    h("small", {}, `${clock(time)} · took ${duration(decision.travel_time_s)}`, classNote(vehicleClass)),
  );
  const sure =
    decision.review === "confirmed" ? badge("confirmed") : badge("matched", chance(decision.probability));
  return link("match", { report: id }, crop(decision.matched_crop_url), crop(crop_url), text, sure);
}
