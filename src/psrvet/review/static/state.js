// The queue, the place in it, and every row's label.
import { $, $$ } from "./dom.js";
import { numbers } from "./server.js";

const options = $$("[name=label] option").slice(1);
// The server sends a label as its position in this list.
export const LABELS = options.map((option) => ({ code: option.value, name: option.textContent }));

export const state = {
  view: "candidate",
  queue: new Int32Array(),
  position: 0,
  labels: new Uint8Array(),
  marked: new Set(),
  rankedAgain: false,
  // While one group is shown: the row that it was opened from, and the view to go back to.
  group: null,
};

export const currentRow = () => state.queue[state.position];
export const isLabelled = (row) => state.labels[row] > 0;

export function moveTo(position) {
  state.rankedAgain = false;
  state.position = Math.max(0, Math.min(state.queue.length - 1, position));
}

// Positions of the next rows without a label.
export function unlabelledFrom(start, most) {
  const found = [];
  for (let at = start; at < state.queue.length && found.length < most; at++) {
    if (!isLabelled(state.queue[at])) found.push(at);
  }
  return found;
}

export async function loadQueue(wantedRow) {
  const filters = [...new FormData($("#filters"))].filter(([, value]) => value !== "");
  const query = new URLSearchParams(state.group ? { group_of: state.group.row } : filters);
  [state.queue, state.labels] = await Promise.all([
    numbers(`queue?${query}`, Int32Array),
    numbers("labels", Uint8Array),
  ]);
  state.marked.clear();
  const wanted = state.queue.indexOf(wantedRow);
  moveTo(wanted >= 0 ? wanted : (unlabelledFrom(0, 1)[0] ?? 0));
}

export function showLabel(target, badge, row) {
  const { code, name } = LABELS[state.labels[row]];
  target.dataset.label = code;
  badge.textContent = isLabelled(row) ? name : "";
}
