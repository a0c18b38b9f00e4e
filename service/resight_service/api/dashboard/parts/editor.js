// Drawing a camera's zone and lines on its snapshot.

import { button, useAction } from "../actions.js";
import { card, controls, muted } from "../dom.js";
import { h, useRef, useState } from "../preact.js";
import { useRemembered } from "../view.js";
import { useBlobUrl } from "./crop.js";
import { drawingOf, findProblem, MAX_LINES, toToml } from "./drawing.js";

const ZONE_HINT = "Click around the road. Drag a corner to move it.";
const LINE_HINT =
  "Click the line's two ends, across the traffic. To count turning movements, name a line on each arm.";

// The drawing is changed in place, and `edit` then has it drawn again.
export function Editor({ camera, blob, size }) {
  const name = `drawing of ${JSON.stringify([camera.id, camera.zone, camera.line, camera.lines, size])}`;
  const [drawing, changeDrawing] = useRemembered(name, drawingOf(camera));
  const edit = (change) =>
    changeDrawing((same) => {
      change();
      return same;
    });
  const help = `In the site file, under id = ${JSON.stringify(camera.id)}, put this in place of any picture_size, zone, line and lines. Do not add it beside them. Then run resight reload.`;
  const problem = findProblem(drawing);
  const side = h(
    "div",
    { class: "panel" },
    h(Tools, { drawing, edit }),
    muted(drawing.active === drawing.zone ? ZONE_HINT : LINE_HINT),
    problem && h("p", { class: "notice", role: "status" }, problem),
    h(Toml, { text: problem ? null : toToml(drawing, size) }),
    muted(help),
  );
  return card(null, h("div", { class: "editor" }, h(Canvas, { blob, size, drawing, edit }), side));
}

function Canvas({ blob, size, drawing, edit }) {
  const held = useRef(null); // the shape and the index of the point that is being dragged
  const { zone, lines, active } = drawing;

  function pointAt({ clientX, clientY, currentTarget }) {
    const area = currentTarget.getBoundingClientRect();
    const shares = [(clientX - area.left) / area.width, (clientY - area.top) / area.height];
    return shares.map((share, axis) => Math.round(Math.min(1, Math.max(0, share)) * size[axis]));
  }
  function onPointerDown(event) {
    if (event.button !== 0) return release();
    event.currentTarget.setPointerCapture(event.pointerId);
    // A line that is being drawn may begin or end on another shape's corner.
    const isPlacingLine = active !== zone && active.points.length < 2;
    if (held.current && (held.current.shape === active || !isPlacingLine)) return;
    edit(() => {
      if (active !== zone && !isPlacingLine) active.points = [];
      active.points.push(pointAt(event));
      held.current = { shape: active, index: active.points.length - 1 };
    });
  }
  function onPointerMove(event) {
    if (!held.current) return;
    const { shape, index } = held.current;
    edit(() => shape.points.splice(index, 1, pointAt(event)));
  }
  function release() {
    held.current = null;
  }
  const handles = (shape, kind) =>
    shape.points.map(([cx, cy], index) => {
      function hold() {
        held.current = { shape, index };
      }
      return h("circle", { class: kind, cx, cy, r: size[0] / 110, onPointerDown: hold });
    });

  const overlay = h(
    "svg",
    {
      viewBox: `0 0 ${size.join(" ")}`,
      onPointerDown,
      onPointerMove,
      onPointerUp: release,
      onPointerCancel: release,
    },
    h("polygon", { class: "zone", points: zone.points.join(" ") }),
    lines.map((line) => [
      h("polyline", { class: "line", points: line.points.join(" ") }),
      nameOf(line, size),
    ]),
    handles(zone, "zone"),
    lines.map((line) => handles(line, "line")),
  );
  const [width, height] = size;
  const picture = h("img", {
    src: useBlobUrl(blob),
    width,
    height,
    alt: "The camera's snapshot",
    draggable: false,
  });
  return h("div", { class: "canvas" }, picture, overlay);
}

function nameOf({ name, points }, [width]) {
  if (points.length < 2) return null;
  const [x, y] = [0, 1].map((axis) => (points[0][axis] + points[1][axis]) / 2);
  return h("text", { x, y, "font-size": width / 40 }, name);
}

function Tools({ drawing, edit }) {
  const { zone, lines } = drawing;
  const { run, isBusy } = useAction(); // as the next line's Remove moves under the pointer
  const activate = (shape) => edit(() => Object.assign(drawing, { active: shape }));
  const toolButton = (label, shape) =>
    button(label, true, () => activate(shape), { "aria-pressed": shape === drawing.active });

  function addLine() {
    lines.push({ name: "", points: [], wantsFocus: true });
    activate(lines.at(-1));
  }
  function lineRow(line) {
    function remove() {
      lines.splice(lines.indexOf(line), 1);
      activate(drawing.active === line ? zone : drawing.active);
    }
    function focusOnce(input) {
      if (!input || !line.wantsFocus) return;
      line.wantsFocus = false;
      input.focus({ preventScroll: true });
    }
    const name = h("input", {
      ref: focusOnce,
      defaultValue: line.name,
      placeholder: "Name",
      "aria-label": "Line name",
      maxlength: 100,
      onInput: ({ target }) => edit(() => Object.assign(line, { name: target.value.trim() })),
    });
    return h(
      "div",
      { key: line, class: "line-row" },
      toolButton("Draw line", line),
      name,
      button("Remove", !isBusy, () => run(remove)),
    );
  }
  return [
    controls(
      toolButton("Draw zone", zone),
      button("Clear zone", true, () => edit(() => zone.points.splice(0))),
      button("Add a line", lines.length < MAX_LINES, addLine),
    ),
    h("div", { class: "panel lines" }, lines.map(lineRow)),
  ];
}

function Toml({ text }) {
  const shown = useRef();
  const [last, setLast] = useState({}); // the text that was last copied, and how that went

  // Over plain HTTP there is no clipboard API, so the text is selected for the user to copy.
  async function copy() {
    getSelection().selectAllChildren(shown.current);
    const isCopied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    setLast({ text, label: isCopied ? "Copied" : "Now press Ctrl+C" });
  }
  return [
    text && h("pre", { ref: shown }, text),
    button(last.text === text ? last.label : "Copy TOML", Boolean(text), copy, { class: "primary" }),
  ];
}
