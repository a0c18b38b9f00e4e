// What a view is given: its choices, the line to the service, and a memory that lasts until the sign-out.

import { createContext, useContext, useLayoutEffect, useRef, useState } from "./preact.js";

const RESIZING_MS = 200;

export const ViewContext = createContext();

export const useView = () => useContext(ViewContext);

export function readAddress() {
  const [name, ...query] = location.hash.slice(1).split("?");
  return { name, parameters: new URLSearchParams(query.join("?")) };
}

// Choices live in the address, so that a view can be bookmarked or put on a wall.
export class View {
  constructor({ name, events, memory }) {
    this.name = name;
    this.events = events;
    this.memory = memory;
  }

  get parameters() {
    return readAddress().parameters;
  }

  // An answer may come after its view was left, and must not lead back to it.
  get #isOpen() {
    return readAddress().name === this.name;
  }

  get status() {
    return this.events.status;
  }

  get mayOperate() {
    return this.events.mayOperate;
  }

  get(name, otherwise = "") {
    return this.parameters.get(name) ?? otherwise;
  }

  // The address with some choices changed. A list gives a parameter several times.
  address(changes, name = this.name) {
    const { parameters } = this;
    for (const [key, values] of Object.entries(changes)) {
      parameters.delete(key);
      for (const value of [values].flat()) if (value) parameters.append(key, value);
    }
    return `#${name}?${parameters}`;
  }

  // Change some choices, as a step that the browser's Back button undoes.
  go(changes) {
    if (this.#isOpen) location.hash = this.address(changes);
  }

  // Change some choices in place.
  update(changes) {
    if (!this.#isOpen) return;
    history.replaceState(null, "", this.address(changes));
    dispatchEvent(new Event("hashchange"));
  }
}

// Listen for as long as the component is shown, always with its newest `handle`.
export function useListener(target, type, handle) {
  const newest = useRef();
  newest.current = handle;
  useLayoutEffect(() => {
    const listen = (event) => newest.current(event);
    target.addEventListener(type, listen);
    return () => target.removeEventListener(type, listen);
  }, [target, type]);
}

// Handle the service's events of these kinds, such as "decision" or "reports.deleted".
export function useEvents(kinds, handle) {
  useListener(useView().events, "message", ({ detail }) => {
    if (kinds.some((kind) => detail.type.startsWith(`resight.${kind}`))) handle(detail);
  });
}

// As `useState`, but the value outlasts a visit to another view. `change` takes a function of the old value.
export function useRemembered(name, initial) {
  const { memory } = useView();
  const [, redraw] = useState();
  if (!memory.has(name)) memory.set(name, initial);
  function change(update) {
    memory.set(name, update(memory.get(name)));
    redraw({});
  }
  return [memory.get(name), change];
}

// It changes once a resizing has ended. The height is left out, as a phone's changes while the user scrolls.
export function useWindowWidth() {
  const [width, setWidth] = useState(innerWidth);
  const timer = useRef();
  useListener(window, "resize", () => {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => setWidth(innerWidth), RESIZING_MS);
  });
  return width;
}
