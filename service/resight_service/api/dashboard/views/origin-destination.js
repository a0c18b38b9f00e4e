// Where journeys began and ended.

import { get } from "../api.js";
import { card, controls, field, link, notice, select, table } from "../dom.js";
import { className, count, percent, periodText } from "../format.js";
import { Figures } from "../loading.js";
import {
  csvButton,
  intervalField,
  nothingSelected,
  periodNote,
  selection,
  selectionFields,
} from "../parts/filters.js";
import { linkName } from "../parts/roads.js";
import { classCells, classesIn, coverageText, intervalTable, unwatched } from "../parts/tables.js";
import { h } from "../preact.js";

const KINDS = [
  ["corrected", "Corrected if measured"],
  ["count", "As matched"],
];
const MAX_FLOW_COLUMNS = 20;

export function OriginDestination({ view }) {
  const parameters = async () => ({ ...(await selection(view)), interval_s: view.get("interval") });

  async function load() {
    const found = await get("/v1/origin-destination", await parameters());
    if (!found.cameras.some((camera) => camera.reports)) return nothingSelected(view);
    const isCorrected = view.get("counts") !== "count" && found.corrections.length > 0;
    const value = (estimate) => (isCorrected ? estimate.corrected : estimate.count);
    const kind = isCorrected ? "corrected for measured misses" : "as matched";
    return [
      periodNote(view, found),
      card(`From each row to each column, ${kind}`, matrix(found, value)),
      found.flows.length > 0 && card("Flows", flowTable(view, found)),
      corrections(found.corrections),
      found.intervals.length > 0 && byInterval(found, value, kind),
    ];
  }
  return [
    controls(selectionFields(view)),
    controls(
      field(
        "Counts",
        select(KINDS, view.get("counts", "corrected"), (counts) => view.update({ counts })),
      ),
      intervalField(view, "Whole period"),
      csvButton("Download CSV", "/v1/origin-destination", "origin-destination", parameters),
    ),
    h(Figures, { load }),
  ];
}

const flowName = (flow) => `${flow.origin} → ${flow.destination}${flow.u_turn ? " (U-turn)" : ""}`;

const findFlow = (flows, origin, destination) =>
  flows.find((flow) => flow.origin === origin && flow.destination === destination);

function matrix({ flows, cameras }, value) {
  const largest = Math.max(1, ...flows.map(value));
  const destinations = cameras
    .map((one) => one.camera)
    .filter((id) => flows.some((flow) => flow.destination === id));
  function cell(origin, destination) {
    const flow = findFlow(flows, origin, destination);
    if (!flow) return h("small", {}, "·");
    const style = { background: `rgb(60 160 235 / ${0.06 + (0.45 * value(flow)) / largest})` };
    return h("span", { class: "heat", style }, count(value(flow)));
  }
  const rows = cameras.map((one) => [
    h("strong", {}, one.camera),
    ...destinations.map((destination) => cell(one.camera, destination)),
    ...(one.reports || one.coverage
      ? [count(value(one.unmatched)), count(one.reports)]
      : ["–", h("small", {}, unwatched(one))]),
    coverageText(one),
  ]);
  return table(["Origin", ...destinations, "Seen only here", "Reports", "Coverage"], rows);
}

function flowTable(view, { flows, start, end }) {
  const classes = classesIn(flows.map((flow) => flow.by_class));
  const hasCorrected = flows.some((flow) => flow.is_corrected);
  const correctedCells = (flow) =>
    flow.is_corrected
      ? [count(flow.corrected), `${count(flow.low)}–${count(flow.high)}`]
      : [h("small", {}, "not measured"), "–"];
  const rows = flows.map((flow) => {
    // "Last hour" moves on, so the link names the very period that was counted.
    const counted = {
      origin: flow.origin,
      destination: flow.destination,
      period: "custom",
      since: start,
      until: end,
    };
    return [
      h("a", { href: view.address(counted, "journeys") }, flowName(flow)),
      count(flow.count),
      percent(flow.share),
      ...classCells(flow, classes),
      ...(hasCorrected ? correctedCells(flow) : []),
    ];
  });
  const columns = ["Journey", "As matched", "Share", ...classes.map(className)];
  return table(hasCorrected ? [...columns, "Corrected", "Could be"] : columns, rows);
}

function corrections(all) {
  if (!all.length) {
    return notice(
      "No count is corrected, as no link's miss rate has been measured. A missed match splits a journey, so through trips may be too few. ",
      link("accuracy", {}, "Measure it under Accuracy."),
    );
  }
  const basis = (one) =>
    one.source === "validation"
      ? `${count(one.judged)} judged vehicles of ${periodText(one.since, one.until)}`
      : "a rate that was given";
  const rows = all.map((one) => [linkName(one), percent(one.miss_rate), basis(one)]);
  return card("What the correction rests on", table(["Link", "Trips missed", "Measured on"], rows));
}

function byInterval({ flows, intervals }, value, kind) {
  const shown = flows.slice(0, MAX_FLOW_COLUMNS);
  function cell(interval, { origin, destination }) {
    const ends = interval.cameras.filter(({ camera }) => camera === origin || camera === destination);
    const flow = findFlow(interval.flows, origin, destination);
    if (flow) return count(value(flow));
    if (ends.some((end) => end.surveyed === 0)) return h("small", {}, "not surveyed");
    return ends.some((end) => end.coverage === 0) ? h("small", {}, "not watched") : "0";
  }
  const which = flows.length > shown.length ? `The ${shown.length} largest flows` : "Flows";
  return intervalTable(
    `${which} by interval, ${kind}`,
    ["Began from", ...shown.map(flowName)],
    intervals,
    (interval) => shown.map((flow) => cell(interval, flow)),
  );
}
