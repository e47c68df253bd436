// Plots and whatever else is fetched to be drawn. Asking early is what makes the next one instant.
import { Refusal, pause, request } from "./server.js";
import { act } from "./store.js";

// A browser makes six requests at once, and presses and news must not wait behind plots.
const AT_ONCE = 4;
const KEPT = 200;
const RETRY_MS = 1000;
const PATIENCE_MS = 60_000;

const kept = new Map();
const coming = new Set();
let wanted = [];
let arrived = () => {};

export const onArrival = (listener) => (arrived = listener);
export const fetched = (path) => kept.get(path);
export const forgetAll = () => kept.clear();

export function cardPath(state, row, shape) {
  return `candidates/${row}?ranking=${state.ranking}&shape=${shape}`;
}

// The most urgent first.
export function want(paths) {
  wanted = paths;
  for (const path of paths) {
    if (coming.size < AT_ONCE && !kept.has(path) && !coming.has(path)) load(path);
  }
}

async function load(path) {
  coming.add(path);
  const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
  try {
    const answer = await request(path, options);
    const isNumbers = path.startsWith("points");
    kept.set(path, isNumbers ? new Float64Array(await answer.arrayBuffer()) : await answer.json());
  } catch (error) {
    if (error instanceof Refusal) {
      kept.set(path, { refusal: error.message });
      act.fail(`Not drawn. ${error.message}`);
    } else await pause(RETRY_MS);
  }
  for (const old of kept.keys()) {
    if (kept.size > KEPT && !wanted.includes(old)) kept.delete(old);
  }
  coming.delete(path);
  want(wanted);
  arrived();
}
