// Placing cameras on a grid of a given width, so that linked ones lie near each other.

const BRIDGE_WEIGHT = 0.05; // so that a road's own links decide its shape
const ROW_COST = 1.3; // against 1 for a column, so that a road runs across the page while it can
const MAX_SWAP_ROUNDS = 8;
const MAX_SWAPPED_CAMERAS = 200; // a round tries every pair

// The column and the row of each camera, by its id. A long road winds back and forth down the page.
export function placeOnGrid(ids, links, columns) {
  const neighbours = new Map(ids.map((id) => [id, []]));
  for (const { from, to, bridges } of links.filter((link) => link.from !== link.to)) {
    const weight = bridges.length ? BRIDGE_WEIGHT : 1;
    neighbours.get(from).push({ id: to, weight });
    neighbours.get(to).push({ id: from, weight });
  }
  const places = new Map();

  // How far a camera in this cell would be from those of its neighbours that have a place.
  function cost(id, [column, row]) {
    let total = 0;
    for (const neighbour of neighbours.get(id).filter((one) => places.has(one.id))) {
      const [otherColumn, otherRow] = places.get(neighbour.id);
      total += neighbour.weight * ((column - otherColumn) ** 2 + ROW_COST * (row - otherRow) ** 2);
    }
    return total;
  }

  const entries = ids.filter((id) => !links.some((link) => link.to === id));
  let firstFreeRow = 0;
  for (const start of [...entries, ...ids]) {
    if (places.has(start)) continue;
    const network = connectedTo(start, neighbours);
    const isAlone = network.length === 1;
    const topRow = isAlone ? Math.max(0, firstFreeRow - 1) : firstFreeRow;
    for (const id of network) {
      const free = freeCells(places, columns, topRow, firstFreeRow);
      const cell = free.reduce((best, one) => (cost(id, one) < cost(id, best) ? one : best));
      places.set(id, cell);
      firstFreeRow = Math.max(firstFreeRow, cell[1] + 1);
    }
  }
  if (ids.length <= MAX_SWAPPED_CAMERAS) untangle(ids, places, cost);
  return places;
}

// The cameras that links join to this one, the nearest first. Bridges are followed last.
function connectedTo(start, neighbours) {
  const found = new Set([start]);
  for (const leastWeight of [1, 0]) {
    for (const id of found) {
      for (const next of neighbours.get(id)) if (next.weight >= leastWeight) found.add(next.id);
    }
  }
  return [...found];
}

function freeCells(places, columns, topRow, bottomRow) {
  const taken = new Set([...places.values()].map(String));
  const cells = [];
  for (let row = topRow; row <= bottomRow; row++) {
    for (let column = 0; column < columns; column++) cells.push([column, row]);
  }
  return cells.filter((cell) => !taken.has(String(cell)));
}

// Swap any two cameras whose links that makes shorter.
function untangle(ids, places, cost) {
  const costOf = (one, other) => cost(one, places.get(one)) + cost(other, places.get(other));
  function swap(one, other) {
    const cell = places.get(one);
    places.set(one, places.get(other));
    places.set(other, cell);
  }
  let hasImproved = true;
  for (let round = 0; hasImproved && round < MAX_SWAP_ROUNDS; round++) {
    hasImproved = false;
    for (const [index, one] of ids.entries()) {
      for (const other of ids.slice(index + 1)) {
        const before = costOf(one, other);
        swap(one, other);
        if (costOf(one, other) < before - 1e-9) hasImproved = true;
        else swap(one, other);
      }
    }
  }
}
