// Travel times over a period: the median, bands up to p85 and p95, and how many trips each interval had.

import { h, svg } from "../dom.js";
import { dateAndTime, duration, percent, REASONS, shortClock, zoneOffsetMs } from "../format.js";

const TIME_STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080, 43200].map(
  (minutes) => minutes * 60_000,
);
const VALUE_STEPS_S = [0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 21600];

export function chart(intervals, { width, height, counts = true }) {
  const [left, right, top, floor] = [62, width - 8, 10, height - 24];
  const bottom = floor - (counts ? 44 : 0);
  const [start, end] = [Date.parse(intervals[0].start), Date.parse(intervals.at(-1).end)];
  const highest = Math.max(1, ...intervals.map((one) => one.p95_s ?? 0));
  const stepS = VALUE_STEPS_S.find((step) => highest / step <= (bottom - top) / 36) ?? highest;
  const ceiling = Math.ceil(highest / stepS) * stepS;
  const x = (ms) => left + ((ms - start) / (end - start)) * (right - left);
  const y = (seconds) => bottom - (seconds / ceiling) * (bottom - top);
  const mostTrips = Math.max(1, ...intervals.map((one) => one.count));

  const grid = [];
  for (let seconds = 0; seconds <= ceiling; seconds += stepS) {
    grid.push(svg("line", { class: "grid", x1: left, x2: right, y1: y(seconds), y2: y(seconds) }));
    grid.push(
      svg(
        "text",
        { class: "end", x: left - 8, y: y(seconds) + 4 },
        seconds ? duration(seconds).replace(".0", "") : "0",
      ),
    );
  }
  const stepMs = TIME_STEPS_MS.find((step) => (end - start) / step <= width / 90) ?? end - start;
  const offset = zoneOffsetMs(start);
  for (let ms = Math.ceil((start + offset) / stepMs) * stepMs - offset; x(ms) < right - 16; ms += stepMs) {
    grid.push(
      svg(
        "text",
        { x: x(ms), y: height - 6 },
        stepMs < 86_400_000 ? shortClock(ms) : dateAndTime(ms).slice(5, 10),
      ),
    );
  }
  if (counts) grid.push(svg("text", { class: "end", x: left - 8, y: floor - 8 }, "trips"));

  let median = "";
  const columns = intervals.map((one, index) => {
    const [from, to] = [x(Date.parse(one.start)), x(Date.parse(one.end))];
    const block = (name, upper, lower) =>
      svg("rect", { class: name, x: from, width: to - from, y: upper, height: lower - upper });
    if (!one.unknown)
      median += `${intervals[index - 1]?.unknown === null ? "L" : "M"}${from},${y(one.median_s)} H${to}`;
    return svg(
      "g",
      {},
      svg("title", {}, describe(one)),
      block(one.unknown ? "unknown" : "column", top, bottom),
      !one.unknown && [block("p95", y(one.p95_s), y(one.p85_s)), block("p85", y(one.p85_s), y(one.median_s))],
      counts && block("trips", floor - (32 * one.count) / mostTrips, floor),
    );
  });
  const attributes = {
    class: "chart",
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": "Travel times",
  };
  return svg("svg", attributes, grid, columns, svg("path", { class: "median", d: median }));
}

export const legend = () =>
  h(
    "p",
    { class: "legend" },
    Object.entries({ median: "median", p85: "to p85", p95: "to p95", unknown: "unknown" }).map(
      ([name, label]) => h("span", {}, h("i", { class: name }), label),
    ),
  );

function describe(one) {
  const figures = one.unknown
    ? `Unknown: ${REASONS[one.unknown]}`
    : `Median ${duration(one.median_s)}, p85 ${duration(one.p85_s)}`;
  return `${dateAndTime(one.start)}\n${figures}\n${one.count} trips, coverage ${percent(one.coverage)}`;
}
