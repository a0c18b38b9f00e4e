// Asking for a key, and saying what is wrong with one.

import { request, storeKey } from "./api.js";
import { failure, field, notice } from "./dom.js";
import { h, useLayoutEffect, useRef, useState } from "./preact.js";

const QUOTED = /^["'`‘’“”„«»]|["'`‘’“”„«»]$/;
const SENDABLE = /^[ -~]+$/; // the browser refuses to put much else into a header

export const brand = () => h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "resight");

// `reason` says why the last session ended.
export function SignIn({ reason, onsignin }) {
  const input = useRef();
  const isChecking = useRef(false);
  const [error, setError] = useState(null);
  useLayoutEffect(() => {
    document.title = "resight";
    input.current.focus();
  }, []);

  async function submit(event) {
    event.preventDefault();
    if (isChecking.current) return;
    isChecking.current = true;
    const key = input.current.value.trim();
    try {
      await checkKey(key);
      storeKey(key);
      onsignin();
    } catch (refusal) {
      setError(refusal);
      isChecking.current = false;
    }
  }
  const form = h(
    "form",
    { class: "card sign-in", onSubmit: submit, onInput: () => setError(null) },
    h("h1", {}, brand()),
    reason && notice(reason),
    field(
      "API key",
      h("input", { ref: input, type: "password", autocomplete: "current-password", required: true }),
    ),
    h("button", { class: "primary" }, "Sign in"),
    error && failure(error),
  );
  return h("main", {}, form);
}

async function checkKey(key) {
  const hint = QUOTED.test(key) ? " Paste it without the quotation marks." : "";
  const invalid = new Error(`That key is not valid.${hint}`);
  if (!SENDABLE.test(key)) throw invalid;
  try {
    await request("/v1/status", { key });
  } catch (error) {
    if (error.status === 401) throw invalid;
    if (error.status === 403)
      throw new Error("That is a gateway's key. Ask for a viewer's or an operator's.");
    throw error;
  }
}
