// Saying that data has expired, so that what is no longer kept does not pass for what never happened.

import { get } from "../api.js";
import { dateAndMinute, roughly } from "../format.js";
import { chosenPeriod } from "./period.js";

const reportIsGone = (view) =>
  `This report is not kept. It was deleted, or it has expired, as reports do after ${roughly(view.status.retention.reports_s)}.`;

// Gives an error in those words in place of the API's, which has the report's id.
export const sayIfGone = (view) => (error) =>
  Promise.reject(error.status === 404 ? new Error(reportIsGone(view)) : error);

export const picturesExpiry = (view) => `Pictures are kept for ${roughly(view.status.retention.crops_s)}.`;

export const journeysExpiry = (view) => `Journeys are kept for ${roughly(view.status.retention.reports_s)}.`;

// Data expires by when it arrived, so old footage that was read lately is still there.
export function statisticsExpiry(view, separator) {
  const keptS = view.status.retention.statistics_s;
  const isOld = chosenPeriod(view) === "custom" && Date.parse(view.get("since")) < Date.now() - 1000 * keptS;
  return isOld && `${separator}Data that arrived over ${roughly(keptS)} ago has expired.`;
}

// What to say if the statistics count vehicles in the period from before the oldest report that is kept.
export async function reportsExpiry(view, { since, until }) {
  const [oldest] = (await get("/v1/reports", { order: "oldest", limit: 1 })).items;
  if (oldest && Date.parse(oldest.time) <= Date.parse(since)) return null;
  const endsBefore = !oldest || Date.parse(until) < Date.parse(oldest.time);
  const { items } = await get("/v1/volumes", {
    since,
    until: endsBefore ? until : oldest.time,
    interval_s: 86400,
  });
  if (!items.some(({ summary }) => summary.count > 0)) return null;
  const which = endsBefore ? "of this period" : `from before ${dateAndMinute(oldest.time)}`;
  return `The reports ${which} have expired, as reports do after ${roughly(view.status.retention.reports_s)}. The statistics still count them.`;
}
