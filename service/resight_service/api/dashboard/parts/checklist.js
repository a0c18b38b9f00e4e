// A button that opens a list of check boxes. None checked means all.

import { Loaded, useLoaded } from "../loading.js";
import { h, useRef, useState } from "../preact.js";

// `loadOptions` gives each box's value and label. `describe` gives a value's short name, for the button.
export function Checklist({ label, chosen, describe, loadOptions, onchoose }) {
  const button = useRef();
  const [place, setPlace] = useState(null); // of the list, while it is open
  const id = `${label}-list`;
  const summary = chosen.map(describe).join(", ") || "All";

  function onBeforeToggle({ newState }) {
    const { left, bottom } = button.current.getBoundingClientRect();
    setPlace(newState === "open" ? { "--left": `${left}px`, top: `${bottom + scrollY}px` } : null);
  }
  const attributes = { ref: button, type: "button", class: "chooser", popovertarget: id };
  return h(
    "div",
    { class: "field" },
    h("span", {}, label),
    h("button", { ...attributes, "aria-label": `${label}: ${summary}` }, summary),
    h(
      "div",
      { id, class: "checklist", popover: "auto", style: place, onBeforeToggle },
      place && h(Boxes, { chosen, loadOptions, onchoose }),
    ),
  );
}

function Boxes({ chosen, loadOptions, onchoose }) {
  function draw(options) {
    const values = options.map(([value]) => value);
    const toggle = (toggled) =>
      onchoose(values.filter((value) => chosen.includes(value) !== (value === toggled)));
    const box = ([value, text]) =>
      h(
        "label",
        {},
        h("input", { type: "checkbox", checked: chosen.includes(value), onChange: () => toggle(value) }),
        text,
      );
    return options.length ? options.map(box) : "There are no reports yet.";
  }
  return h(Loaded, { loaded: useLoaded(loadOptions), draw });
}
