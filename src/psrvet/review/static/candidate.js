// The view of one candidate.
import { $, setText, showLabels } from "./dom.js";
import { cardPath, fetched } from "./fetched.js";
import { openFrom, rowAt, unsaved, unsavedNotes } from "./state.js";

// Enough for five keys a second over a link that takes a second.
const AHEAD = 8;
const NARROW = matchMedia("(max-width: 640px)");
const section = $("#candidate");
let shown = {};

const pathOf = (state, row) => cardPath(state, row, NARROW.matches ? "halves" : "whole");
const originalPath = (state, row) => (state.original === "hidden" ? null : `originals/${row}`);
const opinionsPath = ({ ranking, version }, row) => `opinions/${row}?ranking=${ranking}&version=${version}`;

export function wants(state) {
  const row = rowAt(state);
  const next = state.position + 1;
  const places = [...openFrom(state, next, AHEAD), next, next - 2];
  const ahead = places.map((at) => state.queue[at]).filter((each) => each !== undefined);
  const cards = ahead.map((each) => pathOf(state, each));
  const pictures = ahead.slice(0, 2).map((each) => originalPath(state, each));
  const now = [pathOf(state, row), opinionsPath(state, row), originalPath(state, row)];
  return [...now, ...cards, ...pictures].filter(Boolean);
}

// Returns the cards that are now on the screen, by row.
export function render(state) {
  const row = rowAt(state);
  const card = fetched(pathOf(state, row));
  section.classList.toggle("loading", !card?.html);
  if (!card?.html) return [];
  if (card !== shown.card) fill(card, row);
  section.classList.toggle("ended", state.atEnd);
  showLabels(section, state, row, unsaved(state).has(row));
  showOriginal(state, row);
  showOpinions(state, row);
  return [[row, card]];
}

// Part by part, since the note's field may be typed in meanwhile.
function fill(card, row) {
  shown = { card };
  Object.assign(section.dataset, { row, fingerprint: card.fingerprint });
  const parts = Object.assign(document.createElement("template"), { innerHTML: card.html });
  for (const part of [...parts.content.children]) $(`.${part.className}`, section).replaceWith(part);
  $(".opinions").replaceChildren();
}

function showOriginal(state, row) {
  section.dataset.original = state.original;
  const original = state.original === "hidden" ? {} : fetched(originalPath(state, row));
  // Until it is known whether there is one, its room stays as it was for the last fold.
  if (original) $(".original").hidden = !original.address;
  $(".original img").hidden = !original?.address;
  setText($(".original figcaption"), original?.name ?? "");
  if (original?.address && original !== shown.original) $(".original img").src = original.address;
  shown.original = original;
}

function showOpinions(state, row) {
  const isFor = ({ rows }) => rows[0] === row;
  $("#note-refused").hidden = !state.drafts.some(isFor);
  const opinions = fetched(opinionsPath(state, row));
  // While newer ones are on their way, those of the same fold stay.
  if (!opinions && shown.opinions) return;
  if (opinions !== shown.opinions) $(".opinions").innerHTML = opinions.html ?? "";
  shown.opinions = opinions;
  const note = (unsavedNotes(state).findLast(isFor) ?? opinions)?.note ?? "";
  if (document.activeElement !== $("#note")) $("#note").value = $("#note").defaultValue = note;
}
