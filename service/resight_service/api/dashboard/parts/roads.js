// The site's cameras and links, with each link's recent figures.

import { get, getAll } from "../api.js";
import { lastMinutes } from "./period.js";

export const RECENT_MINUTES = 10;

export const linkName = (link) => `${link.from} → ${link.to}`;

// A link with a given window matches nothing while its cameras seem to have no vehicles in common.
export const hasStopped = (link) => Boolean(link.travel_time_s) && link.shared_traffic === "none";

export const STOPPED_REASON = "its cameras share no traffic in its window";

export const linkState = (link) => (hasStopped(link) ? "stopped" : link.state);

export const isDown = (camera) => ["offline", "failed"].includes(camera.state);

// A bridge has none: its vehicles are on the links that it spans.
export const hasOwnTraffic = (link) => link.traffic !== "bridge";

export async function loadRoads() {
  const recent = get("/v1/travel-times", { ...(await lastMinutes(RECENT_MINUTES)), interval_s: 86400 });
  const [cameras, links, { items }] = await Promise.all([getAll("/v1/cameras"), getAll("/v1/links"), recent]);
  links.forEach((link, index) => {
    link.figures = items[index].summary;
    link.traffic = traffic(link, cameras);
  });
  return { cameras, links };
}

function traffic(link, cameras) {
  const { state } = link.condition;
  const ends = cameras.filter(({ id }) => id === link.from || id === link.to);
  if (state === "bridge" || link.figures.unknown === "bridge") return "bridge";
  if (ends.some((camera) => isDown(camera) || camera.clock_error_s)) return "unknown";
  if (hasStopped(link)) return "not_matching";
  if (["slow", "not_matching"].includes(state)) return state;
  return link.figures.unknown ? "unknown" : "normal";
}
