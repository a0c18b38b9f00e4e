// Buttons that do something, and the guards that keep them from doing it twice or unseen.

import { failure } from "./dom.js";
import { Fragment, h, useLayoutEffect, useRef, useState } from "./preact.js";
import { useListener, useView } from "./view.js";

// Longer than a double click. For so long after an action, or after new pictures appear, a click does nothing.
const PAUSE_MS = 600;

const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Gives `run(work, pauseMs)`, `isBusy` and the last `error`. While it is busy, `run` does nothing.
// Buttons that may change or move when one of them is pressed must share one of these.
export function useAction() {
  const view = useView();
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState(null);
  const isRunning = useRef(false); // the state changes only at the next render
  useListener(view.events, "recovered", () => error?.mayPass && setError(null));
  useLayoutEffect(() => setError(null), [String(view.parameters)]);

  async function run(work, pauseMs = PAUSE_MS) {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    setError(null);
    try {
      await work();
      await wait(pauseMs);
    } catch (failed) {
      setError(failed);
      await wait(PAUSE_MS); // a refusal can change what the same button does next
    }
    isRunning.current = false;
    setBusy(false);
  }
  return { run, isBusy, error, setError };
}

// It is never `disabled`, as the browser would then take the focus away from it.
export const button = (label, isEnabled, onClick, attributes = {}) =>
  h(
    "button",
    { type: "button", ...attributes, "aria-disabled": !isEnabled, onClick: () => isEnabled && onClick() },
    label,
  );

// A button with an action of its own, which shows its failure.
export function Action({ label, work, ...attributes }) {
  const { run, isBusy, error } = useAction();
  return h(
    Fragment,
    {},
    button(label, !isBusy, () => run(work), attributes),
    error && failure(error),
  );
}

// Whether the thing that `shownId` names has been on the screen for long enough to have been seen.
export function useSeen(shownId) {
  const [seenId, setSeenId] = useState(null);
  useLayoutEffect(() => {
    setSeenId(null);
    const timer = setTimeout(() => setSeenId(shownId), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [shownId]);
  return Boolean(shownId) && seenId === shownId;
}
