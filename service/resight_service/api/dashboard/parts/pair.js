// Showing one pair of a case: how it stands, its pictures, and what else a person should know about it.

import { about, get, nullIfGone } from "../api.js";
import { badge, failure, link, muted } from "../dom.js";
import { chance, duration } from "../format.js";
import { useLoaded } from "../loading.js";
import { h } from "../preact.js";
import { caption, vehicleAt } from "./caption.js";
import { idOf, isRejected, isTaken } from "./case.js";
import { crop } from "./crop.js";
import { Evidence } from "./evidence.js";
import { picturesExpiry } from "./expiry.js";

export const LOST_CHOICE =
  "That earlier vehicle is no longer a candidate. It was given to another report, or it is no longer kept.";

const travelTime = (shown, choice) =>
  duration((Date.parse(shown.report.time) - Date.parse(choice.report.time)) / 1000);

// How one pair stands, which need not be how its later report does.
function standing(shown, choice) {
  const { decision } = shown.report;
  const listed = decision.candidates.find((one) => one.report === idOf(choice));
  const likelihood = listed ? chance(listed.probability) : "under 5%";
  if (shown.verdicts.confirmed === idOf(choice)) return { state: "confirmed", label: "confirmed" };
  if (isRejected(shown, choice)) return { state: "rejected", label: "rejected" };
  if (decision.matched_report === idOf(choice)) return { state: "matched", label: "matched", likelihood };
  const isWeighed = !shown.verdicts.confirmed && (listed || choice.has_evidence);
  return { state: "unknown", label: "not matched", likelihood: isWeighed ? likelihood : null };
}

export function pairSummary(shown, choice) {
  const { state, label, likelihood } = standing(shown, choice);
  const facts = [likelihood && `${likelihood} likely`, `${travelTime(shown, choice)} apart`];
  return h("span", { class: "verdict pair" }, badge(state, label), facts.filter(Boolean).join(", "));
}

// What a choice's button or link holds.
export function choiceFace(shown, choice) {
  const { state, label, likelihood } = standing(shown, choice);
  return [
    crop(shown.pictures.get(idOf(choice)), { alt: `At ${choice.report.camera}` }),
    h(
      "span",
      {},
      likelihood ?? badge(state, label),
      h("br"),
      h("small", {}, `${travelTime(shown, choice)} before`),
    ),
  ];
}

// What else a person should know before ruling on the pair, or after.
export function remarks(view, shown, choice) {
  const { report, choices, without_review: matchers, displaced } = shown;
  const { decision } = report;
  const toPair = (other) =>
    link("match", { report: report.id, candidate: idOf(other) }, vehicleAt(other.report));
  const toReport = (other) => link("match", { report: other.id }, vehicleAt(other));
  const matched = choices.find((one) => idOf(one) === decision.matched_report);
  const matchersChoice = choices.find((one) => idOf(one) === matchers.matched_report);
  const isOverruled = decision.review && matchers.matched_report !== decision.matched_report;
  const lines = [
    matched && matched !== choice && ["The later vehicle is matched to another: ", toPair(matched), "."],
    choice?.matched_to && [
      `The earlier vehicle is ${isTaken(choice) ? "confirmed as" : "matched to"} another: `,
      toReport(choice.matched_to),
      isTaken(choice) ? ". Withdraw that verdict first." : ". Confirming this pair ends that match.",
    ],
    isOverruled &&
      (matchersChoice
        ? ["The matcher had chosen ", toPair(matchersChoice), `, as ${chance(matchers.probability)} likely.`]
        : "The matcher had chosen none."),
    displaced && ["This verdict took the match of ", toReport(displaced), "."],
    decision.candidates_left_out > 0 &&
      `${decision.candidates_left_out} more earlier vehicles look alike, and are not shown.`,
    [...shown.pictures.values()].includes(null) &&
      `A pair whose picture has expired cannot be reviewed. ${picturesExpiry(view)}`,
  ].filter(Boolean);
  const items = lines.map((line) => h("li", {}, line));
  return items.length > 0 && h("ul", { class: "remarks" }, items);
}

// The pictures are those that came with the case, so a pair is on the screen as soon as it is chosen.
export function Pair({ shown, choice }) {
  const { report, pictures } = shown;
  const load = () =>
    choice.has_evidence ? nullIfGone(get(about("evidence", report.id), { candidate: idOf(choice) })) : null;
  const { value, error, isOutdated, reload } = useLoaded(load, [
    report.id,
    idOf(choice),
    choice.has_evidence,
  ]);
  const found = isOutdated ? null : value;
  const side = (one, view, url) => [view ? url : pictures.get(one.id), caption(one)];
  const sides = [
    side(choice.report, found?.earlier_view, found?.earlier_crop_url),
    side(report, found?.later_view, found?.later_crop_url),
  ];
  const missing = muted("This pair has no score: it was never compared, or its score has expired.");
  const otherwise = !isOutdated && (error ? failure(error, reload) : missing);
  return h(Evidence, { found, sides, otherwise });
}
