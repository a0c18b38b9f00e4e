// Numbers and times as people read them. Times are in the zone that the user chose.

import { isRepeated, localTime, offsetText } from "./zone.js";

// When the clocks go back, an hour comes twice. A time in it says which of the two it is.
const withOffsetIfRepeated = (time, from, to) =>
  localTime(time).slice(from, to).replace("T", " ") + (isRepeated(time) ? ` ${offsetText(time)}` : "");

export const clock = (time) => withOffsetIfRepeated(time, 11, 19);
export const shortClock = (time) => withOffsetIfRepeated(time, 11, 16);
export const dateAndTime = (time) => withOffsetIfRepeated(time, 0, 19);
export const dateAndMinute = (time) => withOffsetIfRepeated(time, 0, 16);

export function periodText(start, end) {
  const isOneDay = localTime(start).slice(0, 10) === localTime(end).slice(0, 10);
  return `${dateAndMinute(start)} to ${isOneDay ? shortClock(end) : dateAndMinute(end)}`;
}

export function duration(seconds) {
  if (seconds == null) return "–";
  const whole = Math.round(seconds);
  if (whole < 100) return `${seconds < 10 ? seconds.toFixed(1) : whole}\u00a0s`;
  const minutes = Math.round(seconds / 60);
  if (minutes >= 100) return `${Math.floor(minutes / 60)}\u00a0h\u00a0${minutes % 60}\u00a0min`;
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}\u00a0min`;
}

// A length of time in one round unit, such as "3 h".
export function roughly(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))}\u00a0s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)}\u00a0min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)}\u00a0h`;
  return `${Math.round(seconds / 86_400)}\u00a0days`;
}

export const ago = (time, nowMs) => `${roughly((nowMs - Date.parse(time)) / 1000)} ago`;

export const range = (seconds) =>
  seconds ? `${Math.round(seconds[0])}–${Math.round(seconds[1])}\u00a0s` : "–";

export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);

export const precisePercent = (share) => `${(100 * share).toFixed(1)}%`;

// Only a person's word is shown as certain.
export const chance = (probability) => (probability >= 0.995 ? ">99%" : percent(probability));

export const count = (number) => (number == null ? "–" : Math.round(number).toLocaleString("en"));
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const speed = (kmh) => (kmh == null ? "–" : `${Math.round(kmh)} km/h`);
export const signed = (number) => `${number <= -0.05 ? "−" : "+"}${Math.abs(number).toFixed(1)}`;

export const className = (name) => (name === "unknown" ? "no class" : name);

export const classNote = (name) => (name && name !== "unknown" ? ` · ${name}` : null);
