// The charts: travel times and volumes over a period, and either over a typical day.

import { className, count, dateAndTime, duration, percent } from "../format.js";
import { h } from "../preact.js";
import { REASONS } from "../wording.js";
import { axes, blocksBetween, legend, pageWidth, SECONDS, steps, VEHICLES } from "./axes.js";
import { classCount, unwatched } from "./tables.js";

const TRIPS_HEIGHT = 32;
const CLASS_COLOURS = 6; // the rarest classes share the last

const span = ({ start, end }) => [Date.parse(start), Date.parse(end)];

const extent = (intervals) => ({
  start: Date.parse(intervals[0].start),
  end: Date.parse(intervals.at(-1).end),
});

// The median, bands up to p85 and p95, and how many trips each interval had.
export function travelTimeChart(intervals, { width = pageWidth(), height = 300, counts = true } = {}) {
  const highest = Math.max(1, ...intervals.map((one) => one.p95_s ?? 0));
  const footer = counts ? TRIPS_HEIGHT + 12 : 0;
  const plot = axes({ width, height, ...extent(intervals), highest, unit: SECONDS, footer });
  const { y } = plot;
  const floor = plot.bottom + footer;
  const mostTrips = Math.max(1, ...intervals.map((one) => one.count));
  const columns = intervals.map((one) => {
    const block = blocksBetween(plot, ...span(one));
    return h(
      "g",
      {},
      h("title", {}, describeTravelTimes(one)),
      block(one.unknown && one.surveyed ? "unknown" : "column", plot.top, plot.bottom),
      !one.unknown && [block("p95", y(one.p95_s), y(one.p85_s)), block("p85", y(one.p85_s), y(one.median_s))],
      counts && block("trips", floor - (TRIPS_HEIGHT * one.count) / mostTrips, floor),
    );
  });
  const medians = intervals.filter((one) => !one.unknown).map((one) => [...span(one), one.median_s]);
  const tripsLabel = counts && h("text", { class: "end", x: plot.left - 8, y: floor - 8 }, "trips");
  return plot.draw("Travel times", tripsLabel, columns, steps(plot, medians));
}

export const travelTimeLegend = () =>
  legend(Object.entries({ median: "median", p85: "to p85", p95: "to p95", unknown: "unknown" }));

function describeTravelTimes(one) {
  const figures = one.unknown
    ? `Unknown: ${REASONS[one.unknown]}`
    : `Median ${duration(one.median_s)}, p85 ${duration(one.p85_s)}`;
  return `${dateAndTime(one.start)}\n${figures}\n${one.count} trips, coverage ${percent(one.coverage)}`;
}

// A bar for each interval, stacked by class. An interval that the camera did not fully watch is shaded.
export function volumeChart(intervals, classes) {
  const highest = Math.max(1, ...intervals.map((one) => one.count ?? 0));
  const plot = axes({ width: pageWidth(), height: 260, ...extent(intervals), highest, unit: VEHICLES });
  const colour = (index) => `class-${Math.min(index + 1, CLASS_COLOURS)}`;
  const columns = intervals.map((one) => {
    const block = blocksBetween(plot, ...span(one));
    const parts = classes.length ? classes.map((name) => classCount(one, name)) : [one.count ?? 0];
    let below = 0;
    const stack = parts.map((number, index) => {
      below += number;
      return number > 0 && block(colour(index), plot.y(below), plot.y(below - number));
    });
    const text =
      one.count === null ? unwatched(one) : `${count(one.count)} vehicles, coverage ${percent(one.coverage)}`;
    const shade = block(one.coverage < one.surveyed ? "unknown" : "column", plot.top, plot.bottom);
    return h("g", {}, h("title", {}, `${dateAndTime(one.start)}\n${text}`), shade, stack);
  });
  const entries = classes.map((name, index) => [colour(index), className(name)]);
  return [plot.draw("Volumes", columns), legend([...entries, ["unknown", "not fully watched"]])];
}

// Each slot has its `time` of day, a `value` for the line, the `low` and `high` of a band, and a `text`.
export function typicalDayChart(slots, intervalS, unit) {
  const timed = slots.map((slot) => {
    const start = Date.parse(`1970-01-01T${slot.time}Z`);
    return { ...slot, start, end: start + 1000 * intervalS };
  });
  const plot = axes({
    width: pageWidth(),
    height: 220,
    start: timed[0].start,
    end: timed.at(-1).end,
    highest: Math.max(1, ...slots.map((slot) => slot.high)),
    unit,
    isTimeOfDay: true,
  });
  const columns = timed.map(({ time, start, end, low, high, text }) => {
    const block = blocksBetween(plot, start, end);
    const title = h("title", {}, `${time.slice(0, 5)}\n${text}`);
    return h("g", {}, title, block("column", plot.top, plot.bottom), block("p85", plot.y(high), plot.y(low)));
  });
  const levels = timed.map(({ start, end, value }) => [start, end, value]);
  return plot.draw("A typical day", columns, steps(plot, levels));
}
