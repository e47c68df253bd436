// Controls and the server ask for transitions; the screen and the requests follow from the state.
import { listen, saveNote } from "./controls.js";
import { $ } from "./dom.js";
import { onArrival } from "./fetched.js";
import { grid } from "./gallery.js";
import { redraw } from "./screen.js";
import { act, onChange, state } from "./store.js";
import { fetchNews, loadCensus, loadQueue, poll, sendLastPresses, sendPresses } from "./sync.js";
import { place, remember } from "./visit.js";

for (const follower of [sendPresses, loadCensus, loadQueue, redraw]) onChange(follower);
onArrival(redraw);
new ResizeObserver(redraw).observe($("main"));
addEventListener("resize", () => act.resize(grid()));
document.addEventListener("visibilitychange", () => document.hidden || fetchNews());
addEventListener("beforeunload", (event) => {
  if (state.outbox.length && state.link === "silent") event.preventDefault();
});
addEventListener("pagehide", () => {
  saveNote();
  remember(state);
  sendLastPresses();
});

if (place) act.restore(place);
act.resize(grid());
listen();
poll();
