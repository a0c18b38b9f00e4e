// The card of a typical day, for a camera's volumes or a link's travel times.

import { get } from "../api.js";
import { card } from "../dom.js";
import { count, duration } from "../format.js";
import { DAY_MS } from "../zone.js";
import { legend, SECONDS, VEHICLES } from "./axes.js";
import { typicalDayChart } from "./chart.js";

// `selected` are the period and the filters, and `summary` has the period's start and end.
// The profile is of the whole site, so it can be refused as too large where one camera's figures are not.
async function typicalDay(selected, summary, draw) {
  if (Date.parse(summary.end) - Date.parse(summary.start) <= DAY_MS) return null;
  return get("/v1/profile", selected).then(draw, (error) => card("A typical day", error.message));
}

export const typicalVolumes = (selected, summary, camera) =>
  typicalDay(selected, summary, ({ cameras, interval_s }) => {
    const { slots } = cameras.find((one) => one.camera === camera);
    const known = slots.filter((slot) => slot.mean_count !== null);
    if (!known.some((slot) => slot.days > 1)) return null;
    const marks = known.map(({ time, days, mean_count, min_count, max_count }) => ({
      time,
      value: mean_count,
      low: min_count,
      high: max_count,
      text: `Mean ${count(mean_count)}, from ${count(min_count)} to ${count(max_count)}\nDays: ${days}`,
    }));
    return card(
      `A typical day: vehicles in each ${interval_s / 60} minutes`,
      typicalDayChart(marks, interval_s, VEHICLES),
      legend(Object.entries({ median: "mean", p85: "quietest to busiest day" })),
    );
  });

export const typicalTravelTimes = (selected, summary, [from, to]) =>
  typicalDay(selected, summary, ({ links, interval_s }) => {
    const slots = links.find(({ cameras }) => cameras[0] === from && cameras[1] === to)?.slots ?? [];
    const known = slots.filter((slot) => slot.median_s !== null);
    if (!known.some((slot) => slot.days > 1)) return null;
    const marks = known.map(({ time, days, median_s, p85_s }) => ({
      time,
      value: median_s,
      low: median_s,
      high: p85_s ?? median_s,
      text: `Median ${duration(median_s)}, p85 ${duration(p85_s)}\nDays: ${days}`,
    }));
    const entries = Object.entries({ median: "median", p85: "to p85" });
    return card("A typical day", typicalDayChart(marks, interval_s, SECONDS), legend(entries));
  });
