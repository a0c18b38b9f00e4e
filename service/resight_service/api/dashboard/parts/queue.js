// The queue of reports to review, and the user's place in it. New reports join at its end, so the place holds.

import { getUpTo } from "../api.js";
import { useLoaded } from "../loading.js";
import { useEvents, useRemembered } from "../view.js";
import { isSettled } from "./verdicts.js";

const BATCH = 200;
const REFRESH_MS = 15_000;

// A report with a rejected candidate is still in doubt, whatever the matcher makes of the rest.
const isWaiting = (report, status) =>
  !isSettled(report) &&
  (report.decision.status === status || (status === "ambiguous" && report.decision.review === "narrowed"));

export function useQueue(status) {
  // `done` has those of the `ids` that are known to need no verdict. Only they are ever passed over.
  const initial = { ids: [], place: 0, done: new Set() };
  const [{ ids, place, done }, change] = useRemembered(`queue of ${status}`, initial);
  const mark = (id, isDone) => (isDone ? done.add(id) : done.delete(id));

  async function load() {
    const lists = await Promise.all([
      getUpTo("/v1/reports", { status, reviewed: false }, BATCH),
      status === "ambiguous" ? getUpTo("/v1/reviews", { review: "narrowed" }, BATCH) : { items: [] },
    ]);
    const found = new Set(lists.flatMap(({ items }) => items.map((report) => report.id)));
    const hasMore = lists.some((list) => list.hasMore);
    for (const id of ids) if (found.has(id) || !hasMore) mark(id, !found.has(id));
    change((queue) => ({ ...queue, ids: [...new Set([...queue.ids, ...found])] }));
    return { hasMore };
  }
  const loaded = useLoaded(load, [status], { everyMs: REFRESH_MS });
  useEvents(["decision"], ({ data }) => ids.includes(data.id) && mark(data.id, !isWaiting(data, status)));

  const goTo = (wanted) =>
    change((queue) => ({ ...queue, place: Math.max(0, Math.min(wanted, queue.ids.length)) }));

  function advance() {
    mark(ids[place], true);
    change((queue) => {
      const next = queue.ids.findIndex((id, index) => index > queue.place && !done.has(id));
      return { ...queue, place: next < 0 ? queue.ids.length : next };
    });
  }
  const waitingIds = ids.filter((id) => !done.has(id));
  return { ids, place, id: ids[place], waitingIds, loaded, goTo, advance };
}
