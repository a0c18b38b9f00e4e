// The shell: sign-in, navigation, and running one view at a time.

import { get, request, session, signOut, storedKey, storeKey } from "./api.js";
import { badge, failure, field, h, loading, select, show } from "./dom.js";
import { Events } from "./events.js";
import { settings } from "./format.js";
import { SHARED } from "./parts/filters.js";
import { View } from "./view.js";
import accuracy from "./views/accuracy.js";
import cameras from "./views/cameras.js";
import comparison from "./views/comparison.js";
import journeys from "./views/journeys.js";
import judging from "./views/judging.js";
import link from "./views/link.js";
import live from "./views/live.js";
import match from "./views/match.js";
import movements from "./views/movements.js";
import network from "./views/network.js";
import originDestination from "./views/origin-destination.js";
import review from "./views/review.js";
import search from "./views/search.js";
import study from "./views/study.js";
import travelTimes from "./views/travel-times.js";
import volumes from "./views/volumes.js";
import watchlist from "./views/watchlist.js";

// The views that share one period and one set of filters.
const STATISTICS = {
  "travel-times": ["Travel times", travelTimes],
  volumes: ["Volumes", volumes],
  movements: ["Turning movements", movements],
  "origin-destination": ["Origin–destination", originDestination],
  journeys: ["Journeys", journeys],
  comparison: ["Before and after", comparison],
  study: ["Study", study],
};
const MENU = {
  live: ["Live", live],
  network: ["Network", network],
  ...STATISTICS,
  review: ["Review", (view) => (view.get("sample") ? judging(view) : review(view))],
  accuracy: ["Accuracy", accuracy],
  search: ["Search", search],
  watchlist: ["Watchlist", watchlist],
  cameras: ["Cameras", cameras],
};
const VIEWS = new Map(Object.entries({ ...MENU, match: ["Match", match], link: ["Link", link] }));
const OUTDATING = ["resight.stream.gap", "resight.reports.deleted"];
const SHOWING_REPORTS = ["live", "journeys", "review", "search", "match"];
const RETRY_MS = 3000;

const brand = () => h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "resight");

function showSignIn() {
  const input = h("input", { type: "password", autocomplete: "current-password", required: true });
  const message = h("div");
  async function submit(event) {
    event.preventDefault();
    try {
      await request("/v1/status", { key: input.value.trim() });
      storeKey(input.value.trim());
      start();
    } catch (error) {
      show(message, failure(error.status === 401 ? new Error("That key is not valid.") : error));
    }
  }
  const button = h("button", { class: "primary" }, "Sign in");
  const form = h(
    "form",
    { class: "card sign-in", onsubmit: submit },
    brand(),
    field("API key", input),
    button,
    message,
  );
  show(document.body, form);
  input.focus();
}

async function start() {
  if (!storedKey()) return showSignIn();
  try {
    showShell(await get("/v1/status"));
  } catch (error) {
    if (!storedKey()) return;
    show(document.body, failure(new Error(`${error.message} Trying again…`)));
    setTimeout(start, RETRY_MS);
  }
}

function zoneChooser(status, onchange) {
  const zones = [status.time_zone, Intl.DateTimeFormat().resolvedOptions().timeZone, "UTC"].filter(Boolean);
  const all = [...new Set([...zones, ...Intl.supportedValuesOf("timeZone")])];
  settings.zone = all.find((zone) => zone === localStorage.getItem("resight-zone")) ?? zones[0];
  const chooser = select(
    all.map((zone) => [zone, zone]),
    settings.zone,
    (zone) => {
      localStorage.setItem("resight-zone", zone);
      onchange(zone);
    },
  );
  chooser.ariaLabel = "Time zone";
  return chooser;
}

function showShell(status) {
  const signedIn = new AbortController();
  const { signal } = signedIn;
  session.addEventListener("ended", () => signedIn.abort(), { signal });
  const events = new Events(status, signal);
  const main = h("main");
  const connection = h("span", { id: "connection", role: "status" }, badge("unknown", "connecting"));
  const zones = zoneChooser(status, (zone) => view.set({ zone }));
  const nav = h(
    "nav",
    {},
    Object.entries(MENU).map(([name, [label]]) => h("a", { href: `#${name}`, "data-view": name }, label)),
  );
  const watchlistItem = nav.querySelector("[data-view=watchlist]");
  let unseenAlerts = 0;
  let shown;
  let view;

  function shareChoices() {
    const shared = new URLSearchParams([...view.parameters].filter(([name]) => SHARED.includes(name)));
    for (const item of nav.children) {
      if (item.dataset.view in STATISTICS) item.href = `#${item.dataset.view}?${shared}`;
    }
  }

  function countUnseenAlerts(added) {
    unseenAlerts = view.name === "watchlist" ? 0 : unseenAlerts + added;
    show(watchlistItem, "Watchlist", unseenAlerts > 0 && [" ", badge("failed", `${unseenAlerts} new`)]);
  }

  function route() {
    const [wanted, query] = location.hash.slice(1).split("?");
    const name = VIEWS.has(wanted) ? wanted : "live";
    const [title, render] = VIEWS.get(name);
    shown?.abort();
    shown = new AbortController();
    for (const item of nav.children) item.ariaCurrent = item.dataset.view === name ? "page" : null;
    document.title = `${title} · resight`;
    view = new View(name, new URLSearchParams(query), events, AbortSignal.any([signal, shown.signal]));
    if ([...zones.options].some(({ value }) => value === view.get("zone"))) settings.zone = view.get("zone");
    zones.value = settings.zone;
    if (name in STATISTICS && !view.get("report")) {
      view.onUpdate(shareChoices);
      view.update({ zone: settings.zone }); // days and hours mean nothing in a bookmark without it
    }
    countUnseenAlerts(0);
    const opened = view;
    show(
      main,
      h("h1", {}, title),
      opened.panel(() => render(opened)),
    );
  }

  const showState = () =>
    show(connection, events.connected ? badge("online", "live") : badge("offline", "reconnecting"));
  events.addEventListener("state", showState);
  events.addEventListener("message", ({ detail }) => {
    if (detail.type === "resight.watchlist.alert") countUnseenAlerts(1);
    if (OUTDATING.includes(detail.type) && SHOWING_REPORTS.includes(view.name)) route();
  });
  addEventListener("hashchange", route, { signal });
  const site = status.site !== "default" && h("span", { class: "site" }, status.site);
  const tools = h(
    "div",
    { class: "tools" },
    connection,
    zones,
    h("button", { onclick: signOut }, "Sign out"),
  );
  const warnings = status.warnings.map((warning) => h("p", { class: "notice", role: "alert" }, warning));
  show(document.body, h("header", {}, brand(), site, nav, tools), warnings, main);
  route();
}

session.addEventListener("ended", showSignIn);
show(document.body, loading());
start();
