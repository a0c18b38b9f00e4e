// Taking a user's photo of a vehicle, and cutting the vehicle out of it.
// A photo is an `id`, its `file`, its `bitmap`, and a `box` of left, top, width and height as shares of its sides.

import { failure } from "../dom.js";
import { h, useState } from "../preact.js";
import { useListener } from "../view.js";

const MAX_SIDE = 640;

export const WHOLE = [0, 0, 1, 1];

let photosTaken = 0;

// A control that takes a photo which is chosen, dropped or pasted.
export function PhotoChooser({ onphoto }) {
  const [error, setError] = useState(null);

  async function take(file) {
    if (!file) return;
    const bitmap = await createImageBitmap(file).catch(() => null);
    setError(bitmap ? null : new Error(`${file.name} is not a picture that this browser can read.`));
    photosTaken++;
    if (bitmap) onphoto({ id: photosTaken, file, bitmap, box: WHOLE });
  }
  function onChange({ target }) {
    take(target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  }
  useListener(window, "dragover", (event) => event.preventDefault());
  useListener(window, "paste", (event) => take(event.clipboardData.files[0]));
  useListener(window, "drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer.files[0]);
  });
  const input = h("input", { type: "file", accept: "image/*", onChange });
  return [h("label", { class: "drop" }, "Drop a photo here, or choose one", input), error && failure(error)];
}

export const boxInPixels = (box, { width, height }) =>
  box.map((share, index) => share * (index % 2 ? height : width));

// The part of the photo that is inside its box.
export function cutOut({ bitmap, box }) {
  const [left, top, width, height] = boxInPixels(box, bitmap);
  const scale = Math.min(1, MAX_SIDE / Math.max(width, height));
  const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, left, top, width, height, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
