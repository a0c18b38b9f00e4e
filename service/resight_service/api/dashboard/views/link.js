// What one link has learned, with the models that it can go back to.

import { button, useAction } from "../actions.js";
import { get, send } from "../api.js";
import { badge, card, empty, failure, table, tile, tiles } from "../dom.js";
import { count, dateAndTime, percent, periodText, range } from "../format.js";
import { Loaded, Panel, useLoaded } from "../loading.js";
import { CUES } from "../parts/cues.js";
import { linkKey, linkName, linkState, STOPPED_REASON } from "../parts/roads.js";
import { h } from "../preact.js";

const REFRESH_MS = 5000;
const STATES = {
  learning: "It has not found its traffic yet.",
  ready: "It has found its traffic, and follows it.",
  degraded: "It has lost its traffic, and searches its whole bound.",
  stopped: `It matches nothing, because ${STOPPED_REASON}. It resumes by itself when they do.`,
};
const MODEL_NAMES = {
  default: "The default model",
  file: "The site file's model",
  learned: "Learned from its traffic",
};

export function LinkView({ view }) {
  const ends = { from: view.get("from"), to: view.get("to") };
  if (!ends.from || !ends.to) return empty("Click a link's window in Network to see it here.");
  return h(OneLink, { key: linkKey(ends), view, ends });
}

function OneLink({ view, ends }) {
  const path = `/v1/links/${encodeURIComponent(ends.from)}/${encodeURIComponent(ends.to)}`;
  const load = () => Promise.all([get(`${path}/history`), get("/v1/links", ends)]);
  const loaded = useLoaded(load, [], { everyMs: REFRESH_MS });
  // One action serves all the buttons, as each of them can change or move the others.
  const { run, isBusy, error } = useAction();
  const changeButton = (label, change) =>
    view.mayOperate &&
    button(label, !isBusy, () => run(() => send("PATCH", path, change).finally(loaded.reload)));

  function draw([history, { items }]) {
    const [link] = items;
    const pin = (what) =>
      changeButton(`${link[`${what}_pinned`] ? "Unpin" : "Pin"} the ${what}`, {
        [`${what}_pinned`]: !link[`${what}_pinned`],
      });
    const models = history.models.map((one, index) => [
      since(one),
      h("span", { title: `Its id is ${one.model}` }, modelName(one, history.models)),
      count(one.outcome?.same_pairs),
      one.outcome ? `${percent(one.outcome.current_figure)} → ${percent(one.outcome.new_figure)}` : "–",
      index === 0
        ? badge("ready", link.model_pinned ? "pinned" : "in use")
        : one.model !== link.model && changeButton("Use and pin", { model: one.model, model_pinned: true }),
    ]);
    return [
      tiles(
        tile(linkName(link), badge(linkState(link)), describeState(link)),
        tile(
          "Continuing",
          percent(link.continuing_share),
          `of the vehicles at ${link.from} reach ${link.to}`,
        ),
        tile("Window", range(link.window_s), windowSource(link)),
        tile("Nine trips in ten", range(link.usual_travel_time_s)),
        tile("Samples", count(link.samples), "confident matches"),
      ),
      card(
        "How far each cue counts, where 0 is not at all and 1 is at face value",
        weightTable(link.cue_weights),
      ),
      // It decides many reports again, so it is not refreshed with the rest.
      h(Panel, { load: async () => plateCard(await get(`${path}/plate-accuracy`)) }),
      card(
        "Models",
        table(["Since", "Model", "Pairs", "Held-back reports matched", "Use"], models),
        h("p", { class: "remark" }, describeSelfTraining(link, history), pin("model")),
      ),
      card(
        "Windows",
        table(["Since", "State", "Window", "Nine trips in ten", "Samples"], history.windows.map(windowRow)),
        h("p", { class: "remark" }, "A pinned window follows nothing, not even a jam.", pin("window")),
      ),
    ];
  }
  return [h(Loaded, { loaded, draw }), error && failure(error)];
}

function describeState(link) {
  if (linkState(link) === "stopped") return STATES.stopped;
  if (link.window_pinned) return "Its window is pinned, and does not follow its traffic.";
  return link.travel_time_s ? "The site file gives its window." : STATES[link.state];
}

// A model that a person went back to is named for where it first came from.
function modelName(use, uses) {
  if (use.origin !== "chosen") return MODEL_NAMES[use.origin];
  const first = uses.findLast((one) => one.model === use.model && one.origin !== "chosen");
  if (!first) return "An earlier model, gone back to";
  return `${first.origin === "learned" ? `The model of ${since(first)}` : MODEL_NAMES[first.origin]}, gone back to`;
}

function weightTable(weights) {
  const rows = Object.entries(CUES)
    .filter(([cue]) => weights[cue] != null)
    .map(([cue, [label, meaning]]) => [[label, h("small", {}, ` · ${meaning}`)], weights[cue].toFixed(2)]);
  return table(["Cue", "Weight"], rows);
}

function plateCard(found) {
  if (!found.precision && !found.recall) return null;
  const share = (label, estimate, hits, total) =>
    tile(
      label,
      percent(estimate?.value),
      estimate &&
        `${count(hits)} of ${count(total)}; 95% interval: ${percent(estimate.low)} to ${percent(estimate.high)}`,
    );
  return card(
    `Without plates, as the plates judge it, ${periodText(found.since, found.until)}`,
    tiles(
      share(
        "Matches that the plates bear out",
        found.precision,
        found.correct_matches,
        found.checked_matches,
      ),
      share("Trips that would be found", found.recall, found.found_trips, found.known_trips),
    ),
    found.misread_share &&
      h(
        "p",
        { class: "remark" },
        `A misread makes a right match look wrong. The plates differ in ${percent(found.misread_share.value)} of the surest matches, so the first figure may be too low by about that share.`,
      ),
  );
}

const since = (one) => (one.since ? dateAndTime(one.since) : "the start");

const windowRow = (one) => [
  since(one),
  badge(one.state),
  range(one.window_s),
  range(one.usual_travel_time_s),
  count(one.samples),
];

function describeSelfTraining(link, { lessons: attempts, last_lesson }) {
  if (!link.learn_model) return "The site file keeps this link from learning a model.";
  if (!attempts) return "It has not seen enough traffic to try for a model of its own.";
  return `Self-training run ${attempts}: ${last_lesson?.reason ?? "no result yet."}`;
}

function windowSource(link) {
  if (link.window_pinned) return "pinned";
  if (link.travel_time_s) return "from the site file";
  return link.state === "ready" ? "learned" : "its whole bound";
}
