// What surrounds every view: the menu, the service's health, the role, the time zone and the theme.

import { signOut } from "./api.js";
import { address, badge, empty, failure, notice, select } from "./dom.js";
import { faultsOf } from "./health.js";
import { VIEWS } from "./menu.js";
import { SHARED } from "./parts/filters.js";
import { boundsInZone } from "./parts/period.js";
import { h, useErrorBoundary, useLayoutEffect, useMemo, useRef, useState } from "./preact.js";
import { brand } from "./sign-in.js";
import { ThemeChooser } from "./theme.js";
import { readAddress, useEvents, useListener, View, ViewContext } from "./view.js";
import { chooseZone, chosenZone, isZone } from "./zone.js";

const BROWSERS_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function Shell({ events }) {
  const [, redraw] = useState();
  useListener(window, "hashchange", () => redraw({}));
  useListener(events, "change", () => redraw({}));
  const memory = useMemo(() => new Map(), []);
  const entry = VIEWS.find(({ name }) => name === readAddress().name) ?? VIEWS[0];
  const view = new View({ name: entry.name, events, memory });
  useZone(view);
  useLayoutEffect(() => {
    document.title = `${entry.title} · resight`;
    scrollTo(0, 0);
  }, [entry]);

  const { site, role, warnings } = view.status;
  const faults = faultsOf(events);
  const [gravest = { state: "online", label: "live" }] = faults;
  const notices = [...faults.map(({ text }) => text).filter(Boolean), ...warnings];
  return h(
    ViewContext.Provider,
    { value: view },
    h(
      "header",
      {},
      brand(),
      site !== "default" && h("span", { class: "site" }, site),
      h("span", { id: "connection", role: "status" }, badge(gravest.state, gravest.label)),
      h(Menu, { view, entry }),
      h(
        "div",
        { class: "tools" },
        h(ZoneChooser, { view }),
        h(ThemeChooser),
        h("span", { id: "role", class: "muted", title: "The role of your key" }, role),
        h("button", { onClick: () => signOut() }, "Sign out"),
      ),
    ),
    h(
      "main",
      {},
      h("h1", {}, entry.title),
      h(Content, { key: entry.name, view, entry }),
      h(
        "div",
        { id: "faults", class: "panel", role: "status" },
        notices.map((text) => notice(text)),
      ),
    ),
  );
}

function Content({ view, entry }) {
  const [error, retry] = useErrorBoundary(reportError);
  if (error) return failure(new Error("This view has failed. The browser's console has the cause."), retry);
  if (entry.needsOperator && !view.mayOperate) return empty(`${entry.title} needs an operator's key.`);
  return h("div", { class: "panel" }, h(entry.component, { view }));
}

function Menu({ view, entry }) {
  const shared = useRef(new URLSearchParams()); // the choices of the last statistics view, with their zone
  if (entry.sharesPeriod && !view.get("report")) shared.current = view.parameters;
  const moved = boundsInZone(shared.current, shared.current.get("zone"), chosenZone);
  const sharedChoices = [...shared.current]
    .filter(([name]) => SHARED.includes(name))
    .map(([name, value]) => [name, moved[name] ?? value]);
  const [unseenAlerts, setUnseenAlerts] = useState(0);
  useEvents(["watchlist.alert"], () => entry.name !== "watchlist" && setUnseenAlerts((seen) => seen + 1));
  useLayoutEffect(() => {
    if (entry.name === "watchlist") setUnseenAlerts(0);
  }, [entry]);

  const listed = VIEWS.filter((one) => !one.isUnlisted && (view.mayOperate || !one.needsOperator));
  const items = listed.map((one) =>
    h(
      "a",
      {
        href: address(one.name, one.sharesPeriod ? sharedChoices : []),
        "aria-current": one === entry ? "page" : undefined,
      },
      one.title,
      one.name === "watchlist" && unseenAlerts > 0 && [" ", badge("failed", `${unseenAlerts} new`)],
    ),
  );
  return h("nav", {}, items);
}

// The zone is the address's, or else the last one shown. Every address gets it, so that a bookmark keeps it.
function useZone(view) {
  const last = useRef(localStorage.getItem("resight-zone"));
  last.current = [view.get("zone"), last.current, view.status.time_zone, BROWSERS_ZONE, "UTC"].find(isZone);
  chooseZone(last.current);
  const isComplete = view.get("zone") === chosenZone && readAddress().name === view.name;
  if (!isComplete) history.replaceState(null, "", view.address({ zone: chosenZone }));
}

function ZoneChooser({ view }) {
  const options = useMemo(() => {
    const nearest = [view.status.time_zone, BROWSERS_ZONE, "UTC", chosenZone].filter(isZone);
    return [...new Set([...nearest, ...Intl.supportedValuesOf("timeZone")])].map((zone) => [zone, zone]);
  }, [chosenZone]);
  function choose(zone) {
    localStorage.setItem("resight-zone", zone);
    view.update({ ...boundsInZone(view.parameters, chosenZone, zone), zone });
  }
  return select(options, chosenZone, choose, { "aria-label": "Time zone" });
}
