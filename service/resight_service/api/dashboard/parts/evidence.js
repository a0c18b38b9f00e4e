// Two crops with the cascade's patches drawn in order, and what each part added to the score.

import { signed } from "../format.js";
import { h, useState } from "../preact.js";
import { useRemembered } from "../view.js";
import { crop } from "./crop.js";
import { CUES } from "./cues.js";

const FIRST_SHOWN = 6;
const PLATES = {
  equal: "The plates are equal",
  near: "The plates are one character apart",
  different: "The plates differ",
};

const colour = (index) => `hsl(${(index * 67 + 35) % 360} 95% 70%)`;

const asPercent = (share) => `${100 * share}%`;

// `sides` are the earlier and the later crop, each as its source and caption.
// `found` is the evidence. Without it, `otherwise` stands beside the crops.
export function Evidence({ found, sides, otherwise, title = "Appearance score" }) {
  const [wantedCount, changeCount] = useRemembered("patches drawn", FIRST_SHOWN);
  const [pointedAt, setPointedAt] = useState(null);
  const patches = found?.patches ?? [];
  const shownCount = Math.min(wantedCount, patches.length);
  const isShown = (index) => (pointedAt === null ? index < shownCount : index === pointedAt);

  const figures = ["earlier", "later"].map((side, place) => {
    const [source, caption] = sides[place];
    const over = [
      patches.map((patch, index) => isShown(index) && box(patch[`${side}_box`], index)),
      found?.keypoints?.matches.map((one, index) => dot(one[side], index)),
    ];
    return h("figure", {}, crop(source, { size: "large", over }), h("figcaption", {}, caption));
  });
  if (!found) return h("div", { class: "evidence" }, figures, h("div", { class: "parts" }, otherwise));

  const slider = h("input", {
    type: "range",
    min: 0,
    max: patches.length,
    value: shownCount,
    onInput: ({ target }) => changeCount(() => target.valueAsNumber),
  });
  const largestPatch = Math.max(...patches.map((patch) => Math.abs(patch.contribution)), 0.1);
  const patchBars = patches.map((patch, index) =>
    bar(swatch(index), patch.contribution, largestPatch, {
      onPointerEnter: () => setPointedAt(index),
      onPointerLeave: () => setPointedAt(null),
    }),
  );
  const parts = h(
    "div",
    { class: "parts" },
    h("h3", {}, `${title} ${signed(found.score)}`),
    cueBars(found),
    found.plates &&
      h(
        "p",
        { class: "plates" },
        `${PLATES[found.plates.agreement]}, which adds ${signed(found.plates.log_ratio)} to this score.`,
      ),
    h("h4", {}, "The same score, part by part"),
    partBars(found),
    h(
      "label",
      { class: "field" },
      h("span", {}, `Patches drawn: ${shownCount} of ${patches.length}`),
      slider,
    ),
    h("div", { class: "patches" }, patchBars),
  );
  return h("div", { class: "evidence" }, figures, parts);
}

function cueBars({ cues, offset }) {
  const rows = cues.map(({ cue, contribution }) => [...CUES[cue], contribution]);
  rows.push(["This link", "What the link adds to every pair, to keep its probabilities true", offset]);
  const largest = Math.max(...rows.map(([, , value]) => Math.abs(value)), 1);
  const bars = rows.map(([name, title, value]) => bar(name, value, largest, { title }));
  return h("div", { class: "cues" }, bars);
}

function partBars(found) {
  const rows = Object.entries({
    Baseline: found.baseline,
    Alignment: found.alignment,
    Colour: found.colour,
    "Other views": found.other_views,
    Keypoints: found.keypoints?.contribution,
  }).filter(([, value]) => value);
  rows.push(["Patches", found.patches.reduce((sum, patch) => sum + patch.contribution, 0)]);
  const largest = Math.max(...rows.map(([, value]) => Math.abs(value)), 1);
  return rows.map(([name, value]) => bar(name, value, largest));
}

const swatch = (index) => h("b", { style: { background: colour(index) } }, index + 1);

function box(shares, index) {
  const [left, top, width, height] = shares.map(asPercent);
  const style = { left, top, width, height, borderColor: colour(index) };
  return h("span", { class: "patch", style }, swatch(index));
}

const dot = ([x, y], index) =>
  h("span", {
    class: "keypoint",
    style: { left: asPercent(x), top: asPercent(y), background: colour(index) },
  });

function bar(label, value, largest, attributes = {}) {
  const length = 0.5 * Math.min(1, Math.abs(value) / largest);
  const style = { width: asPercent(length), left: asPercent(value < 0 ? 0.5 - length : 0.5) };
  const track = h("span", { class: "track" }, h("i", { class: value < 0 ? "against" : "for", style }));
  return h("div", { class: "bar", ...attributes }, h("span", {}, label), track, h("span", {}, signed(value)));
}
