// Loading a case: a report, the earlier reports to choose from, and which verdicts may be given on them.

import { useSeen } from "../actions.js";
import { about, get, getPicture, nullIfGone } from "../api.js";
import { useLoaded } from "../loading.js";
import { useLayoutEffect, useRef } from "../preact.js";
import { useEvents, useView } from "../view.js";
import { sayIfGone } from "./expiry.js";

const REFRESH_MS = 10_000;

// Gives what `useLoaded` does, and `shown`: this very report's case with its pictures, or else null.
export function useCase(id, candidate) {
  const view = useView();
  const pictures = useRef(new Map()); // those of the last load, by report
  useEvents(["reports.deleted", "stream.gap"], () => pictures.current.clear());

  async function load() {
    if (!id) return null;
    // The earlier report may be gone while the later one is kept.
    const withCandidate = candidate && (await nullIfGone(get(about("reviews", id), { candidate })));
    const found = withCandidate || (await get(about("reviews", id)).catch(sayIfGone(view)));
    const ids = [id, ...found.choices.map((choice) => choice.report.id)];
    const loadPicture = async (one) => [
      one,
      pictures.current.get(one) ?? (await nullIfGone(getPicture(about("crops", one)))),
    ];
    const loadedPictures = new Map(await Promise.all(ids.map(loadPicture)));
    pictures.current = new Map(loadedPictures);
    return { ...found, pictures: loadedPictures };
  }
  const loaded = useLoaded(load, [id, candidate], { everyMs: REFRESH_MS });
  const isShown = !loaded.isOutdated && !loaded.error && !view.events.checkError;
  const shown = isShown ? loaded.value : null;
  useEvents(["decision"], ({ data }) => {
    const isRival = shown?.choices.some((choice) => choice.report.id === data.decision.matched_report);
    if (data.id === id || isRival) loaded.reload();
  });
  return { ...loaded, shown };
}

// Whether the case has stood on the screen as it is now for long enough to be ruled on.
export const useCaseSeen = (shown) =>
  useSeen(shown && JSON.stringify([shown.report.id, shown.verdicts, shown.choices.map(idOf)]));

export const idOf = (choice) => choice.report.id;

// The chosen candidate, which is never replaced behind the user's back: if it goes, it `isLost`.
// The caller's state holds the ids of a `report` and of its `candidate`, for as long as the choice should last.
export function useChoice(shown, [chosen, changeChosen], firstId) {
  const setChosen = (ids) => changeChosen(() => ids);
  const choose = (choice) => choice && setChosen({ report: shown.report.id, candidate: idOf(choice) });
  const wantedId = shown && chosen?.report === shown.report.id ? chosen.candidate : firstId;
  let choice = null;
  if (shown) choice = wantedId ? shown.choices.find((one) => idOf(one) === wantedId) : firstChoice(shown);
  useLayoutEffect(() => {
    if (!wantedId) choose(choice);
  });
  return { choice, isLost: Boolean(shown && wantedId && !choice), choose, forget: () => setChosen(null) };
}

// The choice that a case opens on: the matched one, or else the likeliest that is not rejected.
function firstChoice(shown) {
  const matched = shown.choices.find((choice) => idOf(choice) === shown.report.decision.matched_report);
  return matched ?? shown.choices.find((choice) => !isRejected(shown, choice)) ?? shown.choices[0];
}

export const isRejected = ({ verdicts }, choice) =>
  verdicts.rejected_all || verdicts.rejected.includes(idOf(choice));

export const isTaken = (choice) => choice.matched_to?.decision.review === "confirmed";

const hasPictures = (shown, choice) =>
  Boolean(shown.pictures.get(shown.report.id) && shown.pictures.get(idOf(choice)));

export const mayConfirm = (shown, choice) =>
  hasPictures(shown, choice) && shown.verdicts.confirmed !== idOf(choice) && !isTaken(choice);

export const mayReject = (shown, choice) => hasPictures(shown, choice) && !isRejected(shown, choice);

export const mayRejectAll = (shown) =>
  !shown.verdicts.rejected_all && shown.choices.every((choice) => hasPictures(shown, choice));
