// The start: asks for a key, and then shows the shell until the session ends.

import { get, session, storedKey } from "./api.js";
import { failure, loading } from "./dom.js";
import { Events } from "./events.js";
import { h, render } from "./preact.js";
import { Shell } from "./shell.js";
import { SignIn } from "./sign-in.js";
import { applyStoredTheme } from "./theme.js";

const RETRY_MS = 3000;

const show = (content) => render(content, document.getElementById("app"));

async function start() {
  if (!storedKey()) return show(h(SignIn, { onsignin: start }));
  try {
    const status = await get("/v1/status");
    const signedIn = new AbortController();
    session.addEventListener("ended", () => signedIn.abort(), { once: true });
    show(h(Shell, { events: new Events(status, signedIn.signal) }));
  } catch (error) {
    if (!storedKey()) return;
    show(h("main", {}, failure(new Error(`${error.message} Trying again…`))));
    setTimeout(start, RETRY_MS);
  }
}

// All that the user had made goes with the shell: photos, drawings, and the place in a queue.
session.addEventListener("ended", ({ detail }) => show(h(SignIn, { reason: detail, onsignin: start })));
applyStoredTheme();
show(h("main", {}, loading()));
start();
