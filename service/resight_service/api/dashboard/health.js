// Whether what the screens show can be taken as up to date, and if not, why.

import { counted } from "./format.js";

const NEEDED_ROLES = ["builder", "matcher"];
const BEHIND_CHECKS = 4; // in a row, so that a short burst of reports raises no alarm
const BEHIND_REPORTS = 200;
const BEHIND_S = 30;

// The faults, the gravest first. Each has a badge's `state` and `label`, and may have a `text` that explains it.
export function faultsOf({ checkError, isConnected, status, recentStatuses }) {
  if (checkError) {
    const label = checkError.code === "service_unavailable" ? "Redis is down" : "no answer";
    return [{ state: "offline", label, text: `${checkError.message} Nothing here is being updated.` }];
  }
  const faults = NEEDED_ROLES.filter((role) => !status.processes.some((one) => one.role === role)).map(
    (role) => ({
      state: "offline",
      label: `no ${role}`,
      text: `No ${role} is running, so new reports are not being matched.`,
    }),
  );
  if (!isConnected) faults.push({ state: "connecting", label: "connecting" });
  if (recentStatuses.length >= BEHIND_CHECKS && recentStatuses.every(isBehind)) {
    const isGrowing = waitingReports(status) > waitingReports(recentStatuses[0]);
    const verb = isGrowing ? "The backlog is growing" : "There is a backlog";
    faults.push({
      state: "slow",
      label: isGrowing ? "falling behind" : "behind",
      text: `${verb}, of ${counted(waitingReports(status), "report")}. The newest matches and travel times are missing.`,
    });
  }
  if (status.storage?.state === "failing") {
    const text = `The storage is failing, so older pictures and statistics may not load: ${status.storage.error}`;
    faults.push({ state: "slow", label: "storage failing", text });
  }
  return faults;
}

export const waitingReports = (status) => status.reports_to_build + status.reports_to_match;

const isBehind = (status) =>
  waitingReports(status) >= BEHIND_REPORTS ||
  (waitingReports(status) > 0 && status.links.some(({ lag_s }) => lag_s >= BEHIND_S));
