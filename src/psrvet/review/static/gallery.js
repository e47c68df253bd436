// A page of thumbnails that fills the window.
import { $, element, thumbnail } from "./dom.js";
import { card } from "./server.js";
import { currentRow, isLabelled, showLabel, state } from "./state.js";

const SMALLEST_TILE = { width: 270, height: 205 };
const section = $("#gallery");
let tiles = new Map();

export const columns = () => Math.max(1, Math.floor(section.clientWidth / SMALLEST_TILE.width));
const rows = () => Math.max(1, Math.floor(section.clientHeight / SMALLEST_TILE.height));
export const pageSize = () => columns() * rows();
export const isShowing = (row) => tiles.get(row)?.querySelector(".picture") != null;

export function toggleMark(row) {
  if (!state.marked.delete(row)) state.marked.add(row);
}

export function markPage() {
  const open = [...tiles.keys()].filter((row) => !isLabelled(row));
  state.marked = new Set(open.every((row) => state.marked.has(row)) ? [] : open);
}

export function forget() {
  tiles.clear();
}

export async function render() {
  const size = pageSize();
  const first = state.position - (state.position % size);
  const page = [...state.queue.subarray(first, first + size)];
  section.style.setProperty("--columns", columns());
  section.style.setProperty("--rows", rows());
  if (page.join() !== [...tiles.keys()].join()) {
    tiles = new Map(page.map((row) => [row, tiles.get(row) ?? emptyTile(row)]));
    section.replaceChildren(...tiles.values());
    // A label goes only to what is on the screen.
    state.marked = new Set(page.filter((row) => state.marked.has(row)));
  }
  for (const [row, tile] of tiles) {
    tile.classList.toggle("current", row === currentRow());
    tile.classList.toggle("marked", state.marked.has(row));
    showLabel(tile, tile.querySelector(".verdict"), row);
  }
  const drawn = tiles;
  await Promise.all(page.map(fill));
  for (const row of state.queue.subarray(first + size, first + 2 * size)) {
    if (tiles === drawn && !section.hidden) await card(row, { tile: true });
  }
}

function emptyTile(row) {
  const tile = element("div", "tile", element("span", "verdict"));
  tile.dataset.row = row;
  return tile;
}

async function fill(row) {
  const found = await card(row, { tile: true });
  if (!tiles.has(row) || isShowing(row)) return;
  tiles.get(row).prepend(...thumbnail(found));
  tiles.get(row).title = found.name;
}
