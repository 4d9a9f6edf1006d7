// Draws the later rows of heat maps only when they come into view, so that a large map opens at once.
"use strict";

const numbers = (text) => (text ? text.split(" ").map(Number) : []);

function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function layout(canvas) {
  const { largest, buckets, span } = canvas.closest(".heat").dataset;
  return { largest: Number(largest), span: Number(span), columns: Math.ceil(buckets / span) };
}

function draw(canvas) {
  const { largest, columns } = layout(canvas);
  const scale = devicePixelRatio;
  const width = (canvas.width = canvas.clientWidth * scale);
  const height = (canvas.height = canvas.clientHeight * scale);
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(name);
  const [cold, hot] = [colour("--cold"), colour("--hot")];
  const pen = canvas.getContext("2d");
  const edge = (cell) => Math.round((cell * width) / columns);
  const gap = width / columns > 8 ? scale : 0;
  const fill = (cell, style, alpha) => {
    Object.assign(pen, { fillStyle: style, globalAlpha: alpha });
    pen.fillRect(edge(cell), 0, edge(cell + 1) - edge(cell) - gap, height);
  };
  numbers(canvas.dataset.cells).forEach((bytes, cell) => {
    fill(cell, cold, 1);
    fill(cell, hot, bytes / Math.max(largest, 1));
  });

  // A fault is at least as wide as its cross, however narrow its cell.
  for (const cell of numbers(canvas.dataset.faulty)) {
    const middle = Math.min(Math.max(edge(cell + 0.5), height / 2), width - height / 2);
    const [x, y, arm] = [middle, height / 2, height / 4];
    fill(cell, colour("--bad"), 1);
    pen.fillRect(x - 1.6 * arm, 0, 3.2 * arm, height);
    Object.assign(pen, { strokeStyle: colour("--card"), lineWidth: 1.75 * scale });
    pen.stroke(new Path2D(`M${x - arm} ${y - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`));
  }
}

function describe({ target: canvas, offsetX }) {
  if (!(canvas instanceof HTMLCanvasElement)) return;
  const { span, columns } = layout(canvas);
  const cell = Math.floor((offsetX * columns) / canvas.clientWidth);
  const bytes = numbers(canvas.dataset.cells)[cell];
  const buckets = span > 1 ? `largest of ${span} buckets from ${cell * span}` : `bucket ${cell}`;
  const fault = numbers(canvas.dataset.faulty).includes(cell) ? ", faulty" : "";
  canvas.closest(".heat").querySelector("output").textContent =
    bytes === undefined ? "" : `${canvas.previousSibling.textContent}, ${buckets}: ${size(bytes)}${fault}`;
}

const DRAWN_AT_ONCE = 60;
const canvases = [...document.querySelectorAll(".heat canvas")];
const watcher = new IntersectionObserver((rows) => {
  for (const { isIntersecting, target } of rows) if (isIntersecting) draw(target);
});

function redraw() {
  watcher.disconnect();
  canvases.slice(0, DRAWN_AT_ONCE).forEach(draw);
  canvases.forEach((canvas) => watcher.observe(canvas));
}

for (const map of document.querySelectorAll(".heat")) {
  map.querySelector(".largest").textContent = size(Number(map.dataset.largest));
  map.addEventListener("pointermove", describe);
}
addEventListener("resize", redraw);
addEventListener("beforeprint", () => canvases.forEach(draw));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
redraw();
