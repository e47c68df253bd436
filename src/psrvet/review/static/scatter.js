// Period against DM for the whole queue. A drag narrows the queue to a box, and zooms in on it.
import { $, $$ } from "./dom.js";
import { cardPath, fetched } from "./fetched.js";
import { LABELS, isDisputed, othersLabels } from "./state.js";

const MARGIN = { left: 64, right: 20, top: 34, bottom: 48 };
const REACH = 8;
const CROWD = 20_000;
const SHADES = ["#c3cad9", "#9aa6c0", "#5f719c", "#2f4172", "#0b1630"];
const canvas = $("#scatter canvas");
const selection = $("#scatter .selection");
const preview = $("#scatter .preview");
let state; // As it was drawn.
let size;
let hovered; // A row, and where the pointer is.
let points; // Period (ms), DM and score of each row of the table.
let x, y; // The two scales.
let placed = []; // Pixel x and y of each position in the queue.

const css = (name, of = canvas) => getComputedStyle(of).getPropertyValue(`--${name}`);

const pointsPath = ({ ranking }) => `points?ranking=${ranking}`;

export function wants(now) {
  return [pointsPath(now), ...(hovered ? [cardPath(now, hovered.row, "tile")] : [])];
}

function scale(column, bend, unbend, from, to) {
  let [low, high] = [Infinity, -Infinity];
  for (const row of state.queue) {
    const value = bend(points[3 * row + column]);
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  if (low > high) [low, high] = [0, 7];
  const room = 0.03 * (high - low) || 0.01;
  [low, high] = [low - room, high + room];
  return {
    pixel: (value) => from + ((bend(value) - low) / (high - low)) * (to - from),
    value: (pixel) => unbend(low + ((pixel - from) / (to - from)) * (high - low)),
    ticks: ticks(unbend(low), unbend(high)),
  };
}

function ticks(low, high) {
  if (high > 12 * Math.max(low, 1)) {
    const decades = [...(low > 0.05 ? [0.1] : []), 1, 10, 100, 1e3, 1e4, 1e5];
    const round = decades.flatMap((value) => [value, 2 * value, 5 * value]);
    return [0, ...round].filter((value) => low <= value && value <= high);
  }
  const decade = 10 ** Math.floor(Math.log10((high - low) / 8));
  const step = [1, 2, 5, 10].map((n) => n * decade).find((size) => (high - low) / size <= 10);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

// Returns what is now on the screen: the queue as a whole, and no fold's plot.
export function render(now) {
  points = fetched(pointsPath(now));
  canvas.classList.toggle("loading", !points?.length);
  if (!points?.length) return [];
  const room = `${canvas.clientWidth} ${canvas.clientHeight}`;
  // A million points take too long to place or draw at every frame.
  const hasMoved = room !== size || now.queue !== state.queue;
  if (hasMoved || now.version !== state.version || now.position !== state.position) {
    [state, size] = [now, room];
    if (hasMoved) place();
    draw();
  }
  showPreview(now);
  return [[now.queue, points]];
}

const corner = () => [canvas.clientWidth - MARGIN.right, canvas.clientHeight - MARGIN.bottom];

function place() {
  const [right, bottom] = corner();
  x = scale(0, Math.log, Math.exp, MARGIN.left, right);
  // Like a logarithm, but DM 0 has a place.
  y = scale(1, Math.asinh, Math.sinh, bottom, MARGIN.top);
  placed = new Float32Array(2 * state.queue.length);
  state.queue.forEach((row, at) => {
    placed[2 * at] = x.pixel(points[3 * row]);
    placed[2 * at + 1] = y.pixel(points[3 * row + 1]);
  });
  hovered = undefined;
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.putImageData(pointsImage(), 0, 0);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.strokeStyle = css("accent");
  pen.arc(placed[2 * state.position], placed[2 * state.position + 1], 8, 0, 2 * Math.PI);
  pen.stroke();
  pen.globalCompositeOperation = "destination-over";
  drawAxes(pen, ...corner());
}

function drawAxes(pen, right, bottom) {
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.fillStyle = css("line");
  for (const tick of x.ticks) pen.fillRect(x.pixel(tick), MARGIN.top, 0.5, bottom - MARGIN.top);
  for (const tick of y.ticks) pen.fillRect(MARGIN.left, y.pixel(tick), right - MARGIN.left, 0.5);
  pen.fillStyle = css("muted");
  pen.textBaseline = "middle";
  pen.textAlign = "right";
  for (const tick of y.ticks) pen.fillText(tick, MARGIN.left - 7, y.pixel(tick));
  pen.textAlign = "center";
  for (const tick of x.ticks) pen.fillText(tick, x.pixel(tick), bottom + 13);
}

// Pixel by pixel: a call of the pen for each of a million points would take seconds.
function pointsImage() {
  const labels = $$("footer [data-label]").map((button) => css("label", button));
  const colors = [...SHADES, ...labels, css("disputed")];
  const { queue, mine, theirs } = state;
  const layers = colors.map(() => []);
  const top = SHADES.length - 1;
  queue.forEach((row, at) => {
    const other = theirs[row] && othersLabels(state, row)[0];
    const label = other && isDisputed(state, row) ? LABELS.length : mine[row] || other;
    const shade = Math.floor(points[3 * row + 2] * SHADES.length) || 0;
    layers[label ? top + label : Math.max(0, Math.min(top, shade))].push(at);
  });
  const [width, ratio] = [canvas.width, devicePixelRatio];
  const image = new ImageData(width, canvas.height);
  const pixels = new Uint32Array(image.data.buffer);
  const radius = queue.length > CROWD ? 1 : queue.length > CROWD / 10 ? 2 : 3;
  layers.forEach((positions, layer) => {
    const channels = [...colors[layer].match(/\w\w/g).map((pair) => parseInt(pair, 16)), 255];
    const [color] = new Uint32Array(Uint8Array.from(channels).buffer);
    const offsets = disc(Math.round((layer > top ? radius + 1 : radius) * ratio), width);
    for (const at of positions) {
      const centre = Math.round(placed[2 * at + 1] * ratio) * width + Math.round(placed[2 * at] * ratio);
      if (centre > 0) for (const offset of offsets) pixels[centre + offset] = color;
    }
  });
  return image;
}

function disc(radius, width) {
  const steps = Array.from({ length: 2 * radius + 1 }, (_, index) => index - radius);
  return steps.flatMap((y) => steps.filter((x) => Math.hypot(x, y) < radius + 0.4).map((x) => y * width + x));
}

function nearest({ offsetX, offsetY }) {
  let [best, least] = [undefined, REACH ** 2];
  for (let at = 0; at < placed.length / 2; at++) {
    const distance = (placed[2 * at] - offsetX) ** 2 + (placed[2 * at + 1] - offsetY) ** 2;
    if (distance < least) [best, least] = [at, distance];
  }
  return best;
}

function showPreview(now) {
  const card = hovered && fetched(cardPath(now, hovered.row, "tile"));
  preview.hidden = !card?.html;
  if (preview.hidden) return;
  preview.innerHTML = card.html;
  const beside = (at, size, room) => `${at + size + 16 < room ? at + 16 : at - size - 16}px`;
  preview.style.left = beside(hovered.offsetX, preview.offsetWidth, canvas.clientWidth);
  preview.style.top = beside(hovered.offsetY, preview.offsetHeight, canvas.clientHeight);
}

function boxBetween(start, { offsetX, offsetY }) {
  const [left, top] = [Math.min(start.x, offsetX), Math.min(start.y, offsetY)];
  return { left, top, width: Math.abs(offsetX - start.x), height: Math.abs(offsetY - start.y) };
}

export function listen({ onOpen, onDrag, onHover }) {
  let start;
  const hover = (event) => {
    const row = state?.queue[nearest(event)];
    hovered = row === undefined ? row : { row, offsetX: event.offsetX, offsetY: event.offsetY };
    onHover();
  };
  canvas.onpointerdown = (event) => {
    if (canvas.matches(".loading")) return;
    start = { x: event.offsetX, y: event.offsetY };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointerleave = () => hover({});
  canvas.onpointermove = (event) => {
    hover(start ? {} : event);
    if (!start) return;
    for (const [side, pixels] of Object.entries(boxBetween(start, event))) {
      selection.style[side] = `${pixels}px`;
    }
    selection.hidden = false;
  };
  canvas.onpointerup = (event) => {
    if (!start) return;
    const { left, top, width, height } = boxBetween(start, event);
    start = undefined;
    selection.hidden = true;
    if (width + height > REACH) {
      onDrag([x.value(left), x.value(left + width), y.value(top + height), y.value(top)]);
    } else if (nearest(event) !== undefined) onOpen(state.queue[nearest(event)]);
  };
}
