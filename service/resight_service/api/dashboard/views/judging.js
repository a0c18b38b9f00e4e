// Judging an accuracy sample in the review view. Nothing here tells what the matcher decided.

import { Action, useAction, useSeen } from "../actions.js";
import { about, get, getAll, getPicture, nullIfGone, send } from "../api.js";
import { badge, card, controls, empty, failure, link, loading } from "../dom.js";
import { duration } from "../format.js";
import { commandButton, sayTooSoon, useKeys } from "../keys.js";
import { Loaded, useLoaded } from "../loading.js";
import { crop } from "../parts/crop.js";
import { linkName } from "../parts/roads.js";
import { h, useState } from "../preact.js";

const REFRESH_MS = 60_000;
const JUDGED_MEANWHILE = "Not saved, because someone else has judged this vehicle, or finished the sample.";

export function Judging({ view, id }) {
  const path = about("validations", id);
  async function load() {
    const sample = await nullIfGone(get(path));
    if (!sample) throw new Error("This sample is not kept. It was deleted, or it has expired.");
    return { sample, items: sample.finished ? [] : await getAll(`${path}/items`) };
  }
  const loaded = useLoaded(load, [], { everyMs: REFRESH_MS });
  const draw = ({ sample, items }) =>
    sample.finished
      ? empty(["This sample is finished.", link("accuracy", {}, "See its figures.")])
      : h(Items, { view, path, sample, listed: items, reload: loaded.reload });
  return h(Loaded, { loaded, draw });
}

function Items({ view, path, sample, listed, reload }) {
  const [saved, setSaved] = useState({}); // by number, the items as this page's verdicts left them
  const items = listed.map((item) =>
    saved[item.number]?.revision > item.revision ? saved[item.number] : item,
  );
  const [place, setPlace] = useState(() => firstPlace(view, items));
  const item = items[place];
  const [chosenByItem, setChosen] = useState({});
  const { run, isBusy, error, setError } = useAction();

  const cropCount = item?.crops.length; // it falls to none if one of the item's reports is deleted
  const loaded = useLoaded(() => item && withPictures(item), [place, cropCount]);
  const shown = item && !loaded.isOutdated && !loaded.error ? loaded.value : null;
  const isReady = useSeen(shown && `${item.number} ${item.revision}`) && !isBusy;
  const isArriving = isBusy || (Boolean(item) && loaded.isOutdated);
  const chosenNumber = chosenByItem[item?.number] ?? item?.candidate;
  const chosen = shown?.candidates.find((one) => one.number === chosenNumber && one.pictures.length);

  function open(wanted) {
    const next = Math.max(0, Math.min(wanted, items.length));
    setPlace(next);
    view.update({ item: String(items[next]?.number ?? "") });
  }
  function choose(number) {
    if (shown && !isBusy) setChosen({ ...chosenByItem, [item.number]: number });
  }
  const judge = (verdict) => () =>
    run(async () => {
      const isOthers = item.revision > 0 && saved[item.number]?.revision !== item.revision;
      if (isOthers && !confirm("This vehicle has a verdict already. Replace it?")) return;
      const body = { verdict, candidate: verdict === "same" ? chosen.number : null, revision: item.revision };
      try {
        const judged = await saveVerdict(path, item, body);
        setSaved({ ...saved, [item.number]: judged });
      } catch (failed) {
        await reload();
        throw failed;
      }
      open(place + 1);
    }, 0);
  async function finish() {
    const left = items.length - (await get(path)).judged;
    const warning = `Not judged, and so left out: ${left}. A finished sample cannot be changed. Finish?`;
    if (left && !confirm(warning)) return;
    await send("POST", `${path}/finish`);
    location.hash = "accuracy";
  }

  const canSee = isReady && shown.pictures.length > 0;
  const canSeeAll = canSee && shown.candidates.every((one) => one.pictures.length);
  const onrefused = () => !isReady && (shown || isArriving) && sayTooSoon(setError);
  const commands = [
    { key: "Y", label: "Same vehicle", isEnabled: canSee && Boolean(chosen), run: judge("same"), onrefused },
    { key: "N", label: "None of these", isEnabled: canSeeAll, run: judge("none"), onrefused },
    { key: "S", label: "Not sure", isEnabled: isReady, run: judge("unsure"), onrefused },
    { key: "←", label: "Back", isEnabled: !isBusy && place > 0, run: () => open(place - 1) },
    { key: "→", label: "Skip", isEnabled: !isBusy && Boolean(item), run: () => open(place + 1) },
  ];
  useKeys(commands, choose, isArriving);

  const progress = `${items.filter((one) => one.verdict).length} of ${items.length} judged`;
  const draw = () => (shown ? question({ sample, item, shown, chosen, choose }) : loading());
  return [
    controls(
      commands.map(commandButton),
      h("span", { class: "verdict", role: "status" }, progress),
      h(Action, { label: "Finish", work: finish }),
    ),
    error && failure(error),
    item ? h(Loaded, { loaded, draw }) : empty("That was the last. Finish to see the figures."),
  ];
}

// Gives the item with its verdict.
async function saveVerdict(path, { number, revision }, body) {
  try {
    return await send("PUT", `${path}/items/${number}`, body);
  } catch (failed) {
    if (!failed.mayPass && failed.status !== 409) throw new Error(`Not saved. ${failed.message}`);
    // Only the answer may have been lost, at this try or at the one before.
    const now = (await getAll(`${path}/items`).catch(() => [])).find((one) => one.number === number);
    if (now?.revision > revision && now.verdict === body.verdict && now.candidate === body.candidate)
      return now;
    throw new Error(failed.mayPass ? `The verdict may not be saved. ${failed.message}` : JUDGED_MEANWHILE);
  }
}

function firstPlace(view, items) {
  const bookmarked = items.findIndex((item) => String(item.number) === view.get("item"));
  const firstOpen = items.findIndex((item) => !item.verdict);
  return [bookmarked, firstOpen, items.length].find((index) => index >= 0);
}

async function withPictures(item) {
  const [pictures, ...others] = await Promise.all(
    [item, ...item.candidates].map(({ crops }) => loadPictures(crops)),
  );
  const candidates = item.candidates.map((candidate, index) => ({ ...candidate, pictures: others[index] }));
  return { pictures, candidates };
}

// A picture that has expired is left out. Any other failure stops the judging, as it may pass.
async function loadPictures(urls) {
  return (await Promise.all(urls.map((url) => nullIfGone(getPicture(url))))).filter(Boolean);
}

const views = ([best, ...others]) => [
  crop(best, { size: "large" }),
  others.length > 0 && controls(others.map((picture) => crop(picture))),
];

function question({ sample, item, shown, chosen, choose }) {
  const choices = shown.candidates.map(({ number, pictures, travel_time_s }) =>
    h(
      "button",
      { "aria-pressed": number === chosen?.number, onClick: () => choose(number) },
      crop(pictures[0], { size: "medium" }),
      h("span", {}, h("kbd", {}, number), ` ${duration(travel_time_s)} before`),
    ),
  );
  const verdicts = { same: `candidate ${item.candidate}`, none: "none of these", unsure: "not sure" };
  const title = [
    `${linkName(sample)}, vehicle ${item.number}: which of these is the same vehicle? `,
    item.verdict && badge("learning", `judged: ${verdicts[item.verdict]}`),
  ];
  const hint = h("span", { class: "crop large muted" }, "Choose a candidate");
  const none = item.crops.length
    ? `No vehicle passed ${sample.from} in time.`
    : "Its pictures are no longer kept.";
  return card(
    title,
    h(
      "div",
      { class: "judging" },
      h("figure", {}, h("figcaption", {}, `At ${sample.to}`), views(shown.pictures)),
      h("figure", {}, h("figcaption", {}, `At ${sample.from}`), chosen ? views(chosen.pictures) : hint),
      choices.length ? h("div", { class: "choices" }, choices) : empty(none),
    ),
  );
}
