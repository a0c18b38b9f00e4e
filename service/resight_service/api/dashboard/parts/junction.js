// A junction's turning movements as arrows. Its arms stand in the order of the lines in the camera's picture.

import { count } from "../format.js";
import { h } from "../preact.js";

const DIGIT = 10; // the width of one in a count
const QUARTER = Math.PI / 2;
const MAX_NAME = 26;

// `lines` are the camera's, by name. Each movement has an entry and an exit line.
export function junction(lines, movements) {
  const arms = placeArms(lines);
  const names = [...arms.keys()];
  const drawn = movements.filter((one) => arms.has(one.entry_line) && arms.has(one.exit_line));
  const entering = (name) => drawn.filter((one) => one.entry_line === name);
  const largest = Math.max(1, ...drawn.map((one) => one.count));
  const lane = DIGIT * Math.max(3, count(largest).length) + 8; // the room for one arrow and its count
  const halfWidth = lane * Math.max(3, ...names.map((name) => entering(name).length));
  const radius = halfWidth / Math.tan(Math.PI / Math.max(4, names.length)) + lane / 2;
  const exitAt = halfWidth / 2;

  // A point on an arm: `out` from the centre, and `aside` of the arm's middle.
  function at(name, out, aside) {
    const angle = arms.get(name);
    return [out * Math.cos(angle) - aside * Math.sin(angle), out * Math.sin(angle) + aside * Math.cos(angle)];
  }
  const label = (kind, [x, y], text) => h("text", { class: kind, x, y }, text);

  function arrow(one, place) {
    const aside = -lane * (place + 0.5);
    const start = at(one.entry_line, radius, aside);
    const end = at(one.exit_line, radius - 12, exitAt);
    const reach = Math.max(50, 0.4 * Math.hypot(end[0] - start[0], end[1] - start[1]));
    const bends = [at(one.entry_line, radius - reach, aside), at(one.exit_line, radius - 12 - reach, exitAt)];
    return h(
      "g",
      {},
      h("title", {}, `${one.entry_line} → ${one.exit_line}: ${count(one.count)}`),
      h("path", {
        d: `M${start} C${bends.join(" ")} ${end}`,
        "stroke-width": 1.5 + (13 * one.count) / largest,
      }),
      label("count", at(one.entry_line, radius + lane / 2, aside), count(one.count)),
    );
  }

  function arm(name, index) {
    const turn = (one) => (names.indexOf(one.exit_line) - index + names.length) % names.length;
    const arrows = entering(name)
      .sort((a, b) => turn(a) - turn(b))
      .map(arrow);
    const leaving = drawn.filter((one) => one.exit_line === name).reduce((sum, one) => sum + one.count, 0);
    const head = [
      at(name, radius - 14, exitAt - 14),
      at(name, radius + 6, exitAt),
      at(name, radius - 14, exitAt + 14),
    ];
    const [x, y] = at(name, radius + lane + 28, 0);
    const degrees = (arms.get(name) * 180) / Math.PI + (y > 1 ? -90 : 90);
    const shortName = name.length > MAX_NAME ? `${name.slice(0, MAX_NAME - 1)}…` : name;
    return h(
      "g",
      { class: `class-${(index % 6) + 1}` },
      arrows,
      leaving > 0 && [
        h("polygon", { points: head.join(" ") }),
        label("leaving", at(name, radius + lane / 2 + 12, exitAt), count(leaving)),
      ],
      h("text", { class: "name", transform: `translate(${x},${y}) rotate(${degrees})` }, shortName),
    );
  }

  const corners = names.flatMap((name) => [
    at(name, radius + lane + 42, 0),
    at(name, radius + lane, -halfWidth),
  ]);
  const half = Math.max(...corners.flat().map(Math.abs)) + 12;
  const viewBox = `${-half} ${-half} ${2 * half} ${2 * half}`;
  const style = { minWidth: `${0.9 * half}px`, maxWidth: `${2 * half}px` };
  const attributes = { class: "junction", viewBox, style, role: "img", "aria-label": "Turning movements" };
  return h("div", { class: "scroll", tabindex: 0 }, h("svg", attributes, names.map(arm)));
}

// Each arm's angle, clockwise. An arm points up, down, left or right if no other lies that way.
// Otherwise the arms are evenly spread, and turned to lie as near as they can to their lines.
function placeArms(lines) {
  const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
  const middle = (points) => [0, 1].map((axis) => mean(points.map((point) => point[axis])));
  const [centreX, centreY] = middle(Object.values(lines).flat());
  const arms = Object.entries(lines).map(([name, ends]) => {
    const [x, y] = middle(ends);
    return { name, angle: Math.atan2(y - centreY, x - centreX) };
  });
  arms.sort((a, b) => a.angle - b.angle);
  const compass = arms.map(({ angle }) => (Math.round(angle / QUARTER) + 4) % 4);
  if (new Set(compass).size === arms.length) {
    return new Map(arms.map(({ name }, index) => [name, compass[index] * QUARTER]));
  }
  const step = (2 * Math.PI) / arms.length;
  const errors = arms.map(({ angle }, index) => angle - index * step);
  const bestTurn = Math.atan2(mean(errors.map(Math.sin)), mean(errors.map(Math.cos)));
  const turn = Math.round(bestTurn / QUARTER) * QUARTER; // so that the counts stand in rows and columns
  return new Map(arms.map(({ name }, index) => [name, turn + index * step]));
}
