// Everything around the view: the header, filters, notices, footer and the question before a press.
import { $, $$, setText } from "./dom.js";
import * as read from "./state.js";
import { LABELS, NONE, QUEUES, ROWS, UNSIFTED, isLoading, isReversal } from "./state.js";
import { count, counted, pressWords } from "./words.js";

const ESCAPES = {
  candidate: "Esc goes back",
  marks: "Esc clears the marks",
  box: "Esc drops the box",
  signal: "Esc leaves the signal",
};
const form = $("#filters");

export function render(state) {
  for (const tab of $$("[data-view]")) tab.ariaPressed = tab.dataset.view === state.view;
  showTotals(state.totals);
  showFilters(state);
  setText($("#position"), placeWords(state));
  setText($("#scope"), scopeWords(state));
  setText($("#reach"), read.showsSignals(state) ? "Label the signal:" : "Label the fold:");
  const inBox = state.box ? " in the box that you drew. Esc drops it" : "";
  setText($("#empty p"), `No candidate passes these filters${inBox}.`);
  const saving = state.outbox.length ? `${count(state.outbox.length)} saving…` : "";
  setText($("#saving"), state.asking && !state.asking.census ? "counting…" : saving);
  setText($("#last"), state.message);
  const problem = linkWords(state) || state.problem;
  $("#problem").hidden = !problem;
  $("#problem button").hidden = state.link !== "fine";
  setText($("#problem span"), problem);
  $("#sifting").hidden = state.ranking !== UNSIFTED;
  $("#sifting").classList.toggle("done", state.isSifted);
  showAdapt(state);
  showQuestion(state);
}

function showTotals({ mine, labelled, disputed }) {
  $$("footer .count").forEach((total, index) => setText(total, count(mine[index + 1])));
  const own = mine.slice(1).reduce((sum, each) => sum + each);
  const share = own === labelled ? "" : `, ${count(own)} by you`;
  setText($("#progress"), `${count(labelled)} of ${count(ROWS)} labelled${share}`);
  $("#disputes").hidden = !disputed;
  setText($("#disputes"), `${count(disputed)} disputed`);
}

function showFilters({ filters, box, ranking, rankings }) {
  $("#box").hidden = !box;
  for (const field of form.elements) {
    const value = filters[field.name] ?? (field.name === "order" ? QUEUES[0] : "");
    if (field.type === "checkbox") field.checked = value !== "";
    else if (field.name && field.value !== value) field.value = value;
  }
  const choices = $("#ranking");
  if (choices.length !== rankings.length + 1) {
    const adapted = rankings.map(({ number }) => new Option(`adapted ${number}`, number));
    choices.replaceChildren(choices.options[0], ...adapted);
  }
  choices.hidden = !rankings.length || ranking === UNSIFTED;
  choices.value = ranking;
}

function placeWords(state) {
  if (isLoading(state)) return "Loading…";
  if (!state.queue.length) return "";
  const parts = [`${count(state.position + 1)} of ${count(state.queue.length)}`];
  if (state.box || state.group) parts[0] += ` in this ${state.box ? "box" : "signal"}`;
  if (state.atEnd) parts.push("end of the queue");
  const marks = state.marked.size;
  if (marks && state.view !== "gallery") parts.push(`${count(marks)} marked in the gallery`);
  else if (marks) {
    const elsewhere = marks - read.pageRows(state).filter((row) => state.marked.has(row)).length;
    parts.push(`${count(marks)} marked${elsewhere ? ` (${count(elsewhere)} not on this page)` : ""}`);
  }
  return parts.join(", ");
}

function scopeWords(state) {
  if (isLoading(state) || !state.queue.length) return "";
  const extent = state.extent && `one fold a signal: ${state.extent}`;
  return [ESCAPES[read.innermost(state)], extent].filter(Boolean).join("; ");
}

function linkWords({ link, outbox }) {
  if (link === "fine") return "";
  const labels = pressWords(outbox.filter((press) => !isReversal(press)));
  const waiting = labels || (outbox.length ? "An undo" : "");
  const open = waiting && `${waiting} not confirmed. `;
  if (link === "expired") {
    return `${open}This page's token has expired. Open the new address that psrvet review printed.`;
  }
  return `${open}The server does not answer; still trying. Is it, or the SSH tunnel, running?`;
}

function showAdapt(state) {
  const { adapt } = state;
  const news = read.adaptNews(state);
  const isRunning = adapt.state === "running";
  $("#adapt").disabled = isRunning;
  $("#adapting").hidden = !news;
  if (!news) return;
  $("#adapting").classList.toggle("problem", adapt.state === "failed");
  setText($("#adapting span"), adaptWords(adapt, news.offer));
  $("#adapting progress").hidden = $("#cancel").hidden = !isRunning;
  if (adapt.fraction === null) $("#adapting progress").removeAttribute("value");
  else $("#adapting progress").value = adapt.fraction;
  $("#adapting .dismiss").hidden = isRunning;
  $("#use-ranking").hidden = !news.offer;
  $("#use-ranking").value = news.offer?.number;
}

function adaptWords({ state, message }, offer) {
  if (state === "idle") return `Adapt made another ranking earlier: ${offer.name}.`;
  return state === "running" ? `Adapting. ${message}. You can go on labelling.` : message;
}

function showQuestion({ asking }) {
  if (!asking?.census) return $("#question").close();
  const { press, inBox, unseen, spared, census } = asking;
  const { name } = LABELS.find(({ code }) => code === press.label);
  const noun = inBox ? "fold" : press.group ? "marked signal" : "marked fold";
  const whole = press.group ? `, with ${counted(census.folds, "fold")},` : "";
  const what = counted(press.rows.length, noun);
  const deed = press.label === NONE ? `Clear your labels of ${what}?` : `Label ${what}${whole} as ${name}?`;
  const passing = counted(census.passing, "passing fold");
  const stakes = form.hide_known
    ? `${counted(census.known, "known pulsar")} and ${passing}`
    : `${passing}. No catalogue was used, so known pulsars are not counted`;
  const remarks = [
    inBox ? "They are those in the box." : unseen && `${count(unseen)} of them are not on this page.`,
    spared && `${count(spared)} that you judged otherwise stay as they are.`,
  ];
  setText($("#question h1"), deed);
  setText($("#question .stakes"), `Among them: ${stakes}.`);
  $("#question .stakes").classList.toggle("problem", census.known + census.passing > 0);
  setText($("#question .remarks"), remarks.filter(Boolean).join(" "));
  if (!$("#question").open) $("#question").showModal();
}
