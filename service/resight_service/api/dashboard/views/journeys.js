// The journeys of a period, or one vehicle's.

import { button, useAction } from "../actions.js";
import { about, get, getAll, getUpTo } from "../api.js";
import { address, badge, card, controls, empty, link, notice, tile, tiles } from "../dom.js";
import { chance, classNote, clock, count, counted, dateAndTime, duration, speed } from "../format.js";
import { Loaded, Panel, TYPING_MS, useLoaded, WithList } from "../loading.js";
import { crop } from "../parts/crop.js";
import { journeysExpiry, reportsExpiry, sayIfGone } from "../parts/expiry.js";
import { cameraField, csvButton, periodNote, selection, selectionFields } from "../parts/filters.js";
import { h } from "../preact.js";
import { useRemembered } from "../view.js";

const JOURNEYS_A_STEP = 30; // each "Show more" is a step
const PAGES_A_STEP = 4; // so that a rare filter does not search all the matches at each refresh
const REFRESH_MS = 10_000;
const MAX_CROPS = 6; // of one journey in the list

export function Journeys({ view }) {
  const id = view.get("report");
  if (id) return h(Panel, { key: id, load: () => oneJourney(view, id), everyMs: REFRESH_MS });
  return h(WithList, { load: () => getAll("/v1/cameras"), draw: (cameras) => page(view, cameras) });
}

function page(view, cameras) {
  const parameters = async () => ({
    ...(await selection(view)),
    origin: view.get("origin"),
    destination: view.get("destination"),
  });
  return [
    controls(selectionFields(view)),
    controls(
      cameraField(view, cameras, { label: "Origin", name: "origin", anyLabel: "Any" }),
      cameraField(view, cameras, { label: "Destination", name: "destination", anyLabel: "Any" }),
      csvButton("Download CSV", "/v1/journeys", "journeys", parameters),
      csvButton("All matches CSV", "/v1/matches", "matches", () => selection(view)),
    ),
    h(JourneyList, { view, parameters }),
  ];
}

function JourneyList({ view, parameters }) {
  const choices = String(view.parameters);
  // It is remembered, so that Back from one journey leads to the same place in the list.
  const [place] = useRemembered(view.address({ zone: "" }), { steps: 1, openedId: null });
  const { run, isBusy } = useAction();

  async function load() {
    const { steps } = place;
    const selected = await parameters();
    const listed = await getUpTo("/v1/journeys", selected, steps * JOURNEYS_A_STEP, steps * PAGES_A_STEP);
    return { ...listed, selected, expiry: listed.hasMore ? null : await reportsExpiry(view, selected) };
  }
  const loaded = useLoaded(load, [choices], { everyMs: REFRESH_MS, delayMs: TYPING_MS });
  function showMore() {
    place.steps++;
    return loaded.reload();
  }

  function draw({ items, hasMore, selected, expiry }) {
    // The notice can miss an expiry, as a confirmed match may outlast the reports round it.
    const keptFor = journeysExpiry(view);
    const total = hasMore
      ? `Shown so far: ${count(items.length)}`
      : `In all: ${count(items.length)}. ${keptFor}`;
    const footer = controls(
      h("span", { class: "verdict muted" }, total),
      hasMore && button("Show more", !isBusy, () => run(showMore, 0)),
    );
    return [
      selected.since && selected.until && periodNote(view, { start: selected.since, end: selected.until }),
      expiry && notice(expiry),
      items.length || hasMore
        ? card(
            null,
            h(
              "div",
              { class: "feed journeys" },
              items.map((journey) => row(journey, place)),
            ),
            footer,
          )
        : empty(`No journey fits these choices. ${keptFor}`),
    ];
  }
  return h(Loaded, { loaded, draw });
}

function row(journey, place) {
  const facts = `${dateAndTime(journey.start)} · took ${duration(journey.travel_time_s)}`;
  const text = h(
    "span",
    { class: "text" },
    h("strong", {}, journey.steps.map((step) => step.camera).join(" → ")),
    h("small", {}, facts, classNote(journey.class), journey.is_partial && " · its start has expired"),
  );
  const crops = h(
    "span",
    { class: "crops" },
    journey.steps.slice(0, MAX_CROPS).map((step) => crop(step.crop_url)),
  );
  const href = address("journeys", { report: journey.id });
  function onClick() {
    place.openedId = journey.id;
  }
  function ref(element) {
    if (!element || element === document.activeElement || place.openedId !== journey.id) return;
    place.openedId = null;
    queueMicrotask(() => element.focus()); // once it is on the page
  }
  return h(
    "a",
    { key: journey.id, href, ref, onClick },
    text,
    crops,
    badge("matched", chance(journey.probability)),
  );
}

async function oneJourney(view, id) {
  const journey = await get(about("journeys", id)).catch(sayIfGone(view));
  const isMatched = journey.steps.length > 1;
  const chain = h(
    "ol",
    { class: "chain" },
    journey.steps.map((step, index) => [index > 0 && leg(step), stop(view, step)]),
  );
  return [
    journey.is_partial && notice("This vehicle was seen earlier too, but those reports have expired."),
    tiles(
      tile("From", journey.origin, dateAndTime(journey.start)),
      tile("To", journey.destination, dateAndTime(journey.end)),
      tile(
        "Took",
        duration(isMatched ? journey.travel_time_s : null),
        `seen ${counted(journey.steps.length, "time")}`,
      ),
      tile("Every match right", isMatched ? chance(journey.probability) : "–", "probability"),
    ),
    card(
      null,
      chain,
      !isMatched && !journey.is_partial && empty("No other camera has matched this vehicle."),
    ),
  ];
}

const stop = (view, step) =>
  h(
    "li",
    { class: "stop" },
    crop(step.crop_url, { size: "medium" }),
    h("strong", {}, step.camera),
    h("small", {}, clock(step.time), classNote(step.class)),
    view.mayOperate && [
      link("search", { report: step.id }, "Find similar"),
      link("watchlist", { report: step.id }, "Watch this vehicle"),
    ],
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
