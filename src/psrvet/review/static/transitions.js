// Every way in which the state changes. Each takes the state and returns what is new in it.
// None touches the page or the network: those follow from the state.
import * as read from "./state.js";
import { LABELS, MOST_AT_ONCE, NONE, QUEUES, UNSIFTED, isLoading, isReversal, rowAt } from "./state.js";
import { count, counted, pressWords } from "./words.js";

// About how long it takes to notice that the screen has changed by itself.
const REACTION_MS = 700;

const REJECTIONS = ["RFI", "NOISE"];
const NO_SIGNALS = "go to the signals queue first";

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const after = (choices, one) => choices[(choices.indexOf(one) + 1) % choices.length];

function at(state, position) {
  return { position: Math.max(0, Math.min(state.queue.length - 1, position)), atEnd: false };
}

function atRow(state, row) {
  const position = state.queue.indexOf(row);
  return position < 0 ? {} : at(state, position);
}

// Moving about

export const moveTo = (state, position) => (isLoading(state) ? {} : at(state, position));
export const step = (state, by) => moveTo(state, state.position + (state.atEnd && by < 0 ? 0 : by));
export const page = (state, by) => step(state, state.view === "gallery" ? by * read.pageSize(state) : by);
export const point = (state, row) => (isLoading(state) ? {} : atRow(state, row));
export const resize = (state, grid) => ({ grid });
export const turnOriginal = (state) => ({ original: after(read.ORIGINAL, state.original) });

const staying = (state) => ({ wanted: read.wantedRow(state) });

export const show = (state, view) => ({ view, openedFrom: null, ...staying(state) });

export function open(state, row = rowAt(state)) {
  if (state.view === "candidate" || isLoading(state)) return {};
  return { ...atRow(state, row), view: "candidate", openedFrom: state.view, wanted: row };
}

export function showMembers(state, row = rowAt(state)) {
  if (isLoading(state) || !state.queue.length) return {};
  if (state.ranking === UNSIFTED) return { message: `No folds shown: ${NO_SIGNALS}` };
  const shown = { box: null, view: "gallery", openedFrom: null, wanted: row, atEnd: false };
  if (state.group) return { ...atRow(state, row), ...shown };
  const { view, box, marked } = state;
  return { ...shown, group: { row: rowAt(state), view, box, marks: [...marked] }, marked: new Set() };
}

// The marks that were made outside the signal come back.
const ungrouped = ({ group }) => (group ? { group: null, marked: new Set(group.marks) } : {});

export function back(state) {
  const { openedFrom, marked, group } = state;
  switch (read.innermost(state)) {
    case "candidate":
      return show(state, openedFrom);
    case "marks":
      return { marked: new Set(), message: `${counted(marked.size, "mark")} cleared` };
    case "box":
      return dropBox(state);
    case "signal":
      return { ...ungrouped(state), view: group.view, box: group.box, wanted: group.row, atEnd: false };
  }
}

// The keys that follow a lost one count on it, so a label key must not be among them.
export function lose(state, time) {
  return { heldUntil: time + REACTION_MS, message: "Key ignored: the queue was still loading" };
}

// Choosing the queue

export function filter(state, filters) {
  const needsSignals = (filters.order ?? QUEUES[0]) === QUEUES[0] || filters.leaders || filters.only_new;
  const ranking = needsSignals ? Math.max(state.ranking, 0) : state.ranking;
  const chosen = { ...ungrouped(state), filters, ranking, wanted: null };
  const leavesBox = state.box && filters.text && filters.text !== state.filters.text;
  return leavesBox ? { ...chosen, box: null, message: "The box was dropped, to search" } : chosen;
}

export const dropBox = (state) => ({ box: null, ...staying(state) });
export const reset = (state) => ({ ...filter(state, {}), box: null, answered: null });

export function nextQueue(state) {
  const order = after(QUEUES, state.filters.order ?? QUEUES[0]);
  return filter(state, { ...state.filters, order });
}

export const showDisputes = (state) => ({ ...reset(state), filters: { order: "disputed" } });
export const useRanking = (state, ranking) => ({ ...ungrouped(state), ranking, wanted: null });

export function drag(state, edges) {
  if (isLoading(state)) return {};
  const inside = (edge, n) => (n % 2 ? Math.min : Math.max)(edge, state.box?.[n] ?? edge);
  return { box: edges.map(inside), wanted: null };
}

export function queueCame(state, answered, queue, extent = "") {
  if (answered !== read.query(state)) return {};
  const next = { ...state, queue };
  const wanted = queue.indexOf(state.wanted ?? -1);
  const position = wanted >= 0 ? wanted : (read.openFrom(next, 0, 1)[0] ?? 0);
  const atEnd = state.atEnd && wanted >= 0;
  return { queue, extent, answered, ...at(next, position), atEnd };
}

export function queueRefused(state, answered, problem) {
  if (state.ranking > 0) return { ranking: 0, problem };
  return { ...queueCame(state, answered, new Int32Array()), problem };
}

// Marks last until they are labelled or cleared. The folds of a signal have their own.

export function mark(state, row = rowAt(state)) {
  if (isLoading(state) || row === undefined) return {};
  const marked = new Set(state.marked);
  if (!marked.delete(row)) marked.add(row);
  return { marked };
}

export function markPage(state) {
  if (isLoading(state)) return {};
  const open = read.pageRows(state).filter(read.isOpen(state));
  const marked = new Set([...state.marked, ...open]);
  if (marked.size === state.marked.size) for (const row of open) marked.delete(row);
  return { marked };
}

// Labelling

function obstacle(state, time) {
  if (state.link === "expired") return "this page has expired";
  if (state.link === "silent") return "the server does not answer";
  if (time < state.heldUntil) return "the screen had just changed";
}

function labelObstacle(state, code, rows, { time, drawn }) {
  // What was spared of a page is selected next, and is just what a bouncing key must not take.
  const isBounce = state.lastBatch?.label === code && time < state.lastBatch.time + REACTION_MS;
  if (isBounce && !(state.view === "gallery" && state.marked.size)) return "that was a double press";
  if (state.outbox.some(isReversal)) return "an undo was on its way";
  if (isLoading(state)) return "the queue was not on the screen";
  if (state.view === "scatter" && !state.box) return "drag a box around them first";
  if (!rows.length) return state.atEnd ? "this is the end of the queue" : "the queue is empty";
  if (rows.length > MOST_AT_ONCE) return `one key labels at most ${count(MOST_AT_ONCE)}`;
  const isSeen = (what) => drawn.get(what)?.since <= time;
  const page = new Set(read.pageRows(state));
  const needed = state.view === "scatter" ? [state.queue] : rows.filter((row) => page.has(row));
  if (!needed.every(isSeen)) return "the plot was not on the screen yet";
}

// `screen` is the time of the key, and what was drawn then: since when, and from which card.
export function label(state, code, withShift, screen) {
  const selected = read.selection(state);
  const why = obstacle(state, screen.time) ?? labelObstacle(state, code, selected, screen);
  if (why) return { message: `Not labelled: ${why}` };
  if (withShift && state.ranking === UNSIFTED) return { message: `Not labelled: ${NO_SIGNALS}` };

  const coming = read.unsaved(state);
  const held = (row) => coming.get(row) ?? LABELS[state.mine[row]].code;
  const inBox = state.view === "scatter";
  const mayChange = (row) => !inBox || code === NONE || [NONE, code].includes(held(row));
  const rows = selected.filter(mayChange);
  if (!rows.length) return { message: "Not labelled: you have judged them all otherwise" };

  const group = !inBox && (withShift || read.showsSignals(state));
  const [shown, followers] = [{}, []];
  for (const row of inBox ? [] : rows) {
    const card = screen.drawn.get(row)?.card;
    if (card) shown[row] = card.fingerprint;
    if (card && group) followers.push(...card.members);
  }
  const { ranking } = state;
  const press = { kind: "label", key: newKey(), label: code, rows, shown, followers, ranking, group };
  const unseen = rows.length - Object.keys(shown).length;
  const isSweep = REJECTIONS.includes(code) && rows.length > 1;
  if (!unseen && !isSweep) return send(state, press, screen.time);
  return { asking: { press, inBox, unseen, spared: selected.length - rows.length, census: null } };
}

// A page that is all on the screen, and holds nothing that looks like a pulsar, needs no question.
export function censusCame(state, press, census, time) {
  if (state.asking?.press !== press) return {};
  const isPlain = !state.asking.unseen && !census.known && !census.passing;
  return isPlain ? answer(state, true, time) : { asking: { ...state.asking, census } };
}

// These folds lose their own labels, and so take their signal's.
export function clearExceptions(state, rows) {
  const press = { kind: "label", key: newKey(), label: NONE, rows, shown: {}, followers: [] };
  return { outbox: [...state.outbox, { ...press, wereMarked: [] }] };
}

export function answer(state, yes, time) {
  if (!state.asking) return {};
  const why = yes ? obstacle(state, time) : "cancelled";
  const sent = why ? { message: `Not labelled: ${why}` } : send(state, state.asking.press, time);
  return { ...sent, asking: null };
}

// The page moves on at once, and shows the label only when the server has stored it.
function send(state, press, time) {
  const labelled = new Set([...press.rows, ...press.followers]);
  const marked = new Set([...state.marked].filter((row) => !labelled.has(row)));
  const wereMarked = press.rows.filter((row) => state.marked.has(row));
  const outbox = [...state.outbox, { ...press, wereMarked }];
  const isBatch = state.view === "gallery" && wereMarked.length;
  const lastBatch = isBatch ? { label: press.label, time } : null;
  const sent = { outbox, marked, lastBatch, message: "" };
  if (press.label === NONE || state.view === "scatter") return sent;
  const [next] = read.openFrom({ ...state, outbox }, state.position, 1);
  if (next !== undefined) return { ...sent, ...at(state, next) };
  // Someone who is going through labelled folds again goes on to the next of them.
  const isSecondLook = !press.rows.some(read.isOpen(state));
  const goesOn = isSecondLook && state.position + 1 < state.queue.length;
  return { ...sent, ...(goesOn ? at(state, state.position + 1) : { atEnd: true }) };
}

export function note(state, row, fingerprint, text) {
  const shown = fingerprint === undefined ? {} : { [row]: fingerprint };
  const press = { kind: "label", key: newKey(), note: text, rows: [row], shown, wereMarked: [] };
  const drafts = state.drafts.filter(({ rows }) => rows[0] !== row);
  return { drafts, outbox: [...state.outbox, press] };
}

export function reverse(state, kind, time) {
  const why = obstacle(state, time);
  if (why) return { message: `No ${kind}: ${why}` };
  return { outbox: [...state.outbox, { kind, key: newKey(), time }], message: "" };
}

// What the server says

// The arrays are changed in place: a copy of a million rows at each key would show.
function withChanges(state, { version, rows, mine, theirs }) {
  if (version <= state.version) return {};
  const totals = structuredClone(state.totals);
  const tally = (row, sign) => {
    totals.mine[state.mine[row]] += sign;
    totals.labelled += sign * Boolean(state.mine[row] || state.theirs[row]);
    totals.disputed += sign * read.isDisputed(state, row);
  };
  rows.forEach((row, index) => {
    tally(row, -1);
    [state.mine[row], state.theirs[row]] = [mine[index], theirs[index]];
    tally(row, 1);
  });
  return { version, totals };
}

export const newsCame = (state, { changes, clock, ...rest }) => ({ ...withChanges(state, changes), ...rest });

export function pressesAnswered(state, sent, { changes, done, refusal }, time) {
  const keys = new Set(sent.slice(0, done.length).map((press) => press.key));
  const outbox = state.outbox.filter((press) => !keys.has(press.key));
  const next = { ...(changes && withChanges(state, changes)), outbox };
  if (done.length) Object.assign(next, { message: done.at(-1).message, problem: "" });
  const undone = done.findLast(({ row }, index) => row !== null && isReversal(sent[index]));
  if (undone && !isLoading(state)) Object.assign(next, atRow(state, undone.row));
  if (!refusal) return { ...next, ...resendDrafts({ ...state, outbox }) };

  // What was pressed after it counted on it, so that goes too.
  const lost = outbox.filter((press) => !isReversal(press));
  // Sent again, a note is for whatever its file holds by then.
  const notes = lost.filter((press) => "note" in press).map((press) => ({ ...press, shown: {} }));
  const what = lost.length ? `${pressWords(lost)} not saved` : "Not undone";
  return {
    ...next,
    ...(isLoading(state) ? {} : atRow(state, lost[0]?.rows[0])),
    outbox: [],
    drafts: [...state.drafts, ...notes],
    marked: new Set([...state.marked, ...lost.flatMap((press) => press.wereMarked)]),
    heldUntil: time + REACTION_MS,
    message: "",
    problem: `${what}. ${refusal}`,
  };
}

export const resendDrafts = ({ drafts, outbox }) => ({ outbox: [...drafts, ...outbox], drafts: [] });

export const linkIs = (state, link) => (state.link === "expired" ? {} : { link });
export const fail = (state, problem = "") => ({ problem });
export const tell = (state, message) => ({ message });
export const dismissAdapt = (state) => ({ dismissed: read.adaptNews(state)?.id });

// Reloading

export function restore(state, { marked, notes, ...rest }) {
  return { ...rest, outbox: notes, marked: new Set(marked) };
}
