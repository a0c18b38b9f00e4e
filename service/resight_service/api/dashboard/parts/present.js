// What counts as now, for a site that may have live cameras or only old footage.

import { request, serviceTimeMs } from "../api.js";

// `nowMs` is the service's time. So is `presentMs` if any camera is live, even a dead one.
// For old footage, the present is just after the newest report.
export async function loadPresent() {
  const cameras = [];
  let nowMs;
  for (let cursor = ""; cursor !== null; ) {
    const response = await request("/v1/cameras", { parameters: { limit: 1000, cursor } });
    const page = await response.json();
    nowMs = serviceTimeMs(response);
    cameras.push(...page.items);
    cursor = page.next;
  }
  const lastReportsMs = cameras.map((camera) => Date.parse(camera.last_report_time)).filter(Boolean);
  const isFootage = lastReportsMs.length > 0 && !cameras.some((camera) => camera.live);
  const presentMs = Math.max(...lastReportsMs.map((ms) => ms + 1), isFootage ? 0 : nowMs);
  return { cameras, nowMs, presentMs, isFootage };
}

export const minutesUpTo = (endMs, minutes) => ({
  since: new Date(endMs - minutes * 60_000).toISOString(),
  until: new Date(endMs).toISOString(),
});
