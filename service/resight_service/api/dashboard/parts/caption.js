// Naming a report to a person, who knows it by its camera and time and not by its id.

import { clock, dateAndTime } from "../format.js";
import { h } from "../preact.js";

// Where and when a vehicle was seen, with its class and its movement if it has them.
export function caption(report) {
  const movement = [report.entry_line, report.exit_line].filter(Boolean).join(" → ");
  const facts = [dateAndTime(report.time), report.class, movement].filter(Boolean);
  return [h("strong", {}, report.camera), ` ${facts.join(" · ")}`];
}

export const vehicleAt = (report) => `the vehicle at ${report.camera} at ${clock(report.time)}`;
