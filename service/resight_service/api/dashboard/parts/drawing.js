// A camera's drawn zone and lines, and their text for the site file.
// A drawing has a `zone` and `lines`. Each has its `points`, and a line also has a `name`.
// One of those shapes is `active`: a click adds a point to it.

export const MAX_LINES = 16;

export function drawingOf(camera) {
  const { zone, line, lines } = structuredClone(camera);
  const named = Object.entries(lines).map(([name, points]) => ({ name, points }));
  const zoneShape = { points: zone ?? [] };
  return {
    zone: zoneShape,
    lines: named.length ? named : [{ name: "", points: line ?? [] }],
    active: zoneShape,
  };
}

const begun = (lines) => lines.filter(({ points }) => points.length > 0);

// What keeps the drawing from going into the site file, if anything does.
export function findProblem({ zone, lines }) {
  const drawn = begun(lines);
  const names = drawn.map(({ name }) => name);
  const corners = withoutRepeats(zone.points);
  if (zone.points.length > 0 && corners.length < 3) return "The zone needs at least three corners.";
  if (meetsItself(corners))
    return "The zone crosses itself, or touches itself. Drag its corners apart, or clear it.";
  if (drawn.some(({ points }) => new Set(points.map(String)).size < 2)) return "Each line needs two ends.";
  if (names.length > 1 && names.includes("")) return "Give each line a name.";
  if (new Set(names).size < names.length) return "Two lines have the same name.";
  return null;
}

export function toToml({ zone, lines }, size) {
  const list = (points) => `[${points.map((point) => `[${point.join(", ")}]`).join(", ")}]`;
  const key = (name) => (/^[\w-]+$/.test(name) ? name : JSON.stringify(name));
  const drawn = begun(lines);
  const rows = [`picture_size = [${size.join(", ")}]`];
  if (zone.points.length) rows.push(`zone = ${list(zone.points)}`);
  if (drawn.some(({ name }) => name)) {
    rows.push(`lines = { ${drawn.map(({ name, points }) => `${key(name)} = ${list(points)}`).join(", ")} }`);
  } else if (drawn.length) {
    rows.push(`line = ${list(drawn[0].points)}`);
  }
  return rows.join("\n");
}

// A site file may close a zone by giving its first corner again.
const withoutRepeats = (points) =>
  points.filter((point, index) => String(point) !== String(points.at(index - 1)));

function meetsItself(corners) {
  const sides = corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);
  const sideOf = ([[x1, y1], [x2, y2]], [x, y]) => Math.sign((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1));
  const separates = (side, [start, end]) => sideOf(side, start) * sideOf(side, end) < 0;
  const isBetween = ([start, end], point) =>
    point.every((value, axis) => (value - start[axis]) * (value - end[axis]) <= 0);
  const touches = (side, corner) =>
    !side.includes(corner) && sideOf(side, corner) === 0 && isBetween(side, corner);
  const crosses = (one, other) => separates(one, other) && separates(other, one);
  return sides.some(
    (side) => sides.some((other) => crosses(side, other)) || corners.some((corner) => touches(side, corner)),
  );
}
