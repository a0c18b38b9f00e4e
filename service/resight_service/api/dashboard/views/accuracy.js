// Accuracy on site: asking for a random sample of a link, and what the judged samples showed.

import { Action } from "../actions.js";
import { about, download, getAll, send } from "../api.js";
import { badge, card, controls, empty, field, link, select, tile, tiles } from "../dom.js";
import { count, periodText, precisePercent } from "../format.js";
import { Loaded, useLoaded, WithList } from "../loading.js";
import { checkInputs } from "../parts/filters.js";
import { bounds, periodFields } from "../parts/period.js";
import { linkName } from "../parts/roads.js";
import { h, useRef, useState } from "../preact.js";

const REFRESH_MS = 10_000;
const PURPOSE =
  "Judge a random sample by eye, to learn how often a link is right on your own road. Its newest finished sample also corrects origins and destinations, and goes into the study.";
const LIMITS =
  "A miss is found only if the vehicle is among the candidates shown. Vehicles that a camera never reported are not measured.";

export function Accuracy({ view }) {
  const samples = useLoaded(() => getAll("/v1/validations"), [], { everyMs: REFRESH_MS });
  const drawSamples = (all) =>
    all.length
      ? all.map((sample) => h(Sample, { key: sample.id, view, sample, ondeleted: samples.reload }))
      : empty("No sample has been drawn yet.");

  function page(links) {
    if (!links.length) return empty("The site has no links.");
    const form = view.mayOperate
      ? h(SampleForm, { view, links })
      : "Drawing a sample needs an operator's key.";
    return [
      card(null, h("div", { class: "panel" }, h("span", { class: "muted" }, PURPOSE), form)),
      h(Loaded, { loaded: samples, draw: drawSamples }),
    ];
  }
  return h(WithList, { load: () => getAll("/v1/links"), draw: page });
}

function SampleForm({ view, links }) {
  const [linkIndex, setLinkIndex] = useState(0);
  const matches = useRef();
  const unmatched = useRef();
  const size = (ref) =>
    h("input", { ref, type: "number", min: 1, max: 500, defaultValue: 50, required: true });
  async function draw() {
    if (!checkInputs()) return;
    const { from, to } = links[linkIndex];
    const sizes = { matches: matches.current.valueAsNumber, unmatched: unmatched.current.valueAsNumber };
    const { since, until } = await bounds(view, "all");
    const body = { from, to, ...sizes, since: since || null, until: until || null };
    const sample = await send("POST", "/v1/validations", body);
    location.hash = view.address({ sample: sample.id }, "review");
  }
  const options = links.map((one, index) => [index, linkName(one)]);
  return controls(
    field("Link", select(options, linkIndex, setLinkIndex)),
    periodFields(view, "all"),
    field("Matches", size(matches)),
    field("Unmatched", size(unmatched)),
    h(Action, { label: "Draw a sample", work: draw, class: "primary" }),
  );
}

function Sample({ view, sample, ondeleted }) {
  const path = about("validations", sample.id);
  async function remove() {
    if (!confirm(`Delete this sample of ${linkName(sample)}, with its ${sample.judged} verdicts?`)) return;
    await send("DELETE", path);
    await ondeleted();
  }
  const exportPairs = () => download(`${path}/training-set`, {}, "confirmed-pairs.zip");
  const buttons = controls(
    sample.finished
      ? h(Action, { label: "Download confirmed pairs", work: exportPairs })
      : link("review", { sample: sample.id }, "Go on judging"),
    h(Action, { label: "Delete", work: remove }),
  );
  const progress = sample.finished ? badge("ready", "finished") : badge("learning", "being judged");
  return card(
    [`${linkName(sample)}, ${periodText(sample.since, sample.until)} `, progress],
    h(
      "div",
      { class: "panel" },
      sample.finished
        ? results(sample.accuracy)
        : `${count(sample.judged)} of ${count(sample.items)} are judged. The figures show once it is finished.`,
      view.mayOperate && buttons,
    ),
  );
}

function results(found) {
  const share = (label, estimate) =>
    estimate
      ? tile(
          label,
          precisePercent(estimate.value),
          `95% interval: ${precisePercent(estimate.low)} to ${precisePercent(estimate.high)}`,
        )
      : tile(label, "unknown", "too few were judged");
  const counts = [
    `Right: ${count(found.correct_matches)} of ${count(found.judged_matches)} judged matches, drawn from ${count(found.matches)}.`,
    `Missed: ${count(found.missed)} of ${count(found.judged_unmatched)} judged unmatched reports, drawn from ${count(found.unmatched)}.`,
    `Left out as unsure or not judged: ${count(found.unsure)}.`,
  ];
  return [
    tiles(
      share("Precision: matches that are right", found.precision),
      share("Miss rate: true trips not matched", found.miss_rate),
    ),
    h("span", {}, counts.join(" ")),
    h("small", {}, LIMITS),
  ];
}
