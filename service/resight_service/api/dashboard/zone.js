// The chosen time zone, and converting between instants and what its clocks show.
// An instant is in ms or in RFC 3339. A local time is text such as "2026-01-05T08:00:00".

export const DAY_MS = 86_400_000;

const formats = new Map(); // by zone, as making one is slow

export let chosenZone = "UTC";

export function chooseZone(zone) {
  chosenZone = zone;
}

export function isZone(name) {
  try {
    return Boolean(name && formatOf(name));
  } catch {
    return false;
  }
}

function formatOf(timeZone) {
  if (!formats.has(timeZone)) {
    // Swedish writes dates and times in the order of ISO 8601.
    formats.set(
      timeZone,
      new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }),
    );
  }
  return formats.get(timeZone);
}

export const localTime = (instant, zone = chosenZone) =>
  formatOf(zone).format(new Date(instant)).replace(" ", "T");

export function offsetMs(instant, zone = chosenZone) {
  const wholeSecondsMs = Math.floor(new Date(instant) / 1000) * 1000;
  return Date.parse(`${localTime(instant, zone)}Z`) - wholeSecondsMs;
}

export function offsetText(instant) {
  const offset = offsetMs(instant);
  return `UTC${offset < 0 ? "−" : "+"}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}`;
}

// The instants in ms at which the clocks show this: none if they skip it, and two if they repeat it.
export function instantsOf(local, zone = chosenZone) {
  const asUtcMs = Date.parse(`${local}Z`);
  const nearbyOffsets = new Set([offsetMs(asUtcMs - DAY_MS, zone), offsetMs(asUtcMs + DAY_MS, zone)]);
  return [...nearbyOffsets]
    .map((offset) => asUtcMs - offset)
    .filter((instantMs) => instantMs + offsetMs(instantMs, zone) === asUtcMs);
}

// The first of those. A time that the clocks skip is taken as if they had not yet changed.
export function instantOf(local, zone = chosenZone) {
  const asUtcMs = Date.parse(`${local}Z`);
  return instantsOf(local, zone)[0] ?? asUtcMs - offsetMs(asUtcMs - DAY_MS, zone);
}

// As `localTime`, but a day always begins at midnight, even if the clocks skip that.
export function boundTime(instant, zone = chosenZone) {
  const local = localTime(instant, zone);
  const midnight = `${local.slice(0, 10)}T00:00:00`;
  return instantOf(midnight, zone) === new Date(instant).getTime() ? midnight : local;
}

export const isRepeated = (instant) => instantsOf(localTime(instant)).length > 1;
