// The small pieces that views are made of. Text only ever becomes text, so no name or id can turn into markup.

import { h, useLayoutEffect, useRef } from "./preact.js";

export const address = (viewName, parameters) => `#${viewName}?${new URLSearchParams(parameters)}`;

export const link = (viewName, parameters, ...children) =>
  h("a", { href: address(viewName, parameters) }, children);

export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

// Each option is a value and its label. `onchoose` is given the value.
export function select(options, chosen, onchoose, attributes = {}) {
  const index = options.findIndex(([value]) => value === chosen);
  return h(
    "select",
    {
      ...attributes,
      value: String(chosen),
      onChange: ({ target }) => onchoose(chosenValue(options, target)),
    },
    // A choice from an old bookmark must not pass for the first option.
    index < 0 && h("option", { value: String(chosen), disabled: true }, "–"),
    options.map(([value, label]) => h("option", { value: String(value) }, label)),
  );
}

const chosenValue = (options, element) => options.find(([value]) => String(value) === element.value)[0];

// A text box that calls `onenter` on Enter, or when it is left. A refresh leaves what is being typed alone.
export function TextBox({ value, onenter, ...attributes }) {
  const input = useRef();
  useLayoutEffect(() => {
    input.current.value = value;
  }, [value]);
  return h("input", { ...attributes, ref: input, onChange: ({ target }) => onenter(target.value.trim()) });
}

export const controls = (...children) => h("div", { class: "controls" }, children);

export const badge = (state, text = state.replace("_", " ")) => h("span", { class: `badge ${state}` }, text);

export const card = (title, ...children) =>
  h("section", { class: "card" }, title && h("h2", {}, title), children);

export const tile = (label, value, note) =>
  h("div", { class: "tile" }, h("span", {}, label), h("strong", {}, value), note && h("small", {}, note));

export const tiles = (...children) => h("div", { class: "tiles" }, children);

// `keys` tell the rows apart where rows come and go, so that focus and selected text stay with their row.
export function table(header, rows, keys = []) {
  const body = rows.map((row, index) =>
    h(
      "tr",
      { key: keys[index] },
      row.map((cell) => h("td", {}, cell)),
    ),
  );
  const head = h(
    "tr",
    {},
    header.map((name) => h("th", { scope: "col" }, name)),
  );
  return h(
    "div",
    { class: "scroll", tabindex: 0 },
    h("table", {}, h("thead", {}, head), h("tbody", {}, body)),
  );
}

export const notice = (...children) => h("p", { class: "notice" }, children);

export const muted = (...children) => h("p", { class: "muted" }, children);

export const empty = (text) => h("p", { class: "state empty" }, text);

export const loading = () => h("p", { class: "state loading", role: "status" }, "Loading…");

export const failure = (error, retry) =>
  h(
    "p",
    { class: "state error", role: "alert" },
    error.message,
    retry && h("button", { onClick: retry }, "Try again"),
  );
