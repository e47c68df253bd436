// What a tab keeps when it is loaded again: who it is, and where it was.
import { token } from "./server.js";
import { unsavedNotes, wantedRow } from "./state.js";

const NAME = "psrvet";
const KEPT = [
  "view",
  "openedFrom",
  "filters",
  "ranking",
  "box",
  "group",
  "atEnd",
  "original",
  "dismissed",
];

// Taken out while the page is open, or a duplicate of the tab would share its undo.
const saved = JSON.parse(sessionStorage.getItem(NAME));
sessionStorage.removeItem(NAME);

// Rows are numbered anew by each run of the app, and each run has a new token.
const run = token.slice(-6);
const earlier = saved?.run === run ? saved : null;

export const tab = earlier?.tab ?? crypto.getRandomValues(new Uint32Array(3)).join("-");
export const place = earlier?.place;

export function remember(state) {
  const kept = Object.fromEntries(KEPT.map((name) => [name, state[name]]));
  const notes = unsavedNotes(state);
  const place = { ...kept, notes, wanted: wantedRow(state), marked: [...state.marked] };
  sessionStorage.setItem(NAME, JSON.stringify({ run, tab, place }));
}
