// Pictures from the API. They need the key, so they are fetched rather than linked.

import { getPicture } from "../api.js";
import { useLoaded } from "../loading.js";
import { h, useLayoutEffect, useMemo, useState } from "../preact.js";

// An address for a Blob, which lasts for as long as it is shown.
export function useBlobUrl(blob) {
  const url = useMemo(() => blob && URL.createObjectURL(blob), [blob]);
  useLayoutEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  return url;
}

// `source` is an API path, a Blob, or null if it has expired. What is `over` it is laid on the picture's area.
export function crop(source, options = {}) {
  if (typeof source !== "string") return h(Frame, { blob: source, note: "expired", ...options });
  // A signature changes with the time, and the picture does not.
  const path = source.replace(/&?(expires|signature)=[^&]*/g, "");
  return h(FetchedCrop, { key: path, path, ...options });
}

function FetchedCrop({ path, ...options }) {
  const { value, error } = useLoaded(() => getPicture(path));
  const note = error && (error.status === 404 ? "expired" : "not loaded");
  return h(Frame, { blob: value, note, ...options });
}

function Frame({ blob, note, alt = "The vehicle", over = null, size = "small" }) {
  const url = useBlobUrl(blob);
  const [aspect, setAspect] = useState(1);
  const onLoad = ({ target }) => setAspect(target.naturalWidth / target.naturalHeight);
  return h(
    "span",
    { class: `crop ${size}` },
    url
      ? h(
          "span",
          { style: { "--aspect": aspect } },
          h("img", { src: url, alt, draggable: false, onLoad }),
          over,
        )
      : note && h("small", {}, note),
  );
}
