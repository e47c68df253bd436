// On the candidate's card: what people have said of the fold, and of the rest of its signal.
import { $, element } from "./dom.js";
import { fetched } from "./fetched.js";
import { LABELS, NONE, unsavedNotes } from "./state.js";
import { count, counted } from "./words.js";

const MOST_NOTES = 5;
const NOTHING = { fold: [], others: [] };
let shown = {};

const nameOf = (label) => LABELS.find(({ code }) => code === label).name;

export const opinionsPath = ({ ranking, version }, row) =>
  version > 0 ? `opinions/${row}?ranking=${ranking}&version=${version}` : null;

export function showOpinions(state, row) {
  const path = opinionsPath(state, row);
  const answer = path && fetched(path);
  // While newer ones are on their way, those of the same fold stay.
  const kept = path && !answer && row === shown.row ? shown.opinions : NOTHING;
  const opinions = answer?.fold ? answer : kept;
  if (answer || kept === NOTHING) showNote(state, row, opinions.fold);
  $("#note-refused").hidden = !state.drafts.some(({ rows }) => rows[0] === row);
  if (opinions === shown.opinions) return;
  shown = { row, opinions };
  const notes = opinions.others.filter(({ note }) => note).slice(0, MOST_NOTES);
  $(".opinions").replaceChildren(
    ...opinions.fold.map(opinionLine),
    ...exceptionLines(opinions),
    ...notes.map(({ user, note }) => element("li", "", `${user}, on another fold: ${note}`)),
  );
}

function showNote(state, row, opinions) {
  if (document.activeElement === $("#note")) return;
  const typed = unsavedNotes(state).findLast(({ rows }) => rows[0] === row);
  const stored = opinions.find((each) => each.is_mine);
  $("#note").value = $("#note").defaultValue = (typed ?? stored)?.note ?? "";
}

function opinionLine({ user, label, time, note, of_signal, is_own, is_mine }) {
  const when = new Date(1e3 * time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  const signal = of_signal === NONE ? "" : `${nameOf(of_signal)} signal`;
  const own = is_own ? nameOf(label) + (signal && " for this fold, as an exception") : "";
  const words = [signal, own].filter(Boolean).join("; ") || "no label";
  const line = element("li", "", element("b", "", `${user}: ${words} `), element("span", "hint", when));
  if (note && !is_mine) line.append(element("p", "", note));
  return line;
}

function exceptionLines({ fold, others }) {
  const own = others.filter(({ is_own }) => is_own);
  const lines = [...Map.groupBy(own, ({ user }) => user)].map(([user, folds]) => {
    const tally = [...Map.groupBy(folds, ({ label }) => nameOf(label))];
    const labels = tally.map(([name, alike]) => `${count(alike.length)} ${name}`).join(", ");
    const kind = folds[0].of_signal === NONE ? "other labelled fold" : "exception";
    return element("li", "exceptions", `${user}: ${counted(folds.length, kind)} (${labels})`);
  });
  const mine = [...fold, ...own].filter((each) => each.is_mine && each.is_own && each.of_signal !== NONE);
  if (!mine.length) return lines;
  const button = element("button", "", `Clear my ${counted(mine.length, "exception")}`);
  button.dataset.exceptions = JSON.stringify(mine.map(({ row }) => row));
  return [...lines, element("li", "", button)];
}
