// The line to the service: its event socket, which resumes by itself, and a regular check of its status.

import { apiAddress, request, storedKey } from "./api.js";

const RETRY_MS = [250, 500, 1000, 2000, 4000];
const CHECK_MS = 3000;
const CHECK_TIMEOUT_MS = 7000;
const KEPT_STATUSES = 4;
const OPERATOR_TOPICS = ["decision", "camera", "link", "watchlist"];

// Fires "message" with each event, "change" when its fields change, and "recovered" after a failed check.
export class Events extends EventTarget {
  isConnected = false;
  checkError = null; // why the last check failed
  recentStatuses; // the newest last
  #signal;
  #socket;
  #failures = 0;
  #lastId;
  #idAtLastCheck = null;
  #isChecking = false;

  constructor(status, signal) {
    super();
    this.recentStatuses = [status];
    this.#signal = signal;
    this.#lastId = Number(status.last_event_id);
    const timer = setInterval(() => this.#check(), CHECK_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.#socket.close();
    });
    this.#connect();
  }

  get status() {
    return this.recentStatuses.at(-1);
  }

  get mayOperate() {
    return ["operator", "admin"].includes(this.status.role);
  }

  #connect() {
    if (this.#signal.aborted) return;
    const topic = this.mayOperate ? OPERATOR_TOPICS : [];
    const url = apiAddress("/v1/events", { after: this.#lastId, topic });
    url.protocol = url.protocol.replace("http", "ws");
    const key = btoa(storedKey()).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    const socket = new WebSocket(url, ["resight", `key.${key}`]);
    this.#socket = socket;
    socket.onopen = () => {
      this.#failures = 0;
      this.#setConnected(true);
    };
    socket.onclose = () => this.#reconnect();
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      this.#lastId = Number.parseInt(event.id, 10);
      this.dispatchEvent(new CustomEvent("message", { detail: event }));
    };
  }

  #reconnect() {
    this.#socket.onopen = null;
    this.#socket.onclose = null;
    this.#socket.onmessage = null;
    this.#socket.close();
    this.#setConnected(false);
    setTimeout(() => this.#connect(), RETRY_MS[Math.min(this.#failures, RETRY_MS.length - 1)]);
    this.#failures++;
  }

  #setConnected(isConnected) {
    if (this.isConnected === isConnected) return;
    this.isConnected = isConnected;
    this.dispatchEvent(new Event("change"));
    if (!isConnected || this.checkError) this.#check();
  }

  async #check() {
    if (this.#isChecking || this.#signal.aborted) return;
    this.#isChecking = true;
    try {
      const response = await request("/v1/status", { timeoutMs: CHECK_TIMEOUT_MS });
      const status = await response.json();
      if (this.isConnected && this.#isSocketDead(status)) this.#reconnect();
      this.recentStatuses = [...this.recentStatuses, status].slice(-KEPT_STATUSES);
      if (this.checkError) this.dispatchEvent(new Event("recovered"));
      this.checkError = null;
    } catch (error) {
      this.checkError = error;
    }
    this.#idAtLastCheck = this.#lastId;
    this.#isChecking = false;
    this.dispatchEvent(new Event("change"));
  }

  // A connection can die without closing. Then events that the service had at the last check never come.
  #isSocketDead(status) {
    const owedId = Math.min(Number(this.status.last_event_id), Number(status.last_event_id));
    return this.#lastId < owedId && this.#lastId === this.#idAtLastCheck;
  }
}
