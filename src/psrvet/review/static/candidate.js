// The view of one candidate.
import { $, checkTags, drawings, element, picture, setText, showLabels, tagOf } from "./dom.js";
import { cardPath, fetched } from "./fetched.js";
import { opinionsPath, showOpinions } from "./opinions.js";
import { openFrom, rowAt, unsaved } from "./state.js";
import { counted } from "./words.js";

// Enough for five keys a second over a link that takes a second.
const AHEAD = 8;
const NARROW = matchMedia("(max-width: 640px)");
const NO_PICTURE = {};
const section = $("#candidate");
const part = (selector) => section.querySelector(selector);
let shown = {};

const pathOf = (state, row) => cardPath(state, row, NARROW.matches ? "halves" : "whole");
const originalPath = (state, row) => (state.original === "hidden" ? null : `originals/${row}`);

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
  const isReady = Boolean(card && !card.refusal);
  section.classList.toggle("loading", !isReady);
  if (!isReady) return [];
  if (card !== shown.card) fill(card, row);
  section.classList.toggle("ended", state.atEnd);
  showLabels(section, state, row, unsaved(state).has(row));
  showOriginal(state, row);
  showOpinions(state, row);
  return [[row, card]];
}

const definitions = (facts) =>
  facts.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);

function fill(card, row) {
  shown = { card };
  Object.assign(section.dataset, { row, fingerprint: card.fingerprint });
  part(".plot").replaceChildren(...picture(card));
  setText(part(".score"), card.score);
  part(".score").classList.toggle("passes", card.passes);
  setText(part(".odds"), `log-odds ${card.log_odds}`);
  setText(part(".file"), card.name);
  setText(part(".folder"), card.folder);
  part(".tags").replaceChildren(...card.tags.map((tag) => tagOf(tag, "li")));
  part(".evidence").replaceChildren(...card.evidence.map((words) => element("li", "", words)));
  part(".facts.fold").replaceChildren(...definitions(card.facts));
  part(".signal").hidden = !card.signal;
  if (card.signal) fillSignal(card.signal);
}

function fillSignal(signal) {
  const { name, status, checks, why, extent, facts, beam_map, epochs, unlisted_epochs } = signal;
  setText(part(".signal .name"), name);
  // Without an earlier table every signal is new, which says nothing.
  const news = $("[name=only_new]") ? [["news", status]] : [];
  part(".marks").replaceChildren(...[...news, ...checkTags(checks)].map((tag) => tagOf(tag)));
  part(".checks").replaceChildren(...checks.map(([, words]) => element("li", "", words)));
  setText(part(".extent"), extent);
  setText(part(".why"), why);
  part(".signal .facts").replaceChildren(...definitions(facts));
  part(".beams").replaceChildren(...(beam_map ? drawings(beam_map) : []));
  const lines = epochs.map(({ row, date, period_bary, acceleration, ratio, dm, snr, beams }) => {
    const harmonic = ratio === "1" ? "" : ` · folded at P × ${ratio}`;
    const line = element("button", "", `${date} · ${counted(beams, "beam")}`);
    line.append(element("span", "hint", `${period_bary} · ${acceleration === "?" ? "acceleration unknown" : acceleration}`));
    line.append(element("span", "hint", `DM ${dm} · S/N ${snr}${harmonic}`));
    line.dataset.epoch = row;
    return element("li", "", line);
  });
  const rest = unlisted_epochs ? [element("li", "hint", `and ${unlisted_epochs} fainter`)] : [];
  part(".epochs").replaceChildren(...lines, ...rest);
}

function showOriginal(state, row) {
  section.dataset.original = state.original;
  const original = state.original === "hidden" ? NO_PICTURE : fetched(originalPath(state, row));
  if (original === shown.original && "original" in shown) return;
  shown.original = original;
  // Until it is known whether there is one, its room stays as it was for the last fold.
  if (original) part(".original").hidden = !original.address;
  if (!original?.address) return part(".original").replaceChildren();
  const image = Object.assign(element("img", ""), { src: original.address, alt: "Original plot" });
  part(".original").replaceChildren(image, element("figcaption", "path", original.name));
}
