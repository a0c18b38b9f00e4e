// One link's or route's travel times over a period.

import { get, getAll } from "../api.js";
import { card, empty, field, h, select, table, tile } from "../dom.js";
import { count, dateAndTime, duration, percent, REASONS, settings, speed } from "../format.js";
import { chart, legend } from "../parts/chart.js";
import { bounds, csvButton, periodFields } from "../parts/period.js";
import { linkName } from "../parts/roads.js";

const INTERVALS = [
  ["", "Automatic"],
  ["60", "1 minute"],
  ["300", "5 minutes"],
  ["900", "15 minutes"],
  ["3600", "1 hour"],
  ["86400", "1 day"],
];
const AUTOMATIC_S = { 15: 60, 60: 300, 360: 300, 1440: 900, 10080: 3600 };
const ROWS = 100;

export default async function travelTimes(view) {
  const links = await getAll("/v1/links");
  if (!links.length) return empty("The site has no links.");
  const route = parsed(view.get("route")) ?? [links[0].from, links[0].to];
  const parameters = {
    camera: route,
    interval_s: view.get("interval") || AUTOMATIC_S[view.get("period", "60")],
    time_zone: settings.zone,
  };
  const controls = [
    routeFields(view, links, route),
    periodFields(view),
    field(
      "Interval",
      select(INTERVALS, view.get("interval"), (interval) => view.set({ interval })),
    ),
    csvButton(view, "/v1/routes/travel-times", "travel-times", parameters),
  ];
  const load = async () =>
    figures(await get("/v1/routes/travel-times", { ...parameters, ...(await bounds(view)) }));
  return [h("div", { class: "controls" }, controls), view.panel(load, { everyMs: 15_000 })];
}

function parsed(route) {
  try {
    return [...JSON.parse(route)];
  } catch {
    return null;
  }
}

// A first link, and then one choice for each further camera.
function routeFields(view, links, route) {
  const choose = (cameras) => view.set({ route: JSON.stringify(cameras) });
  const starts = links.map((one) => [JSON.stringify([one.from, one.to]), linkName(one)]);
  const fields = [
    field(
      "Link",
      select(starts, JSON.stringify(route.slice(0, 2)), (value) => choose(JSON.parse(value))),
    ),
  ];
  for (let step = 2; step <= route.length; step++) {
    const onward = links
      .filter((one) => one.from === route[step - 1] && !one.bridges.length)
      .map((one) => [one.to, one.to]);
    const extend = (camera) => choose([...route.slice(0, step), camera].filter(Boolean));
    if (onward.length)
      fields.push(field("Then to", select([["", "–"], ...onward], route[step] ?? "", extend)));
  }
  return fields;
}

function figures({ summary, intervals }) {
  if (!intervals.length) return empty("There are no reports in this period.");
  const tiles = [
    tile(
      "Median",
      summary.unknown ? "unknown" : duration(summary.median_s),
      summary.unknown ? REASONS[summary.unknown] : summary.speed_kmh && speed(summary.speed_kmh),
    ),
    tile("p85", duration(summary.p85_s), `p95 ${duration(summary.p95_s)}`),
    tile("Trips", count(summary.count), `${count(summary.stopped)} more stopped on the way`),
    tile("Matched", percent(summary.match_rate), `camera coverage ${percent(summary.coverage)}`),
  ];
  const rows = intervals
    .slice(-ROWS)
    .reverse()
    .map((one) => [
      dateAndTime(one.start).slice(0, 16),
      one.unknown ? h("small", {}, `unknown: ${REASONS[one.unknown]}`) : duration(one.median_s),
      duration(one.p85_s),
      duration(one.p95_s),
      speed(one.speed_kmh),
      count(one.count),
      count(one.stopped),
      percent(one.match_rate),
      percent(one.coverage),
    ]);
  const columns = [
    "Arrived from",
    "Median",
    "p85",
    "p95",
    "Speed",
    "Trips",
    "Stopped",
    "Matched",
    "Coverage",
  ];
  return [
    h("div", { class: "tiles" }, tiles),
    card(null, chart(intervals, { width: innerWidth - 70, height: 340 }), legend()),
    card(intervals.length > ROWS ? `The last ${ROWS} intervals` : "Intervals", table(columns, rows)),
  ];
}
