// Markup comes only from the server's templates, which escape whatever a file or a person wrote.
import { LABELS, isDisputed, othersLabels } from "./state.js";

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

// Setting it again would make a screen reader say it again, and drop a selection.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// Only what is stored looks like a label.
export function showLabels(target, state, row, isUnsaved) {
  const { code, name } = LABELS[state.mine[row]];
  const others = othersLabels(state, row).map((at) => LABELS[at].name);
  target.dataset.label = code;
  target.classList.toggle("disputed", isDisputed(state, row));
  setText($(".verdict", target), state.mine[row] ? name : "");
  setText($(".others", target), others.length ? `others: ${others.join(", ")}` : "");
  setText($(".saving", target), isUnsaved ? "saving…" : "");
}
