// Whatever came from a file or a table goes into the page as text nodes, never as markup.
export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];
export const count = (number) => number.toLocaleString("en");

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function picture(card) {
  if (!card.svg) return element("p", "failure", card.error);
  return new DOMParser().parseFromString(card.svg, "image/svg+xml").documentElement;
}

export const tagOf = ([kind, text], tag = "span") => element(tag, `tag ${kind}`, text);

export function thumbnail(card) {
  const flags = card.tags.filter(([kind]) => kind !== "group").slice(0, 1);
  const brief = `${card.period} · DM ${card.dm} · S/N ${card.snr}`;
  const drawn = picture(card);
  drawn.setAttribute("preserveAspectRatio", "none");
  return [
    element("p", "", element("b", "", card.score), element("span", "name", card.name)),
    element("p", "", element("span", "numbers", brief), ...flags.map((flag) => tagOf(flag))),
    element("div", "picture", drawn),
  ];
}

export function notify(text, { problem = false } = {}) {
  $("#notice").hidden = !text;
  $("#notice").classList.toggle("problem", problem);
  $("#notice span").textContent = text;
}
