// A page of thumbnails that fills the window.
import { $, showLabels } from "./dom.js";
import { cardPath, fetched } from "./fetched.js";
import { pageRows, rowAt, unsaved } from "./state.js";

const SMALLEST_TILE = { width: 270, height: 195 };
const BARS_HEIGHT = 190;
const section = $("#gallery");
const EMPTY_TILE = $("#tile").content.firstElementChild;
let tiles = new Map();

// By the window, so that a notice that comes and goes cannot turn the page.
export function grid() {
  const fit = (room, size) => Math.max(1, Math.floor(room / size));
  return {
    columns: fit(innerWidth - 32, SMALLEST_TILE.width),
    rows: fit(innerHeight - BARS_HEIGHT, SMALLEST_TILE.height),
  };
}

export function wants(state) {
  return [...pageRows(state), ...pageRows(state, 1)].map((row) => cardPath(state, row, "tile"));
}

// Returns the cards that are now on the screen, by row.
export function render(state) {
  const [page, coming] = [pageRows(state), unsaved(state)];
  section.style.setProperty("--columns", state.grid.columns);
  section.style.setProperty("--rows", state.grid.rows);
  if (page.join() !== [...tiles.keys()].join()) {
    tiles = new Map(page.map((row) => [row, tiles.get(row) ?? { box: EMPTY_TILE.cloneNode(true) }]));
    section.replaceChildren(...[...tiles.values()].map(({ box }) => box));
  }
  for (const [row, tile] of tiles) {
    const card = fetched(cardPath(state, row, "tile"));
    if (card !== tile.card) $(".face", tile.box).innerHTML = card?.html ?? "";
    [tile.card, tile.box.dataset.row] = [card, row];
    tile.box.classList.toggle("current", row === rowAt(state) && !state.atEnd);
    tile.box.classList.toggle("marked", state.marked.has(row));
    $(".mark", tile.box).ariaPressed = state.marked.has(row);
    showLabels(tile.box, state, row, coming.has(row));
  }
  return [...tiles].filter(([, { card }]) => card?.html).map(([row, { card }]) => [row, card]);
}
