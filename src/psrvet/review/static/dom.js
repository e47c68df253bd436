// Whatever came from a file or a table goes into the page as text nodes, never as markup.
import { LABELS, isDisputed, othersLabels } from "./state.js";

// Pipelines put a candidate's number at the end of its name, so the middle is what gives way.
const NAME_TAIL = 16;

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Setting it again would make a screen reader say it again, and drop a selection.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function drawings(svg) {
  const parsed = new DOMParser().parseFromString(`<all>${svg}</all>`, "application/xml");
  return [...parsed.documentElement.children];
}

export const picture = (card) =>
  card.svg ? drawings(card.svg) : [element("p", "failure", card.error)];

export const tagOf = ([kind, text], tag = "span") => element(tag, `tag ${kind}`, text);

export function checkTags(checks) {
  if (checks.some(([isConfirmed]) => isConfirmed)) return [["confirmed", "confirmed"]];
  return checks.length ? [["undetected", "not detected"]] : [];
}

export function thumbnail(card) {
  const tags = [...checkTags(card.signal?.checks ?? []), ...card.tags];
  const brief = `${card.period} · DM ${card.dm} · S/N ${card.snr}`;
  const letters = [...card.name];
  const ends = [letters.slice(0, -NAME_TAIL), letters.slice(-NAME_TAIL)];
  const name = element("span", "name", ...ends.map((part) => element("span", "", part.join(""))));
  const figure = element("b", card.passes ? "passes" : "", card.log_odds);
  figure.title = `Log odds; the score is ${card.score}`;
  const drawn = picture(card);
  drawn[0].setAttribute("preserveAspectRatio", "none");
  return [
    element("p", "", figure, name),
    element("p", "numbers", brief),
    element("p", "flags", ...tags.map((tag) => tagOf(tag))),
    element("div", "picture", ...drawn),
  ];
}

// Only what is stored looks like a label.
export function showLabels(target, state, row, isUnsaved) {
  const { code, name } = LABELS[state.mine[row]];
  const others = othersLabels(state, row).map((at) => LABELS[at].name);
  target.dataset.label = code;
  target.classList.toggle("disputed", isDisputed(state, row));
  setText(target.querySelector(".verdict"), state.mine[row] ? name : "");
  setText(target.querySelector(".others"), others.length ? `others: ${others.join(", ")}` : "");
  setText(target.querySelector(".saving"), isUnsaved ? "saving…" : "");
}
