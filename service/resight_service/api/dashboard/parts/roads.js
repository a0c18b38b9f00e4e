// The site's cameras and links as they stand now. A reading that is no longer recent is unknown.

import { get, getAll } from "../api.js";
import { ago, duration, periodText, roughly } from "../format.js";
import { REASONS } from "../wording.js";
import { loadPresent, minutesUpTo } from "./present.js";

const RECENT_MINUTES = 10;
const RECENT_MS = RECENT_MINUTES * 60_000;

export const linkName = (link) => `${link.from} → ${link.to}`;

export const linkKey = (link) => JSON.stringify([link.from, link.to]);

// A link with a given window matches nothing while its cameras seem to have no vehicles in common.
export const hasStopped = (link) => Boolean(link.travel_time_s) && link.shared_traffic === "none";

export const STOPPED_REASON = "its cameras share no traffic in its window";

export const linkState = (link) => (hasStopped(link) ? "stopped" : link.state);

export const isDown = (camera) => ["offline", "failed", "silent"].includes(camera.state);

export const isInTrouble = (link) => ["slow", "not_matching"].includes(link.traffic);

// A gateway that sends no heartbeats has no known state. If its reports stop, it is taken to be `silent`.
export function withSilence(camera, nowMs) {
  const silenceMs = nowMs - Date.parse(camera.last_report_time);
  if (camera.state !== "unknown" || !camera.live || !(silenceMs > RECENT_MS)) return camera;
  return {
    ...camera,
    state: "silent",
    error: `no report for ${roughly(silenceMs / 1000)}, and no heartbeat`,
  };
}

// Each link gets its recent `figures`, its `traffic`, its `median` or else the `reason` why it has none,
// and the `age` of its newest trip.
export async function loadRoads() {
  const { cameras: listed, nowMs, presentMs, isFootage } = await loadPresent();
  const period = minutesUpTo(presentMs, RECENT_MINUTES);
  const [links, { items }] = await Promise.all([
    getAll("/v1/links"),
    get("/v1/travel-times", { ...period, interval_s: 86400 }),
  ]);
  const cameras = listed.map((camera) => withSilence(camera, nowMs));
  const camerasById = new Map(cameras.map((camera) => [camera.id, camera]));
  const figuresByLink = new Map(items.map((one) => [JSON.stringify(one.cameras), one.summary]));
  for (const link of links) {
    link.figures = figuresByLink.get(linkKey(link));
    link.age = link.last_trip_time && ago(link.last_trip_time, nowMs);
    const ends = [camerasById.get(link.from), camerasById.get(link.to)];
    Object.assign(link, reading(link, ends, figuresByLink, presentMs));
  }
  const periodName = `${RECENT_MINUTES} minutes${isFootage ? " of the footage" : ""}`;
  const title = `last ${periodName}, ${periodText(period.since, period.until)}`;
  return { cameras, links, nowMs, presentMs, isFootage, title };
}

function reading(link, ends, figuresByLink, presentMs) {
  const { unknown, median_s } = link.figures;
  const without = (traffic, reason) => ({ traffic, median: null, reason });
  const down = ends.find(isDown);
  if (down) return without("unknown", `${down.id} is ${down.state.replace("failed", "down")}`);
  const mistimed = ends.find((camera) => camera.clock_error_s);
  if (mistimed) return without("unknown", `the clock of ${mistimed.id} is wrong`);
  if (hasStopped(link)) return without("not_matching", "stopped: no shared traffic");
  const unheard = ends.find((camera) => !camera.last_report_time);
  if (unheard) return without("unknown", `no report from ${unheard.id} yet`);

  // The service lets a live link's condition lapse. That of a recording stays as the recording ended.
  const isCurrent = ends[1].live || presentMs - Date.parse(link.condition_time) < RECENT_MS;
  const state = isCurrent ? link.condition.state : "unknown";
  if (state === "not_matching") return without(state, "few of its vehicles are matched");
  if (!unknown) return { traffic: state === "slow" ? state : "normal", median: duration(median_s) };
  if (state === "slow") return without(state, REASONS[unknown]);
  if (unknown !== "bridge") return without("unknown", REASONS[unknown]);
  const isBridge = state !== "normal" && routeFits(link, figuresByLink);
  return isBridge ? without("bridge", REASONS.bridge) : without("unknown", REASONS.too_few_samples);
}

// Whether the vehicles on the route that also joins a link's ends take a time that the link would take.
function routeFits({ route, window_s: [shortestS, longestS] }, figuresByLink) {
  const steps = route.slice(1).map((to, index) => figuresByLink.get(linkKey({ from: route[index], to })));
  const totalS = steps.reduce((sum, step) => sum + step.median_s, 0);
  return steps.every((step) => !step.unknown) && shortestS <= totalS && totalS <= longestS;
}

// What a map says of a link: its travel time or else its state, and below that its trouble and its age.
export function linkLabel(link) {
  const state = link.traffic.replace("_", " ");
  const note = [link.median && isInTrouble(link) && state, link.age].filter(Boolean).join(", ");
  const details = [link.median ?? `${state}, ${link.reason}`, link.age && `newest trip ${link.age}`];
  return {
    value: link.median ?? state,
    note,
    title: `${linkName(link)}: ${details.filter(Boolean).join("; ")}`,
  };
}

export const cameraTitle = ({ id, state, error }) => `${id}: ${state}${error ? `, ${error}` : ""}`;
