// Whether a link's or a route's travel times changed from one period to another.

import { get, getAll } from "../api.js";
import { card, controls, empty, notice, table, tile, tiles } from "../dom.js";
import { count, duration, percent, periodText, signed } from "../format.js";
import { Figures, WithList } from "../loading.js";
import { beforeAndAfter, beforeAndAfterFields, hasBothPeriods } from "../parts/before-after.js";
import { csvButton, filterFields, filters } from "../parts/filters.js";
import { bridgeNotice, chosenRoute, requireRoute, routeFields } from "../parts/route.js";
import { h } from "../preact.js";
import { REASONS } from "../wording.js";

const VERDICTS = {
  faster: "Faster",
  slower: "Slower",
  no_clear_change: "No clear change",
  unknown: "Unknown",
};

export const Comparison = ({ view }) =>
  h(WithList, { load: () => getAll("/v1/links"), draw: (links) => page(view, links) });

function page(view, links) {
  if (!links.length) return empty("The site has no links.");
  const route = chosenRoute(view, links);
  const parameters = () => ({
    ...filters(view),
    ...beforeAndAfter(view),
    camera: requireRoute(route, links),
  });

  async function load() {
    if (!hasBothPeriods(view))
      return empty("Give the first and last day of a period before the change, and of one after it.");
    const found = await get("/v1/routes/comparison", parameters());
    const bridged =
      route.length === 2 && links.find(({ from, to }) => from === route[0] && to === route[1]).route;
    if (found.unknown === "bridge" && bridged) return bridgeNotice(view, bridged);
    const rows = [periodRow("Before", found.before), periodRow("After", found.after)];
    return [
      bridged && bridgeNotice(view, bridged),
      tiles(
        tile("Result", VERDICTS[found.verdict], "by the median"),
        changeTile("Change in the median", found, ""),
        changeTile("Change in p95", found, "p95_"),
      ),
      card(null, found.summary),
      found.warnings.map((warning) => notice(warning)),
      card(null, table(["Period", "Dates", "Median", "p95", "Trips", "Stopped", "Coverage"], rows)),
    ];
  }
  return [
    beforeAndAfterFields(view),
    controls(
      routeFields(view, links, route),
      filterFields(view),
      csvButton("Download CSV", "/v1/routes/comparison", "before-and-after", parameters),
    ),
    // A bootstrap is costly, and its periods are past, so only a change of the choices loads it again.
    h(Figures, { load, everyMs: null }),
  ];
}

function changeTile(label, found, prefix) {
  const unknown = found[`${prefix}unknown`];
  if (unknown) return tile(label, "unknown", REASONS[unknown]);
  const seconds = (name) => `${signed(found[prefix + name])}\u00a0s`;
  return tile(label, seconds("change_s"), `95% interval: ${seconds("low_s")} to ${seconds("high_s")}`);
}

const periodRow = (name, one) => [
  name,
  periodText(one.start, one.end),
  one.unknown ? h("small", {}, REASONS[one.unknown]) : duration(one.median_s),
  duration(one.p95_s),
  count(one.count),
  count(one.stopped),
  percent(one.coverage),
];
