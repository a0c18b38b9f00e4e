// Choosing the two periods of a before-and-after comparison.

import { controls } from "../dom.js";
import { h } from "../preact.js";
import { boundFields, typedBounds } from "./period.js";

export const beforeAndAfterFields = (view) =>
  controls(
    h("fieldset", {}, h("legend", {}, "Before"), controls(boundFields(view, "before_"))),
    h("fieldset", {}, h("legend", {}, "After"), controls(boundFields(view, "after_"))),
  );

const BOUNDS = ["before_since", "before_until", "after_since", "after_until"];

export const hasBothPeriods = (view) => BOUNDS.every((name) => view.get(name));

// The four bounds, as the API's parameters.
export function beforeAndAfter(view) {
  const bounds = { ...typedBounds(view, "before_"), ...typedBounds(view, "after_") };
  if (!hasBothPeriods(view)) throw new Error("Give all four dates of the periods before and after.");
  const isEarlier = (one, other) => Date.parse(one) < Date.parse(other);
  if (
    isEarlier(bounds.after_since, bounds.before_until) &&
    isEarlier(bounds.before_since, bounds.after_until)
  ) {
    throw new Error("The two periods must not overlap.");
  }
  return bounds;
}
