// Choosing a period. "Last" counts back from the newest report, so that an old recording shows as it would have live.

import { download, get } from "../api.js";
import { failure, field, h, select, show } from "../dom.js";
import { dateAndTime, instantOf, settings } from "../format.js";

const CHOICES = [
  ["15", "Last 15 minutes"],
  ["60", "Last hour"],
  ["360", "Last 6 hours"],
  ["1440", "Last 24 hours"],
  ["10080", "Last 7 days"],
  ["custom", "From … to …"],
];

export async function lastMinutes(minutes) {
  const newest = (await get("/v1/status")).newest_time;
  return { since: new Date((newest ? Date.parse(newest) : Date.now()) - minutes * 60_000).toISOString() };
}

export function bounds(view, usual = "60") {
  const chosen = view.get("period", usual);
  return chosen === "custom"
    ? { since: view.get("since"), until: view.get("until") }
    : lastMinutes(Number(chosen) || usual);
}

export function periodFields(view, usual = "60") {
  const chosen = view.get("period", usual);
  const [since, until] = ["since", "until"].map((name) => {
    const value = Date.parse(view.get(name))
      ? dateAndTime(view.get(name)).slice(0, 16).replace(" ", "T")
      : "";
    return h("input", { type: "datetime-local", value });
  });
  const apply = () =>
    view.set({ since: since.value && instantOf(since.value), until: until.value && instantOf(until.value) });
  const custom = chosen === "custom" && [
    field("From", since),
    field("To", until),
    h("button", { onclick: apply }, "Apply"),
  ];
  return [
    field(
      "Period",
      select(CHOICES, chosen, (period) => view.set({ period })),
    ),
    custom,
  ];
}

export function csvButton(view, path, name, parameters = {}, label = "Download CSV") {
  const message = h("span");
  async function onclick() {
    try {
      await download(
        path,
        { ...parameters, ...(await bounds(view)), format: "csv", time_zone: settings.zone },
        `${name}.csv`,
      );
      show(message);
    } catch (error) {
      show(message, failure(error));
    }
  }
  return [h("button", { onclick }, label), message];
}
