// Giving verdicts on a case, and undoing them. A case is the API's report under review, with its choices.

import { about, get, send } from "../api.js";
import { useRemembered } from "../view.js";

const CHANGED = "Not saved, because this report changed while you were looking. This is how it stands now.";
const NOT_YOURS = "Not undone, because the report no longer has your verdict.";

export const isSettled = ({ decision }) => ["confirmed", "rejected"].includes(decision.review);

const areSame = (one, other) =>
  one.confirmed === other.confirmed &&
  one.rejected_all === other.rejected_all &&
  one.rejected.length === other.rejected.length &&
  one.rejected.every((id) => other.rejected.includes(id));

// What a case's verdicts become. Each function gives what `useVerdicts().save` takes.
export const confirming = ({ verdicts }, id) => ({
  confirmed: id,
  rejected: verdicts.rejected.filter((other) => other !== id),
  rejected_all: false,
});
export const rejecting = ({ verdicts }, id) => ({
  ...verdicts,
  confirmed: verdicts.confirmed === id ? null : verdicts.confirmed,
  rejected: [...verdicts.rejected, id],
});
export const rejectingAll = ({ verdicts }) => ({ ...verdicts, confirmed: null, rejected_all: true });
export const withdrawing = () => ({ confirmed: null, rejected: [], rejected_all: false });

// `given` lists what the user has saved since signing in, each with the report's `id`, `before` and `after`.
export function useVerdicts() {
  const [given, changeGiven] = useRemembered("verdicts", []);

  const isOwn = ({ report, verdicts }) =>
    given.some((one) => one.id === report.id && areSame(one.after, verdicts));

  // It names the revision that is on the screen, so the service refuses it if anything has changed since.
  // The result says whether it was saved.
  async function save(shown, after) {
    const { id, decision } = shown.report;
    const before = shown.verdicts;
    const isOverruling =
      isSettled(shown.report) || before.rejected.some((one) => !after.rejected.includes(one));
    if (isOverruling && !isOwn(shown) && !confirm("This report has a verdict already. Replace it?"))
      return false;
    const remember = () => changeGiven((list) => [...list, { id, before, after }]);
    try {
      await send("PATCH", about("reviews", id), { verdicts: after, revision: decision.revision });
    } catch (error) {
      if (error.status === 409) throw new Error(CHANGED);
      if (error.status === 404)
        throw new Error("Not saved, because one of the two reports is no longer kept.");
      if (!error.mayPass) throw new Error(`Not saved. ${error.message}`);
      // Only the answer may have been lost. In any case, Undo must not pass over it to the verdict before.
      const now = await get(about("reviews", id)).catch(() => null);
      if (!now || !areSame(now.verdicts, after)) {
        remember();
        throw new Error(`The verdict may not be saved. ${error.message}`);
      }
    }
    remember();
    return true;
  }

  async function undo(entry) {
    const forget = () => changeGiven((list) => list.filter((one) => one !== entry));
    try {
      const now = await get(about("reviews", entry.id));
      if (!areSame(now.verdicts, entry.after)) throw new Error(NOT_YOURS);
      const body = { verdicts: entry.before, revision: now.report.decision.revision };
      await send("PATCH", about("reviews", entry.id), body);
    } catch (error) {
      if (!error.mayPass) forget(); // or it would stand in the way of the verdicts before it
      if (error.status === 404) throw new Error("Not undone, because one of its reports is no longer kept.");
      if (error.status === 409) throw new Error("Not undone, because it conflicts with a later verdict.");
      throw error;
    }
    forget();
  }
  return { given, isOwn, save, undo };
}
