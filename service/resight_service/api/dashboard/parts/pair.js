// A report beside one of its candidates, with the evidence.

import { about, get } from "../api.js";
import { h } from "../dom.js";
import { dateAndTime } from "../format.js";
import { evidence } from "./evidence.js";

const caption = (report) => [h("strong", {}, report.camera), ` ${dateAndTime(report.time)}`];

export async function pair(report, candidate) {
  const [earlier, found] = await Promise.all([
    get(about("reports", candidate)),
    get(about("evidence", report.id), { candidate }).catch((error) =>
      error.status === 404 ? null : Promise.reject(error),
    ),
  ]);
  return evidence(found, [
    [found?.earlier_crop_url ?? earlier.crop_url, caption(earlier)],
    [found?.later_crop_url ?? report.crop_url, caption(report)],
  ]);
}
