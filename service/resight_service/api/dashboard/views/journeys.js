// Recent journeys, or one vehicle's.

import { about, get, getAll } from "../api.js";
import { badge, card, empty, field, h, link, select, tile } from "../dom.js";
import { chance, clock, dateAndTime, duration, speed } from "../format.js";
import { crop } from "../parts/crop.js";
import { bounds, csvButton, periodFields } from "../parts/period.js";

const SHOWN = 30;

export default (view) => (view.get("report") ? one(view) : list(view));

async function list(view) {
  const cameras = [["", "Any"], ...(await getAll("/v1/cameras")).map(({ id }) => [id, id])];
  const ends = { origin: view.get("origin"), destination: view.get("destination") };
  const controls = [
    field(
      "From",
      select(cameras, ends.origin, (origin) => view.set({ origin })),
    ),
    field(
      "To",
      select(cameras, ends.destination, (destination) => view.set({ destination })),
    ),
    periodFields(view),
    csvButton(view, "/v1/journeys", "journeys", ends),
  ];
  async function load() {
    const journeys = await getAll("/v1/journeys", { ...ends, ...(await bounds(view)) }, SHOWN);
    return journeys.length
      ? card(null, h("div", { class: "feed journeys" }, journeys.map(row)))
      : empty("No journey fits these choices.");
  }
  return [h("div", { class: "controls" }, controls), view.panel(load)];
}

function row(journey) {
  const title = h("strong", {}, journey.steps.map((step) => step.camera).join(" → "));
  const text = h(
    "span",
    { class: "text" },
    title,
    h("small", {}, `${dateAndTime(journey.start)} · took ${duration(journey.travel_time_s)}`),
  );
  const crops = h(
    "span",
    { class: "crops" },
    journey.steps.slice(0, 6).map((step) => crop(step.crop_url)),
  );
  return link("journeys", { report: journey.id }, text, crops, badge("matched", chance(journey.probability)));
}

function one(view) {
  async function load() {
    const journey = await get(about("journeys", view.get("report")));
    const tiles = [
      tile("From", journey.origin, dateAndTime(journey.start)),
      tile("To", journey.destination, dateAndTime(journey.end)),
      tile("Took", duration(journey.travel_time_s), `seen ${journey.steps.length} times`),
      tile("Every match right", journey.steps.length > 1 ? chance(journey.probability) : "–", "probability"),
    ];
    const chain = h(
      "ol",
      { class: "chain" },
      journey.steps.map((step, index) => [index > 0 && leg(step), stop(step)]),
    );
    return [
      h("div", { class: "tiles" }, tiles),
      card(null, chain, journey.steps.length < 2 && empty("No other camera has matched this vehicle.")),
    ];
  }
  return view.panel(load, { everyMs: 20_000 });
}

const stop = (step) =>
  h(
    "li",
    { class: "stop" },
    crop(step.crop_url, { size: "medium" }),
    h("strong", {}, step.camera),
    h("small", {}, clock(step.time)),
    link("search", { report: step.id }, "Find similar"),
  );

function leg({ id, decision, speed_kmh, missed_cameras }) {
  return h(
    "li",
    { class: "leg" },
    h("strong", {}, duration(decision.travel_time_s)),
    speed_kmh != null && h("small", {}, speed(speed_kmh)),
    missed_cameras.length > 0 && badge("slow", `missed at ${missed_cameras.join(", ")}`),
    link(
      "match",
      { report: id },
      decision.review === "confirmed" ? "Confirmed" : `Why ${chance(decision.probability)}?`,
    ),
  );
}
