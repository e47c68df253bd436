// Keys, buttons and fields. Each asks for a transition, and changes nothing itself.
import { $, $$ } from "./dom.js";
import * as scatter from "./scatter.js";
import { redraw, screenAt } from "./screen.js";
import { Refusal, request } from "./server.js";
import { LABELS, NONE, isLoading, rowAt } from "./state.js";
import { act, state } from "./store.js";
import { fetchNews } from "./sync.js";
import { counted } from "./words.js";

// The keyboard has one owner at a time: a field that is being typed in, or else the candidates.
const FIELDS = "input:not([type=checkbox]), select";
const form = $("#filters");
let isPointing = false;

// What is chosen with the mouse is finished. What is typed in a menu may have more letters to come.
function handBack(control) {
  if (isPointing) control.blur();
}

function search() {
  form.classList.add("open");
  form.text.focus();
}

const GALLERY_KEYS = {
  arrowdown: () => act.step(state.grid.columns),
  arrowup: () => act.step(-state.grid.columns),
  pagedown: () => act.page(1),
  pageup: () => act.page(-1),
  " ": () => act.mark(),
  a: () => act.markPage(),
};
const KEYS = {
  arrowright: () => act.step(1),
  arrowleft: () => act.step(-1),
  home: () => act.moveTo(0),
  end: () => act.moveTo(Infinity),
  c: () => act.show("candidate"),
  enter: () => act.open(),
  g: () => act.show("gallery"),
  p: () => act.show("scatter"),
  m: () => act.showMembers(),
  o: () => act.turnOriginal(),
  q: () => act.nextQueue(),
  u: (event) => act.reverse(event.shiftKey ? "redo" : "undo", event.timeStamp),
  y: (event) => act.reverse("redo", event.timeStamp),
  t: writeNote,
  escape: () => act.back(),
  "/": search,
  "?": () => $("#help").showModal(),
};
const NEED_THE_QUEUE = ["home", "end", "enter", "m", " ", "a"];

// Where there is no field to type in, the typing must still not be taken for labels.
function writeNote() {
  if ($("#note").checkVisibility()) $("#note").focus();
  else $("#no-note").showModal();
}

function labelOfKey(key, code) {
  if (key === "x") return NONE;
  const digit = /^(?:Digit|Numpad)([1-5])$/.exec(code)?.[1];
  // A keypad without Num Lock gives End and the arrows.
  if (digit && key.length === 1) return LABELS[digit].code;
  return $$("[data-key]").find((button) => button.dataset.key === key)?.dataset.label;
}

function onKey(event) {
  const key = event.key.toLowerCase();
  const pressesControl = event.target.matches("button, [type=checkbox]") && ["enter", " "].includes(key);
  isPointing = false;
  if (pressesControl && event.repeat) event.preventDefault();
  if (pressesControl) return;
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (state.asking) {
    // The question is not on the screen yet.
    if (key === "escape") act.answer(false);
    return;
  }
  if (event.target.matches(FIELDS)) {
    if ((key !== "enter" && key !== "escape") || event.isComposing) return;
    event.preventDefault();
    if (key === "escape" && event.target.id === "note") $("#note").value = $("#note").defaultValue;
    event.target.blur();
    return key === "enter" ? act.resendDrafts() : undefined;
  }
  const action = (state.view === "gallery" && GALLERY_KEYS[key]) || KEYS[key];
  const move = /^(arrow|page)/.test(key);
  const code = labelOfKey(key, event.code);
  if (!code && !action) return;
  event.preventDefault();
  // Or the next Space would be for the control that still has the focus.
  event.target.blur();
  if (isLoading(state) && (move || NEED_THE_QUEUE.includes(key))) return act.lose(event.timeStamp);
  // A key that is held down may move, and nothing else.
  if (event.repeat && !move) return;
  // On a French keyboard a plain digit takes Shift.
  if (code) act.label(code, event.shiftKey && !/^\d$/.test(key), screenAt(event.timeStamp));
  else action(event);
}

function onClick(event) {
  const button = event.target.closest("button");
  const { act: transition, with: detail, view, label, layout, reverse, command } = button?.dataset ?? {};
  if (button) handBack(button);
  if (transition) act[transition](detail && JSON.parse(detail));
  if (view) act.show(view);
  if (reverse) act.reverse(reverse, event.timeStamp);
  if (command) request(command, { body: {} }).then(() => act.fail(), report).then(fetchNews);
  if (layout) download(layout).catch(report);
  if (label && event.detail > 1) act.tell("Not labelled again: that was a double click");
  else if (label) act.label(label, event.shiftKey, screenAt(event.timeStamp));

  const tile = event.target.closest(".tile");
  if (!tile) return;
  const row = Number(tile.dataset.row);
  act.point(row);
  if (button || event.shiftKey || event.ctrlKey || event.metaKey) act.mark(row);
  else if (event.detail > 1) act.open(row);
}

function report(error) {
  act.fail(error instanceof Refusal ? error.message : "The server did not answer; try again.");
}

async function download(layout) {
  if (state.outbox.length) return act.tell("Not exported: wait until the labels are saved");
  const response = await request(`export/${layout}`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = layout === "csv" ? "labels.csv" : `labels-${layout}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  const { disputed } = state.totals;
  if (disputed) act.tell(`${counted(disputed, "disputed fold")} exported without a label`);
}

// A note is for the fold that was selected when it was begun, whatever the screen does meanwhile.
let notedRow;
const notedCard = () => (Number($("#candidate").dataset.row) === notedRow ? $("#candidate").dataset : {});

function beginNote({ target }) {
  notedRow = rowAt(state);
  if (!notedCard().row) target.value = target.defaultValue = "";
}

export function saveNote() {
  const field = $("#note");
  const text = field.value.trim().toWellFormed();
  if (text !== field.defaultValue) act.note(notedRow, notedCard().fingerprint, text);
  field.defaultValue = text;
  redraw();
}

export function listen() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("pointerdown", () => (isPointing = true));
  document.addEventListener("click", onClick);
  $("#show-help").onclick = KEYS["?"];
  $("#show-filters").onclick = () => form.classList.toggle("open");
  $("#use-ranking").onclick = $("#ranking").onchange = ({ target }) => {
    act.useRanking(Number(target.value));
    handBack(target);
  };
  $("#question .yes").onclick = (event) => act.answer(true, event.timeStamp);
  $("#question").oncancel = () => act.answer(false);
  $("#note").onfocus = beginNote;
  $("#note").onblur = saveNote;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    act.filter(Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== "")));
    if (target.matches("select, [type=checkbox]")) handBack(target);
  };
  scatter.listen({ onOpen: act.open, onDrag: act.drag, onHover: redraw });
}
