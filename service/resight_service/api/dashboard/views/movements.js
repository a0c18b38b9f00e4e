// One junction's turning movements: as a diagram, by class, and by interval.

import { get, getAll } from "../api.js";
import { card, controls, empty, link, muted, table } from "../dom.js";
import { className, count, percent } from "../format.js";
import { Figures, WithList } from "../loading.js";
import {
  cameraField,
  csvButton,
  intervalField,
  intervalS,
  nothingSelected,
  periodNote,
  selection,
  selectionFields,
} from "../parts/filters.js";
import { junction } from "../parts/junction.js";
import { classCells, classesIn, countCell, coverageText, intervalTable, unwatched } from "../parts/tables.js";
import { h } from "../preact.js";

const DIAGRAM = "Each arrow begins at its count. Beside an arrowhead is all that left by that arm.";

export const Movements = ({ view }) =>
  h(WithList, { load: () => getAll("/v1/cameras"), draw: (cameras) => page(view, cameras) });

function page(view, allCameras) {
  const cameras = allCameras.filter(({ lines }) => Object.keys(lines).length);
  if (!cameras.length) {
    return empty([
      "No camera has named lines.",
      link("cameras", {}, "Draw one across each arm of a junction."),
    ]);
  }
  const camera = () => view.get("camera") || cameras[0].id;
  const parameters = async () => ({
    ...(await selection(view)),
    camera: camera(),
    interval_s: intervalS(view),
  });

  async function load() {
    const shown = cameras.find(({ id }) => id === camera());
    if (!shown) return empty(`There is no camera “${camera()}” with named lines.`);
    const [{ summary, intervals }] = (await get("/v1/movements", await parameters())).items;
    if (!intervals.length) return nothingSelected(view);
    if (summary.count === null)
      return [periodNote(view, summary), empty(`This period was ${unwatched(summary)}.`)];
    const all = summary.movements.filter((one) => one.count > 0);
    if (!all.length) return [periodNote(view, summary), nothingSelected(view)];
    const cells = (interval) => [
      countCell(interval),
      ...all.map((movement) => countIn(interval, movement)),
      coverageText(interval),
    ];
    const diagram = card("Vehicles", junction(shown.lines, all), muted(DIAGRAM));
    return [
      periodNote(view, summary),
      h("div", { class: "columns" }, diagram, totals(summary, all)),
      intervalTable(
        "Intervals",
        ["From", "Vehicles", ...all.map(movementName), "Coverage"],
        intervals,
        cells,
      ),
    ];
  }
  return [
    controls(selectionFields(view)),
    controls(
      cameraField(view, cameras),
      intervalField(view),
      csvButton("Download CSV", "/v1/movements", "movements", parameters),
    ),
    h(Figures, { load }),
  ];
}

function movementName({ entry_line, exit_line, u_turn }) {
  if (exit_line === null) return `${entry_line} only`;
  return u_turn ? `${entry_line} U-turn` : `${entry_line} → ${exit_line}`;
}

function countIn(interval, { entry_line, exit_line }) {
  if (interval.count === null) return "–";
  const found = interval.movements.find(
    (one) => one.entry_line === entry_line && one.exit_line === exit_line,
  );
  return count(found?.count ?? 0);
}

function totals(summary, all) {
  const classes = classesIn(all.map((one) => one.by_class));
  const rows = all.map((one) => [movementName(one), count(one.count), ...classCells(one, classes)]);
  const oneLineOnly = all.filter((one) => one.exit_line === null).reduce((sum, one) => sum + one.count, 0);
  const notes = [
    `Camera coverage: ${percent(summary.coverage)}.`,
    oneLineOnly > 0 && ` Seen at one line only, and so not in the diagram: ${count(oneLineOnly)}.`,
  ];
  return card("By class", table(["Movement", "Vehicles", ...classes.map(className)], rows), muted(notes));
}
