// The site's cameras and links, with each link's recent figures.

import { get, getAll } from "../api.js";
import { lastMinutes } from "./period.js";

export const RECENT_MINUTES = 10;

export const linkName = (link) => `${link.from} → ${link.to}`;

export async function loadRoads() {
  const recent = get("/v1/travel-times", { ...(await lastMinutes(RECENT_MINUTES)), interval_s: 86400 });
  const [cameras, links, { items }] = await Promise.all([getAll("/v1/cameras"), getAll("/v1/links"), recent]);
  links.forEach((link, index) => {
    link.figures = items[index].summary;
    const troubled = ["slow", "not_matching"].includes(link.condition.state);
    link.traffic = troubled ? link.condition.state : link.figures.unknown ? "unknown" : "normal";
  });
  return { cameras, links };
}
