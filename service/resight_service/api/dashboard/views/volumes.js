// How many vehicles each camera counted: by class, by interval, in its peak hours and over a typical day.

import { get, getAll } from "../api.js";
import { card, controls, muted, table } from "../dom.js";
import { className, count, dateAndMinute, shortClock } from "../format.js";
import { Figures, WithList } from "../loading.js";
import { volumeChart } from "../parts/chart.js";
import {
  cameraField,
  csvButton,
  intervalField,
  intervalS,
  nothingSelected,
  periodNote,
  selection,
  selectionFields,
} from "../parts/filters.js";
import { classCells, classesIn, countCell, coverageText, intervalTable } from "../parts/tables.js";
import { typicalVolumes } from "../parts/typical-day.js";
import { h } from "../preact.js";

const FACTOR = "The peak hour factor is the hour's count, over four times that of its busiest 15 minutes.";

export const Volumes = ({ view }) =>
  h(WithList, { load: () => getAll("/v1/cameras"), draw: (cameras) => page(view, cameras) });

function page(view, cameras) {
  const camera = () => view.get("camera") || (cameras.length === 1 ? cameras[0].id : "");
  const selected = async () => ({ ...(await selection(view)), camera: camera() });
  const byInterval = async () => ({ ...(await selected()), interval_s: intervalS(view) });

  async function load() {
    const { interval_s, camera, ...period } = await byInterval();
    const [{ items }, peaks] = await Promise.all([
      get("/v1/volumes", { ...period, camera, interval_s }),
      get("/v1/peak-hours", { ...period, camera }),
    ]);
    if (!items[0].intervals.length) return nothingSelected(view);
    const classes = classesIn(items.map(({ summary }) => summary.by_class));
    return [
      periodNote(view, items[0].summary),
      totals(view, items, classes, peaks.items),
      Boolean(camera) &&
        details(items[0], classes, peaks.items[0], await typicalVolumes(period, items[0].summary, camera)),
    ];
  }
  return [
    controls(selectionFields(view)),
    controls(
      cameraField(view, cameras, { anyLabel: cameras.length > 1 && "All" }),
      intervalField(view),
      csvButton("Download CSV", "/v1/volumes", "volumes", byInterval),
      csvButton("Peak hours CSV", "/v1/peak-hours", "peak-hours", selected),
      csvButton("Typical day CSV", "/v1/profile", "typical-day", () => selection(view)),
    ),
    h(Figures, { load, hasCharts: true }),
  ];
}

function totals(view, items, classes, peaks) {
  const rows = items.map(({ camera, summary }) => [
    h("a", { href: view.address({ camera }) }, camera),
    countCell(summary),
    ...classCells(summary, classes),
    coverageText(summary),
    ...peakCells(peaks.find((one) => one.camera === camera).peak, dateAndMinute),
  ]);
  const columns = [
    "Camera",
    "Vehicles",
    ...classes.map(className),
    "Coverage",
    "Peak hour",
    "In it",
    "Factor",
  ];
  return card("Totals", table(columns, rows), muted(FACTOR));
}

function peakCells(peak, formatStart = shortClock) {
  if (!peak) return [h("small", {}, "no full hour"), "–", "–"];
  return [
    `${formatStart(peak.start)}–${shortClock(peak.end)}`,
    count(peak.count),
    peak.factor?.toFixed(2) ?? "–",
  ];
}

function details({ summary, intervals }, classes, { days }, typicalDay) {
  const directions = Object.keys(summary.by_direction);
  const columns = [
    "From",
    "Vehicles",
    ...classes.map(className),
    ...directions.map((way) => `Moving ${way}`),
    "Coverage",
  ];
  const cells = (one) => [
    countCell(one),
    ...classCells(one, classes),
    ...directions.map((way) => (one.count === null ? "–" : count(one.by_direction[way] ?? 0))),
    coverageText(one),
  ];
  const peakRows = days
    .filter(({ am, pm }) => am || pm)
    .map(({ date, am, pm }) => [date, ...peakCells(am), ...peakCells(pm)]);
  const peakColumns = ["Day", "Morning", "Vehicles", "Factor", "Afternoon", "Vehicles", "Factor"];
  return [
    card("Vehicles in each interval", volumeChart(intervals, classes)),
    typicalDay,
    peakRows.length > 0 && card("Peak hours", table(peakColumns, peakRows)),
    intervalTable("Intervals", columns, intervals, cells),
  ];
}
