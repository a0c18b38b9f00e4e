// A photo on which a drag marks the vehicle, with a zoom for a vehicle that is small.

import { button } from "../actions.js";
import { controls, failure, muted } from "../dom.js";
import { h, useState } from "../preact.js";
import { useBlobUrl } from "./crop.js";
import { boxInPixels, WHOLE } from "./photo.js";

const MIN_SIDE = 12; // of a box, in the photo's pixels, which is the least that the service takes
const MIN_DRAG = 3; // in the screen's pixels; less is a click
const MIN_ZOOMED_SIDE = 64; // of the part that is shown, in the photo's pixels
const HINT =
  "If the photo shows more than the vehicle, drag a box around it, with a little road on each side. For a small vehicle, drag a rough box, zoom in, and drag again.";

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

const boxBetween = ([x1, y1], [x2, y2]) => [
  Math.min(x1, x2),
  Math.min(y1, y2),
  Math.abs(x2 - x1),
  Math.abs(y2 - y1),
];

// `onframed` is given the photo with its new box.
export function Framer({ photo, onframed }) {
  const { bitmap } = photo;
  const url = useBlobUrl(photo.file);
  // The part that is shown: its corner, and its size along both sides, as shares of the photo.
  const [part, setPart] = useState({ left: 0, top: 0, size: 1 });
  const [drag, setDrag] = useState(null);
  const [error, setError] = useState(null);

  function pointOf({ clientX, clientY, currentTarget }) {
    const frame = currentTarget.getBoundingClientRect();
    return [
      part.left + part.size * clamp((clientX - frame.left) / frame.width, 0, 1),
      part.top + part.size * clamp((clientY - frame.top) / frame.height, 0, 1),
    ];
  }
  function onPointerDown(event) {
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    setDrag({ from: pointOf(event), to: pointOf(event), x: event.clientX, y: event.clientY });
  }
  function onPointerUp(event) {
    setDrag(null);
    if (!drag || Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < MIN_DRAG) return;
    const box = boxBetween(drag.from, pointOf(event));
    const [, , width, height] = boxInPixels(box, bitmap).map(Math.floor);
    if (Math.min(width, height) >= MIN_SIDE) return frame(box);
    setError(
      new Error(`That box is ${width}×${height} pixels, and each side needs ${MIN_SIDE}. It was not used.`),
    );
  }
  function frame(box) {
    setError(null);
    onframed({ ...photo, box });
  }
  // The zoom is about the middle of the box.
  function zoomTo(size) {
    const [left, top, width, height] = photo.box;
    const corner = (middle) => clamp(middle - size / 2, 0, 1 - size);
    setPart({ left: corner(left + width / 2), top: corner(top + height / 2), size });
  }

  const place = ([left, top, width, height]) => ({
    left: `${(100 * (left - part.left)) / part.size}%`,
    top: `${(100 * (top - part.top)) / part.size}%`,
    width: `${(100 * width) / part.size}%`,
    height: `${(100 * height) / part.size}%`,
  });
  // The frame has the photo's own shape, so a share of the one is the same share of the other.
  const picture = h(
    "div",
    {
      class: "framer",
      style: { "--aspect": bitmap.width / bitmap.height },
      onPointerDown,
      onPointerMove: (event) => drag && setDrag({ ...drag, to: pointOf(event) }),
      onPointerUp,
      onPointerCancel: () => setDrag(null),
    },
    h("img", { src: url, alt: "The photo", draggable: false, style: place(WHOLE) }),
    h("span", { class: "patch", style: place(drag ? boxBetween(drag.from, drag.to) : photo.box) }),
  );
  const canZoomIn = (part.size / 2) * Math.max(bitmap.width, bitmap.height) >= MIN_ZOOMED_SIDE;
  const tools = h(
    "div",
    { class: "panel" },
    controls(
      button("Zoom in", canZoomIn, () => zoomTo(part.size / 2)),
      button("Zoom out", part.size < 1, () => zoomTo(part.size * 2)),
      button("Clear the box", photo.box !== WHOLE, () => frame(WHOLE)),
    ),
    muted(HINT),
    error && failure(error),
  );
  return h("div", { class: "framing" }, picture, tools);
}
