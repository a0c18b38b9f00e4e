// Downloading the study of a period, as a document or as a workbook.

import { card, controls, field, muted, TextBox } from "../dom.js";
import { beforeAndAfter, beforeAndAfterFields } from "../parts/before-after.js";
import { downloadButton, intervalField, selection, selectionFields } from "../parts/filters.js";
import { h } from "../preact.js";

const CONTENTS =
  "A study has the site, the method, coverage, volumes by class, turning movements, travel times, origins and destinations, accuracy and caveats. The document is one file that prints well and needs no network. The workbook has the same figures.";

export function Study({ view }) {
  const isCompared = Boolean(view.get("compare"));
  const title = h(TextBox, {
    value: view.get("title"),
    size: 40,
    onenter: (typed) => view.update({ title: typed }),
  });
  const compare = h("input", {
    type: "checkbox",
    checked: isCompared,
    onChange: ({ target }) => view.update({ compare: target.checked ? "yes" : "" }),
  });

  async function parameters(format) {
    const compared = isCompared ? beforeAndAfter(view) : {};
    const selected = await selection(view, "all");
    return { ...selected, ...compared, interval_s: view.get("interval"), title: view.get("title"), format };
  }
  const button = (label, format) =>
    downloadButton(label, "/v1/study", `study.${format}`, () => parameters(format));
  return [
    controls(selectionFields(view, "all")),
    controls(field("Title", title), intervalField(view)),
    h("label", { class: "check" }, compare, "Add a before-and-after section"),
    isCompared && beforeAndAfterFields(view),
    card(
      null,
      controls(
        button("Download the document (HTML)", "html"),
        button("Download the workbook (Excel)", "xlsx"),
      ),
      muted(CONTENTS),
    ),
  ];
}
