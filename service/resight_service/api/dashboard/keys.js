// Commands that have both a key and a button, for ruling on one vehicle after another.

import { button } from "./actions.js";
import { h, useLayoutEffect, useState } from "./preact.js";
import { useListener } from "./view.js";

const TOO_SOON = "That key was not taken, as the pair was not yet on the screen. Look, and press it again.";
const TOO_SOON_MS = 5000; // for which that is said

// Each command has a `key`, a `label`, `isEnabled` and `run`, and may have `onrefused` and a `class`.
// `onnumber` takes the keys from 1 to 9. One that is pressed while the next vehicle `isArriving` waits for it.
export function useKeys(commands, onnumber, isArriving) {
  const [waitingNumber, setWaitingNumber] = useState(null);
  useLayoutEffect(() => {
    if (isArriving || !waitingNumber) return;
    setWaitingNumber(null);
    onnumber(waitingNumber);
  });
  useListener(window, "keydown", (event) => {
    // A list takes letters too, as people type the start of a choice into it.
    const isSlider = event.target.matches("[type=range]");
    const isForControl = isSlider ? event.key.startsWith("Arrow") : event.target.matches("input, select");
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || isForControl) return;
    const key = { ArrowLeft: "←", ArrowRight: "→" }[event.key] ?? event.key.toUpperCase();
    const command = commands.find((one) => one.key === key);
    if (/^[1-9]$/.test(key)) setWaitingNumber(Number(key));
    else if (command?.isEnabled) command.run();
    else if (command) command.onrefused?.();
    else return;
    event.preventDefault();
  });
}

// Say for a while that a verdict's key came too soon, unless a graver error is shown.
export function sayTooSoon(setError) {
  const tooSoon = new Error(TOO_SOON);
  setError((last) => last ?? tooSoon);
  setTimeout(() => setError((last) => (last === tooSoon ? null : last)), TOO_SOON_MS);
}

export const commandButton = ({ key, label, isEnabled, run, class: name }) =>
  button([h("kbd", {}, key), ` ${label}`], isEnabled, run, { class: name });
