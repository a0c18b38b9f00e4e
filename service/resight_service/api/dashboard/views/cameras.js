// A camera's health, and its snapshot on which to draw its zone and lines for the site file.

import { getPicture, nullIfGone } from "../api.js";
import { badge, controls, empty, field, notice, select } from "../dom.js";
import { ago } from "../format.js";
import { alsoOn, Loaded, useLoaded } from "../loading.js";
import { Editor } from "../parts/editor.js";
import { picturesExpiry } from "../parts/expiry.js";
import { loadPresent } from "../parts/present.js";
import { isDown, withSilence } from "../parts/roads.js";
import { h } from "../preact.js";

const HEALTH_MS = 5000;
const SNAPSHOT_MS = 10_000;

// Where a camera's reports come from.
export function sourceOf(camera, { inputs }) {
  const input = inputs.find(({ cameras }) => cameras.includes(camera.id));
  return input ? `input ${input.name}` : camera.kind;
}

export function Cameras({ view }) {
  const loaded = useLoaded(loadPresent, [], { everyMs: HEALTH_MS, events: alsoOn("camera") });
  return h(Loaded, { loaded, draw: (present) => page(view, present, Boolean(loaded.error)) });
}

function page(view, { cameras, nowMs }, hasFailed) {
  const wanted = view.get("camera") || (cameras.find(({ kind }) => kind !== "gateway") ?? cameras[0]).id;
  const options = cameras.map(({ id, warnings }) => [id, warnings.length ? `${id} (warning)` : id]);
  const chooser = field(
    "Camera",
    select(options, wanted, (id) => view.go({ camera: id })),
  );
  const listed = cameras.find(({ id }) => id === wanted);
  if (!listed) return [controls(chooser), empty(`The site has no camera “${wanted}”.`)];

  const camera = withSilence(listed, nowMs);
  const facts = [
    [sourceOf(camera, view.status), camera.error].filter(Boolean).join(": "),
    camera.last_report_time ? `last report ${ago(camera.last_report_time, nowMs)}` : "no report yet",
  ];
  // The drawing stays while the service is away, but the camera's state is then not known.
  const isKnown = !hasFailed && !view.events.checkError;
  const health = isKnown ? [badge(camera.state), facts.join(" · ")] : badge("unknown");
  return [
    controls(chooser, h("span", { class: "verdict health" }, health)),
    camera.warnings.map((warning) => notice(warning)),
    camera.kind === "gateway"
      ? empty("This camera's vehicles are found before they reach resight, so it has no zone or line here.")
      : h(Snapshot, { key: camera.id, view, camera }),
  ];
}

function Snapshot({ view, camera }) {
  async function load() {
    const blob = await nullIfGone(getPicture(camera.snapshot_url));
    if (!blob) return null;
    const { width, height } = await createImageBitmap(blob);
    return { blob, size: [width, height] };
  }
  const loaded = useLoaded(load, [], { everyMs: SNAPSHOT_MS });
  const draw = (snapshot) =>
    snapshot
      ? [
          isDown(camera) && notice("This is the last picture from before the camera went down."),
          h(Editor, { camera, ...snapshot }),
        ]
      : empty(`There is no picture from this camera. ${picturesExpiry(view)}`);
  return h(Loaded, { loaded, draw });
}
