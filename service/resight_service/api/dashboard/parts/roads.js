// The site's cameras and links, with each link's recent figures.

import { get, getAll } from "../api.js";
import { lastMinutes } from "./period.js";

export const RECENT_MINUTES = 10;

export const linkName = (link) => `${link.from} → ${link.to}`;

// A link with a given window matches nothing while its cameras seem to have no vehicles in common.
export const hasStopped = (link) => Boolean(link.travel_time_s) && link.shared_traffic === "none";

export const STOPPED_REASON = "its cameras share no traffic in its window";

export const linkState = (link) => (hasStopped(link) ? "stopped" : link.state);

export async function loadRoads() {
  const recent = get("/v1/travel-times", { ...(await lastMinutes(RECENT_MINUTES)), interval_s: 86400 });
  const [cameras, links, { items }] = await Promise.all([getAll("/v1/cameras"), getAll("/v1/links"), recent]);
  links.forEach((link, index) => {
    link.figures = items[index].summary;
    const condition = hasStopped(link) ? "not_matching" : link.condition.state;
    const troubled = ["slow", "not_matching"].includes(condition);
    link.traffic = troubled ? condition : link.figures.unknown ? "unknown" : "normal";
  });
  return { cameras, links };
}
