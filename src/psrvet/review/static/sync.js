// Keeping the state and the server in step: presses go out, and labels and queues come in.
import { forgetAll } from "./fetched.js";
import { Refusal, json, pause, request } from "./server.js";
import { isReversal, query } from "./state.js";
import { act, state } from "./store.js";
import { tab } from "./visit.js";

const POLL_MS = 1000;
const RETRY_MS = 400;
const TYPING_MS = 120;
// After these, the page says that there is no answer; after the last it asks again.
const PATIENCE_MS = { press: 1500, poll: 3000, request: 10_000 };
// An undo that reaches the server later than this is dropped there.
const UNDO_HOLDS_MS = 3000;

let clock = { offset: 0, roundTrip: Infinity };
const overdue = new Set();

// Asks until there is an answer, which is safe since every press has its key.
async function insist(patience, ask) {
  const timer = setTimeout(() => {
    overdue.add(ask);
    act.linkIs("silent");
  }, patience);
  try {
    for (let tries = 0; state.link !== "expired"; tries++) {
      try {
        return await ask(AbortSignal.timeout(PATIENCE_MS.request));
      } catch (error) {
        if (error instanceof Refusal) throw error;
        if (tries) await pause(RETRY_MS);
      }
    }
  } finally {
    clearTimeout(timer);
    if (overdue.delete(ask) && !overdue.size) act.linkIs("fine");
  }
}

export async function fetchNews() {
  await insist(PATIENCE_MS.poll, async (signal) => {
    const asked = performance.now();
    const news = await json(`news?since=${Math.max(state.version, 0)}`, { signal });
    const now = performance.now();
    clock = { offset: 1e3 * news.clock - now, roundTrip: Math.min(clock.roundTrip, now - asked) };
    act.newsCame(news);
  }).catch((error) => act.fail(error.message));
}

export async function poll() {
  while (state.link !== "expired") {
    if (!document.hidden || state.version < 0) await fetchNews();
    await pause(POLL_MS);
  }
}

function letter(presses) {
  const allowed = clock.offset + 2 * clock.roundTrip + UNDO_HOLDS_MS;
  const sent = presses.map(({ followers, wereMarked, time, ...press }) =>
    isReversal(press) ? { ...press, deadline: (time + allowed) / 1e3 } : press,
  );
  return { tab, since: Math.max(state.version, 0), presses: sent };
}

let sending = false;

// All that are waiting go together, so a slow link costs no keys.
export async function sendPresses() {
  if (sending) return;
  sending = true;
  while (state.outbox.length && state.link !== "expired") {
    const sent = state.outbox;
    await insist(PATIENCE_MS.press, async (signal) => {
      const answer = await json("presses", { body: letter(sent), signal }).catch((error) => {
        if (error instanceof Refusal) return { done: [], refusal: error.message };
        throw error;
      });
      if (answer.refusal) forgetAll(); // A file may have changed under its plot.
      act.pressesAnswered(sent, answer, performance.now());
    });
  }
  sending = false;
}

export function sendLastPresses() {
  const presses = [...state.outbox, ...state.drafts];
  if (presses.length) request("presses", { body: letter(presses), keepalive: true }).catch(() => {});
}

let counting = null;

export async function loadCensus() {
  const press = state.asking?.press;
  if (!press || press === counting) return;
  counting = press;
  const { followers, ...body } = press;
  const ask = (signal) => json("census", { body, signal });
  const census = await insist(PATIENCE_MS.press, ask).catch((error) => act.fail(error.message));
  if (census) act.censusCame(press, census, performance.now());
  else act.answer(false);
}

let loading = null;

export async function loadQueue() {
  const asked = query(state);
  // The labels come first, since the place to start from depends on them.
  if (state.version < 0 || loading?.asked === asked) return;
  loading?.stop.abort();
  if (asked === state.answered) return void (loading = null);
  const { signal } = (loading = { asked, stop: new AbortController() }).stop;
  if (document.activeElement.matches("#filters input")) await pause(TYPING_MS);
  while (!signal.aborted && state.link !== "expired") {
    const keep = state.wanted === null ? "" : `&keep=${state.wanted}`;
    try {
      const answer = await request(`queue?${asked}${keep}`, { signal });
      const queue = new Int32Array(await answer.arrayBuffer());
      if (!signal.aborted) loading = null;
      return act.queueCame(asked, queue, answer.headers.get("Extent") ?? "");
    } catch (error) {
      if (error instanceof Refusal) return act.queueRefused(asked, error.message);
      await pause(RETRY_MS);
    }
  }
}
