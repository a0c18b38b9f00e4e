// The watched vehicles and their alerts, and the form that adds one.

import { Action, button, useAction } from "../actions.js";
import { about, get, send } from "../api.js";
import { badge, card, controls, empty, failure, field, link, muted, select } from "../dom.js";
import { count, counted, dateAndMinute, signed } from "../format.js";
import { alsoOn, Loaded, Panel, useLoaded } from "../loading.js";
import { caption } from "../parts/caption.js";
import { crop } from "../parts/crop.js";
import { sayIfGone } from "../parts/expiry.js";
import { Framer } from "../parts/framer.js";
import { cutOut, PhotoChooser } from "../parts/photo.js";
import { h } from "../preact.js";
import { useRemembered } from "../view.js";

const SHOWN_ALERTS = 30;
const REFRESH_MS = 15_000;
const HOUR_S = 3600;
const DAY_S = 24 * HOUR_S;
const LIFETIMES = [
  [HOUR_S, "1 hour"],
  [8 * HOUR_S, "8 hours"],
  [DAY_S, "1 day"],
  [7 * DAY_S, "7 days"],
  [30 * DAY_S, "30 days"],
  [90 * DAY_S, "90 days"],
];
const TARGETS = [
  [0.1, "1 in 10 days (misses more)"],
  [1, "1 a day"],
  [10, "10 a day (misses fewer)"],
];
const BLANK_FORM = { reason: "", lifetimeS: DAY_S, target: 1 };

export function Watchlist({ view }) {
  const [photo, changePhoto] = useRemembered("photo to watch", null);
  const setPhoto = (chosen) => changePhoto(() => chosen);
  const reportId = view.get("report");
  const load = () =>
    Promise.all([get("/v1/watchlist"), get("/v1/watchlist/alerts", { limit: SHOWN_ALERTS })]);
  const lists = useLoaded(load, [], { everyMs: REFRESH_MS, events: alsoOn("watchlist") });

  function offer(chosen) {
    setPhoto(chosen);
    view.update({ report: "" });
  }
  function onclose() {
    setPhoto(null);
    if (view.get("report") === reportId) view.update({ report: "" });
    lists.reload();
  }
  async function describeReport() {
    const report = await get(about("reports", reportId)).catch(sayIfGone(view));
    return h(
      "div",
      { class: "beside" },
      crop(report.crop_url, { size: "medium" }),
      h("span", {}, caption(report)),
    );
  }
  const source = async () => (reportId ? ["report", reportId] : ["image", await cutOut(photo)]);
  const vehicle = reportId
    ? h(Panel, { key: reportId, load: describeReport })
    : photo && h(Framer, { key: photo.id, photo, onframed: setPhoto });
  const form = h(AddForm, { vehicleId: reportId || photo?.id, source, onclose });
  const draw = ([watches, alerts]) =>
    h("div", { class: "columns watchlist" }, alertsCard(alerts), watchesCard(watches, lists.reload));
  return [
    controls(h(PhotoChooser, { onphoto: offer })),
    vehicle && card(null, h("div", { class: "panel" }, vehicle, form)),
    h(Loaded, { loaded: lists, draw }),
  ];
}

// `source` gives the name and the value of the field that says which vehicle it is.
// What is entered belongs to that vehicle, and outlasts a look at another view.
function AddForm({ vehicleId, source, onclose }) {
  const [{ reason, lifetimeS, target }, change] = useRemembered(`watch for ${vehicleId}`, BLANK_FORM);
  const enter = (changes) => change((entered) => ({ ...entered, ...changes }));
  const { run, isBusy, error } = useAction();

  function close() {
    enter(BLANK_FORM);
    onclose();
  }
  async function add() {
    const body = new FormData();
    body.append("reason", reason);
    body.append("lifetime_s", lifetimeS);
    body.append("target_false_alerts_per_day", target);
    body.append(...(await source()));
    await send("POST", "/v1/watchlist", body);
    close();
  }
  function onSubmit(event) {
    event.preventDefault();
    run(add);
  }
  return h(
    "form",
    { class: "panel add-watch", onSubmit },
    controls(
      field(
        "Reason",
        h("input", {
          value: reason,
          onInput: (event) => enter({ reason: event.target.value }),
          required: true,
          maxlength: 500,
          autocomplete: "off",
        }),
      ),
      field(
        "Watch for",
        select(LIFETIMES, lifetimeS, (chosen) => enter({ lifetimeS: chosen })),
      ),
      field(
        "False alerts to aim at",
        select(TARGETS, target, (chosen) => enter({ target: chosen })),
      ),
      h("button", { class: "primary", "aria-disabled": isBusy }, "Add to the watchlist"),
      button("Cancel", !isBusy, close),
    ),
    error && failure(error),
  );
}

const picture = (source, alt) => crop(source, { alt, size: "medium" });

function alertsCard({ items, next }) {
  const rows = items.map(({ watch, report, score }) =>
    h(
      "li",
      { key: `${watch.id} ${report.id}` },
      picture(watch.picture_url, "The watched vehicle"),
      picture(report.crop_url, "The vehicle that passed"),
      h(
        "div",
        {},
        h("h3", {}, watch.reason),
        h("div", {}, caption(report)),
        h("small", {}, `score ${signed(score)}, against a threshold of ${signed(watch.threshold)}`),
        h("div", {}, link("journeys", { report: report.id }, "Its journey")),
      ),
    ),
  );
  return card(
    next ? `The newest ${items.length} alerts` : "Alerts",
    rows.length ? h("ul", {}, rows) : empty("No vehicle like a watched one has passed."),
    rows.length > 0 && muted("An alert may be a look-alike. Compare the two pictures."),
  );
}

function watchesCard({ items, false_alerts_per_day }, onremoved) {
  async function remove(watch) {
    if (!confirm(`Stop watching for “${watch.reason}”? Its picture and alerts are deleted.`)) return;
    await send("DELETE", about("watchlist", watch.id));
    await onremoved();
  }
  const rows = items.map((watch) =>
    h(
      "li",
      { key: watch.id },
      picture(watch.picture_url, "The watched vehicle"),
      h(
        "div",
        {},
        h("h3", {}, watch.reason),
        expectation(watch),
        h("small", {}, `Added by ${watch.added_by}. Ends ${dateAndMinute(watch.expires)}.`),
      ),
      h(Action, { label: "Remove", work: () => remove(watch) }),
    ),
  );
  const total = items.length > 1 && false_alerts_per_day != null && `: ${rate(false_alerts_per_day)} in all`;
  return card(
    `Watched vehicles${total || ""}`,
    rows.length ? h("ul", {}, rows) : empty("Add a photo, or choose “Watch this vehicle” on a report."),
  );
}

function expectation({ false_alerts_per_day, false_alerts_per_day_high, look_alikes, traffic }) {
  if (false_alerts_per_day == null)
    return h("div", {}, badge("unknown"), " There is too little traffic yet to estimate its false alerts.");
  const most = count(Math.ceil(false_alerts_per_day_high));
  const basis = `The ${count(traffic.reports)} reports compared cannot rule out ${most} a day.`;
  return [
    h("div", {}, `Expect ${rate(false_alerts_per_day)}`),
    h("div", {}, h("small", {}, basis)),
    look_alikes > 0 &&
      h(
        "div",
        {},
        badge("ambiguous", counted(look_alikes, "look-alike")),
        " among them, perhaps the vehicle itself",
      ),
  ];
}

function rate(perDay) {
  if (perDay < 0.01) return "less than one false alert in 100 days";
  if (perDay < 0.67) return `about one false alert in ${count(1 / perDay)} days`;
  return perDay < 1.5 ? "about one false alert a day" : `about ${count(perDay)} false alerts a day`;
}
