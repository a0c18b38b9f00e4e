// The period and the filters that all the statistics views share. A view and its downloads read them in one way.

import { Action } from "../actions.js";
import { download, get } from "../api.js";
import { empty, field, select, TextBox } from "../dom.js";
import { className, periodText } from "../format.js";
import { h } from "../preact.js";
import { chosenZone } from "../zone.js";
import { Checklist } from "./checklist.js";
import { statisticsExpiry } from "./expiry.js";
import { BOUND_NAMES, bounds, chosenPeriod, periodFields } from "./period.js";

// The parameters of the address that go along from one statistics view to the next.
export const SHARED = ["period", "weekdays", "hours", "class", "route", ...BOUND_NAMES];

const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const INTERVALS = [
  ["60", "1 minute"],
  ["300", "5 minutes"],
  ["900", "15 minutes"],
  ["3600", "1 hour"],
  ["86400", "1 day"],
];
const AUTOMATIC_S = { 15: 60, 60: 300, 360: 300, 1440: 900, 10080: 3600 };

export const filters = (view) => ({
  weekdays: view.get("weekdays"),
  hours: view.get("hours").replaceAll("–", "-").replaceAll(" ", ""),
  class: view.parameters.getAll("class"),
  time_zone: chosenZone,
});

// The API's parameters for the chosen period and filters.
export const selection = async (view, usualPeriod) => ({
  ...filters(view),
  ...(await bounds(view, usualPeriod)),
});

export const intervalS = (view) => view.get("interval") || AUTOMATIC_S[chosenPeriod(view)];

export const selectionFields = (view, usualPeriod) => [periodFields(view, usualPeriod), filterFields(view)];

export function filterFields(view) {
  const hours = h(TextBox, {
    value: view.get("hours"),
    placeholder: "All, or 7-9, 16:30-18",
    onenter: (typed) => view.update({ hours: typed }),
  });
  const chosenClasses = view.parameters.getAll("class");
  async function loadClasses() {
    const { items } = await get("/v1/volumes", { interval_s: 86400 });
    const seen = items.flatMap(({ summary }) => Object.keys(summary.by_class));
    return [...new Set([...seen, ...chosenClasses])].sort().map((name) => [name, className(name)]);
  }
  return [
    h(Checklist, {
      label: "Days",
      chosen: view.get("weekdays").split(",").filter(Boolean),
      describe: (day) => day[0].toUpperCase() + day.slice(1),
      loadOptions: async () => WEEKDAYS.map((day) => [day.slice(0, 3).toLowerCase(), day]),
      onchoose: (chosen) => view.update({ weekdays: chosen.join(",") }),
    }),
    field("Hours", hours),
    h(Checklist, {
      label: "Classes",
      chosen: chosenClasses,
      describe: className,
      loadOptions: loadClasses,
      onchoose: (chosen) => view.update({ class: chosen }),
    }),
  ];
}

export const intervalField = (view, usual = "Automatic") =>
  field(
    "Interval",
    select([["", usual], ...INTERVALS], view.get("interval"), (interval) => view.update({ interval })),
  );

// A choice among `cameras`, kept in the address as `name`. With `anyLabel`, it may be left open.
export function cameraField(view, cameras, { label = "Camera", name = "camera", anyLabel } = {}) {
  const options = cameras.map(({ id }) => [id, id]);
  if (anyLabel) options.unshift(["", anyLabel]);
  return field(
    label,
    select(options, view.get(name) || options[0][0], (id) => view.update({ [name]: id })),
  );
}

// Whether every input is finished. If one is not, such as half a date, the browser points it out.
export const checkInputs = () =>
  [...document.querySelectorAll("main input")].every((input) => input.reportValidity());

// `parameters` is a function, so that the file is of the choices as they are when the button is pressed.
export const downloadButton = (label, path, fileName, parameters) =>
  h(Action, { label, work: async () => checkInputs() && download(path, await parameters(), fileName) });

export const csvButton = (label, path, name, parameters) =>
  downloadButton(label, path, `${name}.csv`, async () => ({ ...(await parameters()), format: "csv" }));

// Says what the figures below it are of, from the service's own answer.
export const periodNote = (view, { start, end }) =>
  h("p", { class: "muted period" }, `${periodText(start, end)}, ${chosenZone}`, statisticsExpiry(view, ". "));

export const nothingSelected = (view) =>
  empty(["No report fits this period and these filters.", statisticsExpiry(view, " ")]);
