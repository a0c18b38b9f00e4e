// Calling the API. The key stays in this tab's session storage, and goes only into headers.

import { inUsersWords } from "./wording.js";

const MAX_PAGE = 1000;
const MAX_PAGES = 20;

export const session = new EventTarget(); // fires "ended", with the reason if the user did not ask for it

export const storedKey = () => sessionStorage.getItem("resight-key");

export const storeKey = (key) => sessionStorage.setItem("resight-key", key);

export function signOut(reason = null) {
  sessionStorage.removeItem("resight-key");
  session.dispatchEvent(new CustomEvent("ended", { detail: reason }));
}

// Relative to the dashboard, so that it works behind a proxy that adds a prefix.
export function apiAddress(path, parameters = {}) {
  const url = new URL(`..${path}`, new URL(".", import.meta.url));
  for (const [name, value] of Object.entries(parameters)) {
    for (const one of [value].flat()) if (one != null && one !== "") url.searchParams.append(name, one);
  }
  return url;
}

// An error has the answer's `status` and `code`, and `mayPass` if trying again later may work.
export async function request(path, options = {}) {
  const { parameters, method = "GET", body, key = storedKey(), timeoutMs = 60_000 } = options;
  if (!key) throw new Error("You are signed out."); // a load of several steps can outlast its session
  const asJson = body && !(body instanceof FormData);
  const headers = { Authorization: `Bearer ${key}`, ...(asJson && { "Content-Type": "application/json" }) };
  let response;
  try {
    response = await fetch(apiAddress(path, parameters), {
      method,
      headers,
      body: asJson ? JSON.stringify(body) : body,
      cache: "no-store", // a picture must not outlast its deletion, or the sign-out
      signal: AbortSignal.timeout(timeoutMs),
    });
  } catch (error) {
    const fault = error.name === "TimeoutError" ? "does not answer" : "cannot be reached";
    throw Object.assign(new Error(`The service ${fault}.`), { mayPass: true });
  }
  if (response.ok) return response;

  const { status } = response;
  if (status === 401 && key === storedKey()) {
    signOut("You were signed out, because your key has been revoked or replaced.");
  }
  const { detail = `the service answered ${status}`, code } = await response.json().catch(() => ({}));
  const mayPass = status >= 500 || status === 429;
  throw Object.assign(new Error(inUsersWords(detail)), { status, code, mayPass });
}

export const get = async (path, parameters) => (await request(path, { parameters })).json();

// Ages go by the service's clock, as a wall display's own may be wrong.
export const serviceTimeMs = (response) => Date.parse(response.headers.get("Date")) || Date.now();

export const getPicture = async (path) => (await request(path)).blob();

// For something that may have expired.
export const nullIfGone = (promise) =>
  promise.catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export async function send(method, path, body) {
  const response = await request(path, { method, body });
  return response.status === 204 ? null : response.json();
}

export const about = (kind, id) => `/v1/${kind}/${encodeURIComponent(id)}`;

// Up to `most` items, and whether there may be more. A page may be short, or even empty, and have a next.
export async function getUpTo(path, parameters, most, maxPages = MAX_PAGES) {
  const items = [];
  let cursor = "";
  for (let pages = 0; cursor !== null && items.length < most && pages < maxPages; pages++) {
    const page = await get(path, { ...parameters, limit: Math.min(most, MAX_PAGE), cursor });
    items.push(...page.items);
    cursor = page.next;
  }
  return { items: items.slice(0, most), hasMore: cursor !== null || items.length > most };
}

export const getAll = async (path, parameters = {}) =>
  (await getUpTo(path, parameters, MAX_PAGE * MAX_PAGES)).items;

export async function download(path, parameters, name) {
  const url = URL.createObjectURL(await (await request(path, { parameters })).blob());
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
