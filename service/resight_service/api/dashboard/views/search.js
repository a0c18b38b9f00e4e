// Finding a vehicle by a photo, or by one of its reports.

import { button } from "../actions.js";
import { about, get, getAll, send } from "../api.js";
import { card, controls, empty, link, muted } from "../dom.js";
import { counted, dateAndMinute, dateAndTime, signed } from "../format.js";
import { Loaded, TYPING_MS, useLoaded, WithList } from "../loading.js";
import { caption } from "../parts/caption.js";
import { crop } from "../parts/crop.js";
import { Evidence } from "../parts/evidence.js";
import { picturesExpiry, sayIfGone } from "../parts/expiry.js";
import { cameraField } from "../parts/filters.js";
import { Framer } from "../parts/framer.js";
import { bounds, chosenPeriod, periodFields } from "../parts/period.js";
import { cutOut, PhotoChooser } from "../parts/photo.js";
import { minutesUpTo } from "../parts/present.js";
import { h, useState } from "../preact.js";
import { useEvents, useRemembered } from "../view.js";

const SHOWN = 8;
const AROUND = [
  ["around-60", "An hour either side of it"],
  ["around-1440", "A day either side of it"],
];
const PROMPT = "Drop or paste a photo of a vehicle, seen from the same side as the cameras see it.";
const SCORES =
  "Results are ranked by likeness, which adds the overall look to the mean of two comparisons, one each way. Below is one of those comparisons, so its score differs.";

export function Search({ view }) {
  const [photo, changePhoto] = useRemembered("photo", null);
  const setPhoto = (chosen) => changePhoto(() => chosen);
  const reportId = view.get("report");
  const periods = reportId ? ["around-1440", AROUND] : ["1440", []];

  function take(chosen) {
    setPhoto(chosen);
    if (reportId) view.go({ report: "" });
  }
  const page = ([cameras, links]) => [
    controls(
      h(PhotoChooser, { onphoto: take }),
      cameraField(view, cameras, { anyLabel: "All" }),
      periodFields(view, ...periods),
    ),
    !reportId && photo && card(null, h(Framer, { key: photo.id, photo, onframed: setPhoto })),
    reportId || photo
      ? h(Results, { view, links, photo: reportId ? null : photo, period: chosenPeriod(view, ...periods) })
      : empty(PROMPT),
  ];
  return h(WithList, { load: () => Promise.all([getAll("/v1/cameras"), getAll("/v1/links")]), draw: page });
}

function Results({ view, links, photo, period }) {
  const reportId = view.get("report");
  const camera = view.get("camera");

  async function search() {
    const report = photo ? null : await get(about("reports", reportId)).catch(sayIfGone(view));
    const image = photo && (await cutOut(photo));
    const span = period.startsWith("around") ? around(report, period) : await bounds(view, period);
    const form = new FormData();
    const fields = { ...span, cameras: camera, limit: SHOWN, report: report?.id, image };
    for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
    const expired = new Error(`This vehicle's picture has expired. ${picturesExpiry(view)}`);
    const found = await send("POST", "/v1/search", form).catch((error) =>
      Promise.reject(error.status === 404 ? expired : error),
    );
    return { ...found, report, image, span, searchedMs: Date.now() };
  }
  // Each search goes into the audit log, so none is made that the user did not ask for.
  const choices = [reportId, photo?.id, photo?.box, camera, period, view.get("since"), view.get("until")];
  const loaded = useLoaded(search, choices, { events: [], delayMs: TYPING_MS, isRetried: false });
  const draw = (found) => h(Hits, { key: found.searchedMs, view, links, found, searchAgain: loaded.reload });
  return h(Loaded, { loaded, draw });
}

function around(report, period) {
  const minutes = Number(period.replace("around-", ""));
  return minutesUpTo(Date.parse(report.time) + minutes * 60_000, 2 * minutes);
}

function Hits({ view, links, found, searchAgain }) {
  const { searched, report, image, span } = found;
  const [hits, setHits] = useState(found.items);
  const [chosenId, changeChosen] = useRemembered(
    `hit among ${found.items.map((one) => one.report.id)}`,
    null,
  );
  useEvents(["reports.deleted"], ({ data }) => {
    const isDeleted = ({ id, camera }) => (data.report ? id === data.report : camera === data.camera);
    setHits((all) => all.filter((one) => !isDeleted(one.report)));
  });

  const when = [
    span.since && `from ${dateAndMinute(span.since)}`,
    span.until && `to ${dateAndMinute(span.until)}`,
  ];
  const scope = `Searched ${[counted(searched, "report"), ...when].filter(Boolean).join(" ")}. ${picturesExpiry(view)} A report without one is not found.`;
  const footer = h("p", { class: "remark" }, scope, button("Search again", true, searchAgain));
  if (!hits.length)
    return card(null, empty("There are no reports to search at these cameras and times."), footer);

  const hit = hits.find((one) => one.report.id === chosenId) ?? hits[0];
  const buttons = hits.map((one) =>
    h(
      "button",
      { key: one.report.id, "aria-pressed": one === hit, onClick: () => changeChosen(() => one.report.id) },
      crop(one.report.crop_url, { size: "medium" }),
      h("strong", {}, one.report.camera),
      `likeness ${signed(one.score)}`,
      h("small", {}, dateAndTime(one.report.time).slice(5)),
    ),
  );
  const sides = [
    report ? [report.crop_url, caption(report)] : [image, "The photo"],
    [hit.report.crop_url, caption(hit.report)],
  ];
  return [
    card("The most alike", h("div", { class: "choices hits" }, buttons), footer),
    card(
      `Result ${hits.indexOf(hit) + 1}, likeness ${signed(hit.score)}`,
      controls(
        link("journeys", { report: hit.report.id }, "Its journey"),
        link("watchlist", { report: hit.report.id }, "Watch this vehicle"),
        report && reviewLink(links, report, hit.report),
      ),
      muted(SCORES),
      h(Evidence, { found: hit.evidence, sides, title: "This comparison" }),
    ),
  ];
}

// Two reports can be a match only if a link leads from the earlier one's camera to the later one's.
function reviewLink(links, report, hit) {
  const canPrecede = (earlier, later) =>
    Date.parse(earlier.time) < Date.parse(later.time) &&
    !earlier.wrong_clock &&
    !later.wrong_clock &&
    links.some(({ from, to }) => from === earlier.camera && to === later.camera);
  if (canPrecede(hit, report)) {
    return link("match", { report: report.id, candidate: hit.id }, "Review as the earlier sighting");
  }
  return (
    canPrecede(report, hit) &&
    link("match", { report: hit.id, candidate: report.id }, "Review as the later sighting")
  );
}
