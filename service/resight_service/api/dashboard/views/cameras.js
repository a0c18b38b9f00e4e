// A camera's snapshot, on which to draw its zone and line for the site file.

import { getAll, request } from "../api.js";
import { badge, card, empty, field, h, select, show, svg } from "../dom.js";
import { pictureOf } from "../parts/crop.js";

const HINTS = {
  zone: "Click around the road. Drag a corner to move it.",
  line: "Click the line's two ends, across the traffic.",
};

export default async function cameras(view) {
  const all = await getAll("/v1/cameras");
  const camera =
    all.find(({ id }) => id === view.get("camera")) ?? all.find(({ kind }) => kind !== "gateway") ?? all[0];
  const chooser = field(
    "Camera",
    select(
      all.map(({ id }) => [id, id]),
      camera.id,
      (id) => view.set({ camera: id }),
    ),
  );
  const health = h(
    "span",
    { class: "verdict" },
    badge(camera.state),
    [camera.kind, camera.error].filter(Boolean).join(": "),
  );
  async function load() {
    if (camera.kind === "gateway")
      return empty("A gateway finds this camera's vehicles itself, so it has no zone or line here.");
    const response = await request(camera.snapshot_url).catch((error) =>
      error.status === 404 ? null : Promise.reject(error),
    );
    return response
      ? editor(camera, await response.blob())
      : empty("No picture has come from this camera in the last day.");
  }
  return [
    h("div", { class: "controls" }, chooser, health),
    camera.warnings.map((warning) => h("p", { class: "muted" }, warning)),
    view.panel(load),
  ];
}

async function editor(camera, blob) {
  const picture = pictureOf(blob, "The camera's snapshot");
  await picture.decode();
  const [width, height] = [picture.naturalWidth, picture.naturalHeight];
  const shapes = { zone: camera.zone ?? [], line: camera.line ?? [] };
  const [overlay, toml, hint] = [
    svg("svg", { viewBox: `0 0 ${width} ${height}` }),
    h("pre"),
    h("p", { class: "muted" }),
  ];
  let [tool, held] = ["zone", null];

  function chooseTool(name) {
    tool = name;
    draw();
  }
  const tools = ["zone", "line"].map((name) =>
    h("button", { onclick: () => chooseTool(name) }, `Draw ${name}`),
  );
  function draw() {
    const handles = (name) =>
      shapes[name].map(([cx, cy], index) =>
        svg("circle", { class: name, cx, cy, r: width / 110, onpointerdown: () => (held = [name, index]) }),
      );
    show(
      overlay,
      svg("polygon", { class: "zone", points: shapes.zone.join(" ") }),
      svg("polyline", { class: "line", points: shapes.line.join(" ") }),
      handles("zone"),
      handles("line"),
    );
    const listed = (name) => `${name} = [${shapes[name].map((point) => `[${point.join(", ")}]`).join(", ")}]`;
    const lines = [
      `picture_size = [${width}, ${height}]`,
      shapes.zone.length > 2 && listed("zone"),
      shapes.line.length === 2 && listed("line"),
    ];
    toml.textContent = lines.filter(Boolean).join("\n");
    hint.textContent = HINTS[tool];
    for (const [index, button] of tools.entries()) {
      button.ariaPressed = String(tool === ["zone", "line"][index]);
    }
    copy.textContent = "Copy TOML";
  }
  function at(event) {
    const area = overlay.getBoundingClientRect();
    const shares = [(event.clientX - area.left) / area.width, (event.clientY - area.top) / area.height];
    return shares.map((share, axis) => Math.round(Math.min(1, Math.max(0, share)) * [width, height][axis]));
  }
  overlay.onpointerdown = (event) => {
    overlay.setPointerCapture(event.pointerId);
    if (held) return;
    if (tool === "line" && shapes.line.length === 2) shapes.line = [];
    held = [tool, shapes[tool].push(at(event)) - 1];
    draw();
  };
  overlay.onpointermove = (event) => {
    if (!held) return;
    const [name, index] = held;
    shapes[name][index] = at(event);
    draw();
  };
  overlay.onpointerup = overlay.onpointercancel = () => (held = null);

  // Over plain HTTP there is no clipboard API, so the text is selected for the user to copy.
  async function copyToml() {
    getSelection().selectAllChildren(toml);
    const copied = await navigator.clipboard?.writeText(toml.textContent).then(
      () => true,
      () => false,
    );
    copy.textContent = copied ? "Copied" : "Now press Ctrl+C";
  }
  function clearShape() {
    shapes[tool] = [];
    draw();
  }
  const copy = h("button", { class: "primary", onclick: copyToml });
  const clear = h("button", { onclick: clearShape }, "Clear");
  draw();
  const help = h(
    "p",
    { class: "muted" },
    `Paste it under id = ${JSON.stringify(camera.id)} in the site file, and start the service again.`,
  );
  const side = h(
    "div",
    { class: "panel" },
    h("div", { class: "controls" }, tools, clear),
    hint,
    toml,
    copy,
    help,
  );
  return card(null, h("div", { class: "editor" }, h("div", { class: "canvas" }, picture, overlay), side));
}
