// One pair of reports: the two crops, the evidence, the rivals, and a person's say.

import { button, useAction } from "../actions.js";
import { address, card, controls, empty, failure, link } from "../dom.js";
import { Loaded } from "../loading.js";
import { caption } from "../parts/caption.js";
import { idOf, mayConfirm, mayReject, useCase, useCaseSeen, useChoice } from "../parts/case.js";
import { crop } from "../parts/crop.js";
import { choiceFace, LOST_CHOICE, Pair, pairSummary, remarks } from "../parts/pair.js";
import { confirming, rejecting, useVerdicts, withdrawing } from "../parts/verdicts.js";
import { h, useState } from "../preact.js";

export function Match({ view }) {
  const id = view.get("report");
  if (!id) return empty("Click a match in Live or in a journey to see it here.");
  return h(MatchOf, { key: JSON.stringify([id, view.get("candidate")]), view, id });
}

function MatchOf({ view, id }) {
  const loaded = useCase(id, view.get("candidate"));
  const { shown } = loaded;
  const verdicts = useVerdicts();
  const { run, isBusy, error } = useAction();
  const isSeen = useCaseSeen(shown);
  const { choice, isLost } = useChoice(shown, useState(null), view.get("candidate"));

  function draw(current) {
    const isReady = isSeen && !isBusy;
    const act = (work) => () => run(() => work().finally(loaded.reload));
    const save = (change) => act(() => verdicts.save(current, change(current, choice && idOf(choice))));
    const lastGiven = verdicts.given.findLast((one) => one.id === id);
    // The buttons come first and are always there, so that none moves under the pointer.
    const buttons = [
      button("Same vehicle", isReady && choice && mayConfirm(current, choice), save(confirming), {
        class: "primary",
      }),
      button("Not the same", isReady && choice && mayReject(current, choice), save(rejecting)),
      button(
        "Undo",
        isReady && lastGiven,
        act(() => verdicts.undo(lastGiven)),
      ),
      button("Withdraw review", isReady && current.report.decision.review, save(withdrawing)),
    ];
    const rivals = current.choices
      .filter((one) => one !== choice)
      .map((one) =>
        h(
          "a",
          { key: idOf(one), href: address("match", { report: id, candidate: idOf(one) }) },
          choiceFace(current, one),
        ),
      );
    return [
      controls(
        view.mayOperate && buttons,
        link("journeys", { report: id }, "Journey"),
        view.mayOperate && link("search", { report: id }, "Find similar"),
        view.mayOperate && link("watchlist", { report: id }, "Watch this vehicle"),
      ),
      error && failure(error),
      card(
        choice && pairSummary(current, choice),
        remarks(view, current, choice),
        choice ? h(Pair, { shown: current, choice }) : alone(current, isLost),
      ),
      rivals.length > 0 && card("Other candidates", h("div", { class: "choices candidates" }, rivals)),
    ];
  }
  return h(Loaded, { loaded, draw, isOfThePresent: true });
}

function alone({ report, pictures }, isLost) {
  const isPending = report.decision.status === "pending";
  const none = isPending ? "It has not been decided yet." : "No earlier vehicle is a candidate for it.";
  return [
    h("figure", {}, crop(pictures.get(report.id), { size: "medium" }), h("figcaption", {}, caption(report))),
    empty(isLost ? LOST_CHOICE : none),
  ];
}
