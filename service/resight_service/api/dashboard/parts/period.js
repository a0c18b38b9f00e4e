// Choosing a period. The address holds instants, so a period stays the same whatever the clocks do.

import { field, select } from "../dom.js";
import { dateAndMinute } from "../format.js";
import { h, useLayoutEffect, useRef, useState } from "../preact.js";
import { boundTime, chosenZone, DAY_MS, instantOf, instantsOf, offsetText } from "../zone.js";
import { loadPresent, minutesUpTo } from "./present.js";

const CHOICES = [
  ["15", "Last 15 minutes"],
  ["60", "Last hour"],
  ["360", "Last 6 hours"],
  ["1440", "Last 24 hours"],
  ["10080", "Last 7 days"],
  ["all", "All the data"],
  ["custom", "From … to …"],
];

export const BOUND_NAMES = ["since", "until", "before_since", "before_until", "after_since", "after_until"];

// `more` are further choices, which the view itself turns into bounds.
export function chosenPeriod(view, usual = "60", more = []) {
  const period = view.get("period");
  return [...more, ...CHOICES].some(([name]) => name === period) ? period : usual;
}

export async function bounds(view, usual) {
  const period = chosenPeriod(view, usual);
  if (period === "all") return {};
  const { presentMs, nowMs } = await loadPresent();
  if (period !== "custom") return minutesUpTo(presentMs, Number(period));

  // Hours that are yet to come would read as a time when the cameras were out.
  const { since, until } = typedBounds(view);
  const latestMs = Math.max(presentMs, nowMs);
  if (Date.parse(since) >= latestMs) throw new Error("This period has not begun yet.");
  return { since, until: Date.parse(until) > latestMs ? asBound(latestMs) : until };
}

export function typedBounds(view, prefix = "") {
  const names = [`${prefix}since`, `${prefix}until`];
  const [sinceMs, untilMs] = names.map((name) => Date.parse(view.get(name)));
  if (sinceMs >= untilMs) throw new Error("A period must end after it begins.");
  return { [names[0]]: asBound(sinceMs), [names[1]]: asBound(untilMs) };
}

const asBound = (instantMs) => (instantMs ? new Date(instantMs).toISOString() : "");

// The bounds that read the same in another zone. So dates stay as they were typed, as days and hours do.
// Bounds with seconds were not typed. They are the very period of a flow that was clicked, and stay.
export function boundsInZone(parameters, oldZone, newZone) {
  const given = BOUND_NAMES.filter((name) => Date.parse(parameters.get(name)));
  const wereTyped = given.every((name) => Date.parse(parameters.get(name)) % 60_000 === 0);
  if (oldZone === newZone || !wereTyped) return {};
  const moved = (name) => asBound(instantOf(boundTime(parameters.get(name), oldZone), newZone));
  return Object.fromEntries(given.map((name) => [name, moved(name)]));
}

export function periodFields(view, usual, more = []) {
  const period = chosenPeriod(view, usual, more);
  const chooser = select([...more, ...CHOICES], period, (chosen) => view.update({ period: chosen }));
  return [field("Period", chooser), period === "custom" && boundFields(view)];
}

export const boundFields = (view, prefix = "") => [
  h(BoundField, { view, name: `${prefix}since`, label: "From", daysOn: 0 }),
  h(BoundField, { view, name: `${prefix}until`, label: "To", daysOn: 1 }),
];

// A date, and a time that may be left out. Then the bound is midnight, `daysOn` days after that date begins.
function BoundField({ view, name, label, daysOn }) {
  const date = useRef();
  const time = useRef();
  const [isUnusable, setUnusable] = useState(false);
  const boundMs = Date.parse(view.get(name));
  const local = boundMs ? boundTime(boundMs) : "";

  function typedLocal() {
    if (!date.current.value) return "";
    if (time.current.value) return `${date.current.value}T${time.current.value}:00`;
    return `${addDays(date.current.value, daysOn)}T00:00:00`;
  }
  // The inputs are written only if the address has changed by other means, as writing would end the typing.
  useLayoutEffect(() => {
    if (typedLocal() === local) return;
    const [day = "", clock = ""] = local.split("T");
    const isMidnight = clock === "00:00:00";
    date.current.value = isMidnight ? addDays(day, -daysOn) : day;
    time.current.value = isMidnight ? "" : clock.slice(0, 5);
    setUnusable(!isUsable());
  }, [local, chosenZone]);

  const setBound = (instantMs) => view.update({ [name]: asBound(instantMs) });
  const instants = local ? instantsOf(local) : [];
  const isSecondTime = boundMs >= instants[1];

  function isUsable() {
    time.current.setCustomValidity(time.current.value && !date.current.value ? "Give a date too." : "");
    return date.current.validity.valid && time.current.validity.valid;
  }
  function onChange() {
    if (!isUsable()) return;
    setUnusable(false);
    const typed = typedLocal();
    setBound(typed && ((isSecondTime && instantsOf(typed)[1]) || instantOf(typed)));
  }
  // Half a date is no fault until the user has finished with it.
  // The focus also leaves as the view closes, when the inputs have gone.
  const check = () => date.current && time.current && setUnusable(!isUsable());
  const handlers = { onChange, onBlur: check, onKeyUp: ({ key }) => key === "Enter" && check() };

  const choices = instants.map((ms, index) => [ms, `${index ? "second" : "first"} time, ${offsetText(ms)}`]);
  const limits = { min: "1971-01-01", max: "2198-12-31" };
  const inUse = boundMs ? `${dateAndMinute(boundMs)} is used` : "it is not used";
  return h(
    "div",
    { class: "field" },
    isUnusable
      ? h("span", { class: "fault", role: "alert" }, `${label}: not a valid date and time, so ${inUse}`)
      : h("span", {}, label),
    h(
      "div",
      { class: "bound" },
      h("input", { ref: date, type: "date", ...limits, "aria-label": `${label} date`, ...handlers }),
      h("input", { ref: time, type: "time", "aria-label": `${label} time`, ...handlers }),
      choices.length > 1 &&
        select(choices, instants[Number(isSecondTime)], setBound, {
          "aria-label": `${label}, as this hour comes twice`,
        }),
    ),
  );
}

const addDays = (date, days) => new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);
