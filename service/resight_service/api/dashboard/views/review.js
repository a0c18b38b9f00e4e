// A queue of decisions for a person to rule on, driven by keys.

import { Action, button, useAction } from "../actions.js";
import { download } from "../api.js";
import { card, controls, empty, failure, link, loading, notice, select } from "../dom.js";
import { count } from "../format.js";
import { commandButton, sayTooSoon, useKeys } from "../keys.js";
import { Loaded } from "../loading.js";
import { idOf, mayConfirm, mayReject, mayRejectAll, useCase, useCaseSeen, useChoice } from "../parts/case.js";
import { choiceFace, LOST_CHOICE, Pair, pairSummary, remarks } from "../parts/pair.js";
import { useQueue } from "../parts/queue.js";
import { confirming, isSettled, rejecting, rejectingAll, useVerdicts } from "../parts/verdicts.js";
import { h } from "../preact.js";
import { useRemembered } from "../view.js";
import { Judging } from "./judging.js";

const QUEUES = [
  ["ambiguous", "Doubtful reports"],
  ["matched", "Matches"],
];
const NO_SUCH_CANDIDATE = new Error("No candidate has that number.");

export function Review({ view }) {
  const sample = view.get("sample");
  if (sample) return h(Judging, { key: sample, view, id: sample });
  const status = view.get("queue") === "matched" ? "matched" : "ambiguous";
  return h(Desk, { key: status, view, status });
}

function Desk({ view, status }) {
  const queue = useQueue(status);
  const loaded = useCase(queue.id);
  const { shown } = loaded;
  const verdicts = useVerdicts();
  const { run, isBusy, error, setError } = useAction();
  const isReady = useCaseSeen(shown) && !isBusy;
  const { choice, isLost, choose, forget } = useChoice(shown, useRemembered(`choice of ${status}`, null));
  const isArriving = isBusy || (Boolean(queue.id) && loaded.isOutdated);

  function chooseByNumber(number) {
    const wanted = shown?.choices[number - 1];
    if (wanted) {
      choose(wanted);
      setError((last) => (last === NO_SUCH_CANDIDATE ? null : last));
    } else if (shown) {
      // The pause after a failure keeps a quick Y from confirming the candidate that the user meant to leave.
      run(() => Promise.reject(NO_SUCH_CANDIDATE));
    }
  }

  // `then` runs once the verdict is saved. There is no pause after it, as the next case has its own.
  const rule = (change, then) => () =>
    run(async () => {
      try {
        if (await verdicts.save(shown, change(shown, choice && idOf(choice)))) await then();
      } catch (failed) {
        await loaded.reload();
        throw failed;
      }
    }, 0);
  async function stay() {
    await loaded.reload();
    forget();
  }
  const lastGiven = verdicts.given.findLast((one) => queue.ids.includes(one.id));
  const undo = () =>
    run(() =>
      verdicts.undo(lastGiven).finally(() => {
        queue.goTo(queue.ids.indexOf(lastGiven.id));
        return stay();
      }),
    );
  const step = (by) => () => {
    setError(null);
    queue.goTo(queue.place + by);
  };
  const verdict = (key, label, isAllowed, command) => ({
    key,
    label,
    isEnabled: isReady && isAllowed(),
    run: command,
    onrefused: () => !isReady && (shown || isArriving) && sayTooSoon(setError),
    class: key === "Y" ? "primary" : undefined,
  });
  const commands = [
    verdict("Y", "Same vehicle", () => choice && mayConfirm(shown, choice), rule(confirming, queue.advance)),
    verdict("X", "Not this one", () => choice && mayReject(shown, choice), rule(rejecting, stay)),
    verdict("N", "None of these", () => mayRejectAll(shown), rule(rejectingAll, queue.advance)),
    { key: "←", label: "Back", isEnabled: !isBusy && queue.place > 0, run: step(-1) },
    { key: "→", label: "Skip", isEnabled: !isBusy && Boolean(queue.id), run: step(1) },
    { key: "U", label: "Undo", isEnabled: !isBusy && Boolean(lastGiven), run: undo },
  ];
  useKeys(commands, chooseByNumber, isArriving);

  function draw() {
    if (!shown) return loading();
    const buttons = shown.choices.map((one, index) =>
      h(
        "button",
        { key: idOf(one), "aria-pressed": one === choice, onClick: () => choose(one) },
        h("kbd", {}, index + 1),
        choiceFace(shown, one),
      ),
    );
    const position = `${queue.place + 1} of ${count(queue.ids.length)}${queue.loaded.value?.hasMore ? " or more" : ""}`;
    return [
      isSettled(shown.report) &&
        !verdicts.isOwn(shown) &&
        notice(`Someone has ${shown.report.decision.review} this report already.`),
      card(
        [position, choice && pairSummary(shown, choice)],
        h("div", { class: "choices candidates" }, buttons),
        remarks(view, shown, choice),
        choice
          ? h(Pair, { shown, choice })
          : empty([
              isLost ? LOST_CHOICE : "No candidate is left for it.",
              link("search", { report: queue.id }, "Find similar"),
            ]),
      ),
    ];
  }
  return h(
    "div",
    { class: "panel desk" },
    controls(
      commands.map(commandButton),
      select(QUEUES, status, (chosen) => view.go({ queue: chosen }), { "aria-label": "Queue" }),
    ),
    error && failure(error),
    h(
      Loaded,
      queue.id
        ? { loaded, draw, isOfThePresent: true }
        : { loaded: queue.loaded, draw: () => endOf(queue), isOfThePresent: true },
    ),
    controls(
      lastGiven && link("match", { report: lastGiven.id }, "See your last verdict"),
      h(Action, {
        label: "Download training set",
        work: () => download("/v1/training-set", {}, "training-set.zip"),
      }),
    ),
  );
}

function endOf({ ids, waitingIds, goTo }) {
  if (!ids.length) return empty("Nothing is waiting for review.");
  if (!waitingIds.length) return empty("That was the last. More appear here as they come.");
  const goBack = () => goTo(ids.indexOf(waitingIds[0]));
  return empty([
    `That was the last. Skipped, and still waiting: ${count(waitingIds.length)}.`,
    button("Go to the first", true, goBack),
  ]);
}
