// The view of one candidate.
import { $, element, picture, tagOf } from "./dom.js";
import { card } from "./server.js";
import { currentRow, showLabel, state, unlabelledFrom } from "./state.js";

const AHEAD = 4;
const section = $("#candidate");
const part = (selector) => section.querySelector(selector);
let shown;

export const isShowing = (row) => shown === row;

export async function render() {
  const row = currentRow();
  shown = undefined;
  section.classList.add("loading");
  const found = await card(row);
  if (row !== currentRow()) return;
  part(".plot").replaceChildren(picture(found));
  part(".score").textContent = found.score;
  part(".score").classList.toggle("passes", found.passes);
  part("h1").textContent = found.name;
  part(".path").textContent = found.folder;
  part(".tags").replaceChildren(...found.tags.map((tag) => tagOf(tag, "li")));
  part(".evidence").replaceChildren(...found.evidence.map((words) => element("li", "", words)));
  part(".facts").replaceChildren(
    ...found.facts.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]),
  );
  showLabel(section, part(".verdict"), row);
  section.classList.remove("loading");
  section.dataset.row = shown = row;
  prefetch(row).catch(() => {}); // A failure is reported when that candidate's turn comes.
}

// One at a time, so that a label never waits behind plots.
async function prefetch(row) {
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  const next = state.position + 1;
  for (const position of [...unlabelledFrom(next, AHEAD), next]) {
    if (row === currentRow() && position < state.queue.length) await card(state.queue[position]);
  }
}
