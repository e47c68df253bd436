// The page's state, and what can be read from it. Only transitions.js makes a new one.
const setup = JSON.parse(document.body.dataset.setup);

// The server sends a label as its position in LABELS.
export const { ROWS, MOST_AT_ONCE, QUEUES, LABELS } = setup;
export const NONE = LABELS[0].code;

// A large table is first shown in this ranking, by score, while the server sifts it.
export const UNSIFTED = -1;
export const ORIGINAL = ["beside", "alone", "hidden"];

export const initial = {
  view: "candidate",
  // The view that a candidate was opened from.
  openedFrom: null,
  filters: setup.isSifted ? {} : { order: "best" },
  // 0 for the tables as they were scored, or the number of a result of Adapt.
  ranking: setup.isSifted ? 0 : UNSIFTED,
  isSifted: setup.isSifted,
  // Period and DM, from and to, dragged in the scatter. It narrows the filters.
  box: null,
  // While one signal's folds are shown: the row that it was opened from, and the view, box and
  // marks to come back to.
  group: null,

  queue: new Int32Array(),
  // How many signals and folds it stands for, where it shows one fold for each signal.
  extent: "",
  // The query that `queue` answers, and the row to go to when another has been answered.
  answered: null,
  wanted: null,
  position: 0,
  // The last one has been labelled, and nothing is selected.
  atEnd: false,
  marked: new Set(),
  grid: { columns: 1, rows: 1 },
  // How the folding program's own picture is shown: one of ORIGINAL.
  original: ORIGINAL[0],

  // As the server has stored them: my label, and a bit for each of the others'.
  mine: new Uint8Array(ROWS),
  theirs: new Uint8Array(ROWS),
  version: -1,
  totals: { mine: LABELS.map(() => 0), labelled: 0, disputed: 0 },

  // Presses that the server has not answered yet, oldest first.
  outbox: [],
  // Notes that the server has refused. They are sent again when it takes something.
  drafts: [],
  // A press that waits for a count of what it would reach, and then perhaps for a yes.
  asking: null,
  // "fine", "silent" or "expired".
  link: "fine",
  // A key pressed before this time was meant for another screen.
  heldUntil: 0,
  // The label that the marked tiles were last given, and when.
  lastBatch: null,

  adapt: { state: "idle", run: 0 },
  rankings: [],
  // The news of Adapt that has been closed.
  dismissed: null,
  message: "",
  problem: "",
};

export const isReversal = (press) => press.kind !== "label";
export const rowAt = (state) => state.queue[state.position];
export const isLoading = (state) => state.answered !== query(state) || state.version < 0;
// The row to come back to when the queue is next answered.
export const wantedRow = (state) => (isLoading(state) ? state.wanted : (rowAt(state) ?? null));
export const pageSize = (state) => state.grid.columns * state.grid.rows;

// Whether each row of the queue stands for its signal, so that a key is for that signal.
// The scatter draws every fold, a box takes them all, and a search looks at them all.
export function showsSignals({ view, filters, box, group }) {
  const isBySignal = (filters.order ?? QUEUES[0]) === QUEUES[0];
  return isBySignal && view !== "scatter" && !box && !group && !filters.text?.trim();
}

// What Esc leaves. The bar says so from the same answer.
export function innermost({ openedFrom, view, marked, box, group }) {
  if (openedFrom) return "candidate";
  if (view === "gallery" && marked.size) return "marks";
  return box ? "box" : group ? "signal" : null;
}

export const unsavedNotes = ({ drafts, outbox }) =>
  [...drafts, ...outbox].filter((press) => "note" in press);

export function query(state) {
  const { filters, ranking, box, group } = state;
  const asked = new URLSearchParams(group ? { group_of: group.row } : filters);
  asked.set("ranking", ranking);
  if (box) for (const edge of box) asked.append("box", edge);
  if (showsSignals(state)) asked.set("leaders", "on");
  asked.sort();
  return asked.toString();
}

export function pageRows(state, later = 0) {
  const size = pageSize(state);
  const first = state.position - (state.position % size) + later * size;
  return [...state.queue.subarray(first, first + size)];
}

// What a label key is for.
export function selection(state) {
  if (state.view === "scatter") return state.box ? [...state.queue] : [];
  if (state.view === "gallery" && state.marked.size) return [...state.marked];
  return state.atEnd || !state.queue.length ? [] : [rowAt(state)];
}

// The label that each row has on its way to the server.
export function unsaved(state) {
  const labels = new Map();
  for (const { label, rows, followers } of state.outbox) {
    if (label) for (const row of [...rows, ...followers]) labels.set(row, label);
  }
  return labels;
}

// Whether a row still needs a label from this person.
export function isOpen(state) {
  const coming = unsaved(state);
  const anybodysWillDo = state.filters.label === NONE && !state.group;
  return (row) =>
    coming.has(row)
      ? coming.get(row) === NONE
      : !state.mine[row] && !(anybodysWillDo && state.theirs[row]);
}

// Positions of the next rows that do.
export function openFrom(state, start, most) {
  const [open, found] = [isOpen(state), []];
  for (let at = start; at < state.queue.length && found.length < most; at++) {
    if (open(state.queue[at])) found.push(at);
  }
  return found;
}

// The positions in LABELS of the labels that a row has from others.
const UNPACKED = Array.from({ length: 1 << LABELS.length }, (_, bits) =>
  [...LABELS.keys()].filter((at) => ((1 << at) >> 1) & bits),
);
export const othersLabels = (state, row) => UNPACKED[state.theirs[row]];
export const isDisputed = (state, row) =>
  othersLabels(state, row).some((other, _, all) => other !== (state.mine[row] || all[0]));

// What there is to say of Adapt: its run, or else a ranking that it made another day.
export function adaptNews({ adapt, rankings, ranking, dismissed }) {
  const newest = rankings.at(-1);
  const offer = newest && newest.number !== ranking ? newest : null;
  const id = `${adapt.run} ${adapt.state}`;
  if (id === dismissed || (adapt.state === "idle" && !offer)) return null;
  return { id, offer: ["idle", "done"].includes(adapt.state) ? offer : null };
}
