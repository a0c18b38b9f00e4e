// Loading what a view shows, and keeping it up to date. A refresh changes only what differs on the page,
// so scrolling, focus, selected text and whatever the user is making all stay.

import { failure, loading } from "./dom.js";
import { clock } from "./format.js";
import { h, useLayoutEffect, useRef, useState } from "./preact.js";
import { useEvents, useListener, useView, useWindowWidth } from "./view.js";
import { chosenZone } from "./zone.js";

const RETRY_MS = 5000;
const FIGURES_MS = 30_000;
export const TYPING_MS = 250;
const BURST_MS = 1000; // events that come within this time cost one refresh
const OUTDATING_EVENTS = ["reports.deleted", "stream.gap"];

// One thing that is loaded again and again. Loads never overlap, so a slow service gets no pile of them.
class Loader {
  #running = Promise.resolve();
  #queued = null;
  #timer = null;
  #dueMs = Number.POSITIVE_INFINITY;
  #isStopped = false;

  constructor(load) {
    this.load = load; // gives the time until it should run again, if it should
  }

  // Resolves once a load that began after this call has ended.
  now() {
    this.#queued ??= this.#running.then(() => {
      this.#queued = null;
      this.#running = this.#run();
      return this.#running;
    });
    return this.#queued;
  }

  within(delayMs) {
    if (this.#isStopped || performance.now() + delayMs >= this.#dueMs) return;
    clearTimeout(this.#timer);
    this.#dueMs = performance.now() + delayMs;
    this.#timer = setTimeout(() => this.now(), delayMs);
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #run() {
    clearTimeout(this.#timer);
    this.#dueMs = Number.POSITIVE_INFINITY;
    if (this.#isStopped) return;
    const againMs = await this.load();
    if (againMs) this.within(againMs);
  }
}

// Gives `value`, `error`, `loadedMs`, `reload()`, and `isOutdated` while those are of earlier `choices`.
// It loads again when the `choices` change, `everyMs`, and after the `events`, which by default are deletions.
// A failure that may pass keeps the last value, and is tried again unless `isRetried` is false.
export function useLoaded(load, choices = [], options = {}) {
  const { everyMs, events = OUTDATING_EVENTS, delayMs = 0, isRetried = true } = options;
  const key = JSON.stringify(choices);
  const [state, setState] = useState({});
  const newest = useRef();
  newest.current = { load, everyMs };
  const loader = useRef();

  useLayoutEffect(() => {
    const mine = new Loader(async () => {
      const isCurrent = () => loader.current === mine;
      try {
        const value = await newest.current.load();
        if (isCurrent()) setState({ key, value, loadedMs: Date.now() });
        return newest.current.everyMs;
      } catch (error) {
        const keepsValue = (last) => error.mayPass && last.key === key;
        if (isCurrent()) setState((last) => (keepsValue(last) ? { ...last, error } : { key, error }));
        return error.mayPass && isRetried ? RETRY_MS : newest.current.everyMs;
      }
    });
    const isFirst = !loader.current;
    loader.current = mine;
    if (isFirst || !delayMs) mine.now();
    else mine.within(delayMs);
    return () => mine.stop();
  }, [key]);

  const reload = () => loader.current.now();
  useEvents(events, () => loader.current.within(BURST_MS));
  useListener(useView().events, "recovered", () => isRetried && (state.error || everyMs) && reload());
  return { ...state, isOutdated: state.key !== key, reload };
}

export const alsoOn = (...kinds) => [...OUTDATING_EVENTS, ...kinds];

// What `draw` makes of a loaded value, or else that it is loading or has failed.
// With `isOfThePresent`, a value that can no longer be refreshed is taken away.
export function Loaded({ loaded, draw = (value) => value, isOfThePresent = false }) {
  const { checkError } = useView().events;
  const { value, loadedMs, isOutdated, reload } = loaded;
  const error = (!isOutdated && loaded.error) || (isOfThePresent && checkError);
  const isShown = loadedMs !== undefined && !(error && isOfThePresent);
  const asOf = isShown ? ` What is below is from ${clock(loadedMs)}.` : "";
  return h(
    "div",
    { class: "panel", "aria-busy": isShown && isOutdated },
    error && failure(new Error(error.message + asOf), error.mayPass && reload),
    isShown ? draw(value) : !error && loading(),
  );
}

// A part of a view whose `load` gives its content. Times are written as it loads, so it follows the zone.
export function Panel({ load, choices = [], isOfThePresent, ...options }) {
  return h(Loaded, { loaded: useLoaded(load, [choices, chosenZone], options), isOfThePresent });
}

// A panel that follows all the view's choices. If it `hasCharts`, it follows the window's width too.
export function Figures({ load, everyMs = FIGURES_MS, hasCharts = false }) {
  const width = useWindowWidth();
  const choices = [String(useView().parameters), hasCharts && width];
  return h(Panel, { load, choices, everyMs, delayMs: TYPING_MS });
}

// For a view whose controls need the site's cameras or links. `draw` is given the list.
export function WithList({ load, draw }) {
  return h(Loaded, { loaded: useLoaded(load, [], { events: [] }), draw });
}
