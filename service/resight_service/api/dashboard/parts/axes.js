// The axes that the charts share: time along the bottom, and a value up the side.

import { count, duration } from "../format.js";
import { h } from "../preact.js";
import { DAY_MS, instantsOf, offsetMs } from "../zone.js";

const MINUTE_MS = 60_000;
const TIME_STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080, 43200].map(
  (minutes) => minutes * MINUTE_MS,
);

export const SECONDS = {
  steps: [0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 21600],
  label: (seconds) => (seconds ? duration(seconds).replace(".0", "") : "0"),
};
export const VEHICLES = {
  steps: [1, 10, 100, 1000, 10_000, 100_000].flatMap((power) => [power, 2 * power, 5 * power]),
  label: count,
};

export const pageWidth = () => innerWidth - 70;

// `start` and `end` are instants in ms, or with `isTimeOfDay` ms since midnight. `footer` is room below the plot.
export function axes({ width, height, start, end, highest, unit, footer = 0, isTimeOfDay = false }) {
  const left = 62;
  const right = width - 8;
  const top = 10;
  const bottom = height - 24 - footer;
  const step = unit.steps.find((one) => highest / one <= (bottom - top) / 36) ?? highest;
  const ceiling = Math.max(1, Math.ceil(highest / step)) * step;
  const x = (ms) => left + ((ms - start) / (end - start)) * (right - left);
  const y = (value) => bottom - (value / ceiling) * (bottom - top);

  const grid = [];
  for (let value = 0; value <= ceiling; value += step) {
    grid.push(h("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }));
    grid.push(h("text", { class: "end", x: left - 8, y: y(value) + 4 }, unit.label(value)));
  }
  for (const [ms, label] of timeTicks(start, end, width / 90, isTimeOfDay)) {
    if (ms >= start && x(ms) < right - 16) grid.push(h("text", { x: x(ms), y: height - 6 }, label));
  }
  const attributes = { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img" };
  const draw = (name, ...marks) => h("svg", { ...attributes, "aria-label": name }, grid, marks);
  return { x, y, left, top, bottom, draw };
}

// Round times by the zone's clocks. Each is turned back into instants, as the clocks may change on the way.
function timeTicks(start, end, most, isTimeOfDay) {
  const stepMs = TIME_STEPS_MS.find((step) => (end - start) / step <= most) ?? end - start;
  const offsets = isTimeOfDay ? [0] : [offsetMs(start), offsetMs(end)];
  const firstMs = Math.ceil((start + Math.min(...offsets)) / stepMs) * stepMs;
  const ticks = [];
  for (let clockMs = firstMs; clockMs <= end + Math.max(...offsets); clockMs += stepMs) {
    const local = new Date(clockMs).toISOString().slice(0, 19);
    const isDate = !isTimeOfDay && clockMs % DAY_MS === 0;
    const label = isDate ? local.slice(5, 10) : local.slice(11, 16);
    const [first, second] = isTimeOfDay ? [clockMs] : instantsOf(local);
    if (first !== undefined) ticks.push([first, label]);
    if (second !== undefined && second - first >= stepMs) ticks.push([second, `${label} again`]);
  }
  return ticks;
}

// A function that draws a rectangle between two times, from one height on the screen down to another.
export const blocksBetween = (plot, start, end) => (name, upper, lower) =>
  h("rect", {
    class: name,
    x: plot.x(start),
    width: plot.x(end) - plot.x(start),
    y: upper,
    height: lower - upper,
  });

// A stepped line through [start, end, value]. It breaks wherever there is a gap.
export function steps(plot, levels) {
  const moves = levels.map(([start, end, value], index) => {
    const command = levels[index - 1]?.[1] === start ? "L" : "M";
    return `${command}${plot.x(start)},${plot.y(value)} H${plot.x(end)}`;
  });
  return h("path", { class: "median", d: moves.join("") });
}

// Each entry is a mark's CSS class and what it stands for.
export const legend = (entries) =>
  h(
    "p",
    { class: "legend" },
    entries.map(([name, label]) => h("span", {}, h("i", { class: name }), label)),
  );
