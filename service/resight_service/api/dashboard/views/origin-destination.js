// Where journeys began and ended.

import { get } from "../api.js";
import { card, empty, field, h, link, select, table } from "../dom.js";
import { count, percent } from "../format.js";
import { bounds, csvButton, periodFields } from "../parts/period.js";

export default function originDestination(view) {
  const kinds = [
    ["corrected", "Corrected for misses"],
    ["count", "As matched"],
  ];
  const controls = [
    periodFields(view),
    field(
      "Counts",
      select(kinds, view.get("counts", "corrected"), (counts) => view.set({ counts })),
    ),
    csvButton(view, "/v1/origin-destination", "origin-destination"),
    csvButton(view, "/v1/volumes", "volumes", {}, "Volumes CSV"),
  ];
  const load = async () =>
    tables(await get("/v1/origin-destination", await bounds(view)), view.get("counts") !== "count");
  return [h("div", { class: "controls" }, controls), view.panel(load, { everyMs: 30_000 })];
}

function tables(found, corrected) {
  if (!found.cameras.some((camera) => camera.reports)) return empty("There are no reports in this period.");
  const rows = found.flows.map((flow) => [
    link(
      "journeys",
      { origin: flow.origin, destination: flow.destination },
      `${flow.origin} → ${flow.destination}${flow.u_turn ? " (U-turn)" : ""}`,
    ),
    count(flow.count),
    percent(flow.share),
    count(flow.corrected),
    percent(flow.corrected_share),
    `${count(flow.low)} – ${count(flow.high)}`,
  ]);
  const columns = ["Journey", "As matched", "Share", "Corrected", "Share", "Could be"];
  return [
    card("From each row to each column", matrix(found, corrected), h("p", { class: "muted" }, method(found))),
    rows.length > 0 && card("Flows", table(columns, rows)),
  ];
}

function matrix({ flows, cameras }, corrected) {
  const value = (estimate) => (corrected ? estimate.corrected : estimate.count);
  const largest = Math.max(1, ...flows.map(value));
  const destinations = cameras
    .map((one) => one.camera)
    .filter((id) => flows.some((flow) => flow.destination === id));
  function cell(origin, destination) {
    const flow = flows.find((one) => one.origin === origin && one.destination === destination);
    if (!flow) return h("small", {}, "·");
    const style = { background: `rgb(60 160 235 / ${0.06 + (0.6 * value(flow)) / largest})` };
    return h("span", { class: "heat", style }, count(value(flow)));
  }
  const rows = cameras.map((one) => [
    h("strong", {}, one.camera),
    ...destinations.map((destination) => cell(one.camera, destination)),
    count(value(one.unmatched)),
    count(one.reports),
    percent(one.coverage),
  ]);
  return table(["Origin", ...destinations, "Seen only here", "Reports", "Coverage"], rows);
}

function method({ match_recall, detection_rate }) {
  if (match_recall === null) return "There are too few journeys to correct these counts.";
  const seen = `cameras see ${percent(detection_rate)} of vehicles, and that `;
  return `A miss breaks a long journey into short ones. The correction estimates that ${seen}${percent(match_recall)} of trips are matched, taking it that vehicles seldom both leave and join on one link.`;
}
