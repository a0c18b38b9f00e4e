// Pictures from the API. They need the key, so they are fetched rather than linked.

import { request } from "../api.js";
import { h } from "../dom.js";

export function pictureOf(blob, alt) {
  const url = URL.createObjectURL(blob);
  return h("img", { src: url, alt, draggable: "false", onload: () => URL.revokeObjectURL(url) });
}

// `source` is an API path or a Blob. What is `over` it is laid on the picture's own area.
export function crop(source, { alt = "The vehicle", over = null, size = "small" } = {}) {
  const frame = h("span", { class: `crop ${size}` });
  Promise.resolve(source instanceof Blob ? source : request(source).then((response) => response.blob())).then(
    (blob) => {
      const picture = pictureOf(blob, alt);
      const area = h("span", {}, picture, over);
      picture.addEventListener("load", () => {
        area.style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
        frame.append(area);
      });
    },
    (error) => frame.append(h("small", {}, error.status === 404 ? "expired" : "not loaded")),
  );
  return frame;
}
