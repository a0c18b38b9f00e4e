// What the statistics tables share: columns of classes, and rows of intervals.

import { card, muted, table } from "../dom.js";
import { count, percent } from "../format.js";
import { h } from "../preact.js";
import { localTime, offsetMs, offsetText } from "../zone.js";

const MAX_ROWS = 300;

// The classes in these counts by class, the commonest first. There are none if no vehicle has a class.
export function classesIn(countsByClass) {
  const totals = new Map();
  for (const [name, number] of countsByClass.flatMap(Object.entries)) {
    totals.set(name, (totals.get(name) ?? 0) + number);
  }
  const known = [...totals.keys()].filter((name) => name !== "unknown");
  known.sort((a, b) => totals.get(b) - totals.get(a));
  return known.length && totals.has("unknown") ? [...known, "unknown"] : known;
}

// A class is any word that a gateway sends, "constructor" too.
export const classCount = ({ by_class }, name) => (Object.hasOwn(by_class, name) ? by_class[name] : 0);

export const classCells = (counted, classes) =>
  classes.map((name) => (counted.count === null ? "–" : count(classCount(counted, name))));

// Why a camera has no count.
export const unwatched = ({ surveyed }) => (surveyed === 0 ? "not surveyed" : "not watched");

export const countCell = (one) => (one.count === null ? h("small", {}, unwatched(one)) : count(one.count));

export const coverageText = ({ coverage, surveyed }) => (surveyed === 0 ? "–" : percent(coverage));

// A card with a row for each interval, the newest first. `cells` gives the columns after the first.
export function intervalTable(title, columns, intervals, cells) {
  const shown = intervals.slice(-MAX_ROWS).reverse();
  const clocksChange = new Set(shown.map(({ start }) => offsetMs(start))).size > 1;
  // The period may cut its last interval short, whose counts would then look low.
  const lengthMs = ({ start, end }) => Date.parse(end) - Date.parse(start);
  const isCut = (one) => one === shown[0] && shown.length > 1 && lengthMs(one) < lengthMs(shown[1]);
  const rows = shown.map((one) => [
    [
      localTime(one.start).slice(0, 16).replace("T", " "),
      isCut(one) && `–${localTime(one.end).slice(11)}`,
      clocksChange && h("small", {}, ` ${offsetText(one.start)}`),
    ],
    ...cells(one),
  ]);
  const rest = `These are the last ${MAX_ROWS} of ${count(intervals.length)} intervals. The CSV has them all.`;
  return card(
    title,
    table(
      columns,
      rows,
      shown.map(({ start }) => start),
    ),
    intervals.length > MAX_ROWS && muted(rest),
  );
}
