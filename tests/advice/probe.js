// Put at the head of a report. It leaves what it saw, as JSON, in the attribute data-seen.
const troubles = [];
window.alert = () => troubles.push("markup ran");
addEventListener("error", (event) => troubles.push(event.message ?? "a load failed"), true);
addEventListener("securitypolicyviolation", (event) => troubles.push(`asked for ${event.blockedURI}`));

const channels = (colour) => colour.match(/\d+/g).slice(0, 3).map(Number);

function luminance(colour) {
  const [r, g, b] = channels(colour).map((c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}

// The cells whose top edge is painted in the colour of the legend's cross.
function paintedFaults(canvas) {
  const fault = channels(getComputedStyle(document.querySelector(".cross")).backgroundColor).join();
  const cells = [...canvas.dataset.cells.split(" ").keys()];
  const top = (cell) => canvas.getContext("2d").getImageData(((cell + 0.5) * canvas.width) / cells.length, 0, 1, 1);
  return cells.filter((cell) => top(cell).data.slice(0, 3).join() === fault);
}

function look() {
  const canvases = [...document.querySelector(".heat").querySelectorAll("canvas")];
  if (!canvases[0].width) return setTimeout(look, 20);
  const { left, width } = canvases[0].getBoundingClientRect();
  canvases[0].dispatchEvent(new PointerEvent("pointermove", { bubbles: true, clientX: left + 0.6 * width }));
  const ground = luminance(getComputedStyle(document.querySelector("section")).backgroundColor);
  const inks = [...document.querySelectorAll("a, td, th, .badge, .muted")].map((e) => luminance(getComputedStyle(e).color));
  const seen = {
    troubles: [...troubles, ...performance.getEntriesByType("resource").map((entry) => entry.name)],
    background: getComputedStyle(document.body).backgroundColor,
    contrast: Math.min(...inks.map((ink) => Math.max(ink / ground, ground / ink))),
    labels: canvases.slice(0, 3).map((canvas) => canvas.previousSibling.textContent),
    faults: canvases.slice(0, 3).map(paintedFaults),
    readout: document.querySelector("output").textContent,
    cells: canvases.reduce((sum, canvas) => sum + canvas.dataset.cells.split(" ").length, 0),
    drawn: canvases.filter((canvas) => canvas.width).length,
    elements: document.querySelectorAll("*").length,
  };
  document.documentElement.dataset.seen = encodeURIComponent(JSON.stringify(seen));
}
addEventListener("load", look);
