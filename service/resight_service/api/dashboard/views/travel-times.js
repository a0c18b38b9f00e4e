// One link's or route's travel times over a period: by interval, by class and over a typical day.

import { get, getAll } from "../api.js";
import { card, controls, empty, field, TextBox, table, tile, tiles } from "../dom.js";
import { className, count, duration, percent, speed } from "../format.js";
import { Figures, WithList } from "../loading.js";
import { travelTimeChart, travelTimeLegend } from "../parts/chart.js";
import {
  csvButton,
  intervalField,
  intervalS,
  nothingSelected,
  periodNote,
  selection,
  selectionFields,
} from "../parts/filters.js";
import { bridgeNotice, chosenRoute, requireRoute, routeFields } from "../parts/route.js";
import { coverageText, intervalTable } from "../parts/tables.js";
import { typicalTravelTimes } from "../parts/typical-day.js";
import { h } from "../preact.js";
import { REASONS } from "../wording.js";

const COLUMNS = ["Arrived from", "Median", "p85", "p95", "Speed", "Trips", "Stopped", "Matched", "Coverage"];
const FREE_FLOW_SOURCES = {
  given: "as you gave it",
  off_peak: "measured on off-peak trips",
  all_trips: "measured on all trips, as few were off-peak, so the indices may be low",
};

export const TravelTimes = ({ view }) =>
  h(WithList, { load: () => getAll("/v1/links"), draw: (links) => page(view, links) });

function page(view, links) {
  if (!links.length) return empty("The site has no links.");
  const route = chosenRoute(view, links);
  const parameters = async () => ({
    ...(await selection(view)),
    camera: requireRoute(route, links),
    interval_s: intervalS(view),
  });

  async function load() {
    const { camera, interval_s, ...selected } = await parameters();
    const found = await get("/v1/routes/travel-times", { ...selected, camera, interval_s });
    const { summary, intervals } = found;
    if (!intervals.length) return nothingSelected(view);
    if (summary.unknown === "bridge") return bridgeNotice(view, found.route);
    const [reliability, typicalDay] = await Promise.all([
      get("/v1/routes/reliability", { ...selected, camera, free_flow_s: view.get("free_flow") }),
      route.length === 2 && typicalTravelTimes(selected, summary, route),
    ]);
    return [
      found.route && bridgeNotice(view, found.route),
      periodNote(view, summary),
      summaryTiles(summary),
      card(null, travelTimeChart(intervals), travelTimeLegend()),
      !summary.unknown && indices(reliability),
      !summary.unknown && byClass(summary.by_class),
      typicalDay,
      intervalTable("Intervals", COLUMNS, intervals, intervalCells),
    ];
  }
  const freeFlow = h(TextBox, {
    inputmode: "decimal",
    size: 8,
    placeholder: "Measured",
    value: view.get("free_flow"),
    onenter: (typed) => view.update({ free_flow: typed.replace(",", ".") }),
  });
  return [
    controls(selectionFields(view)),
    controls(
      routeFields(view, links, route),
      intervalField(view),
      field("Free flow, s", freeFlow),
      csvButton("Download CSV", "/v1/routes/travel-times", "travel-times", parameters),
    ),
    h(Figures, { load, hasCharts: true }),
  ];
}

const summaryTiles = (summary) =>
  tiles(
    summary.unknown
      ? tile("Median", "unknown", REASONS[summary.unknown])
      : tile("Median", duration(summary.median_s), summary.speed_kmh && speed(summary.speed_kmh)),
    tile("p85", duration(summary.p85_s), `p95 ${duration(summary.p95_s)}`),
    tile("Trips", count(summary.count), `${count(summary.stopped)} more stopped on the way`),
    tile("Matched", percent(summary.match_rate), `camera coverage ${percent(summary.coverage)}`),
  );

const intervalCells = (one) => [
  one.unknown ? h("small", {}, REASONS[one.unknown]) : duration(one.median_s),
  duration(one.p85_s),
  duration(one.p95_s),
  speed(one.speed_kmh),
  one.surveyed ? count(one.count) : "–",
  one.surveyed ? count(one.stopped) : "–",
  percent(one.match_rate),
  coverageText(one),
];

function indices(found) {
  if (found.unknown) return card("Reliability", `Unknown: ${REASONS[found.unknown]}.`);
  const ratio = (number) => number?.toFixed(2) ?? "–";
  return tiles(
    tile(
      "Travel time index",
      ratio(found.travel_time_index),
      `the mean, ${duration(found.mean_s)}, over free flow`,
    ),
    tile("Planning time index", ratio(found.planning_time_index), "p95 over free flow"),
    tile("Buffer index", percent(found.buffer_index), "to add to the mean, to be on time 19 times in 20"),
    tile("Free flow", duration(found.free_flow_s), FREE_FLOW_SOURCES[found.free_flow_source]),
  );
}

function byClass(figuresByClass) {
  const classes = Object.entries(figuresByClass).sort(([, a], [, b]) => b.count - a.count);
  if (classes.every(([name]) => name === "unknown")) return null;
  const rows = classes.map(([name, one]) => [
    className(name),
    one.median_s === null ? h("small", {}, REASONS.too_few_samples) : duration(one.median_s),
    duration(one.p85_s),
    duration(one.p95_s),
    count(one.count),
  ]);
  return card("By class", table(["Class", "Median", "p85", "p95", "Trips"], rows));
}
