// The data, and the helpers that the views share. Text enters the page only as text nodes, never as markup.

const { task, axes, runs } = JSON.parse(document.getElementById("data").textContent);
axes.forEach((axis, index) => (axis.index = index));
const varying = axes.filter((axis) => axis.labels.length > 1);
const measures = [...new Set(runs.flatMap((run) => Object.keys(run.measures).filter((name) => run.measures[name] != null)))];
const baselineName = task === "stylize" ? "the photo, only recoloured" : "the sample, only tiled";
const MEANINGS = {
  content: "Higher is better: the photo's forms survive.",
  style: "Higher is better: fine texture is like the source's, whatever the colours.",
  learned_style: "Higher is better: a ResNet's features vary together as in the source.",
  seams: "Lower is better: joins between patches show.",
  repetition: "Lower is better: the share of distinct spots that have a twin.",
  energy: "The solver's final cost. Comparable only under the same weights and blocks.",
  seconds: "Solving and rendering, without preparing the painting or saving.",
  peak_mb: "The most memory that the process held.",
  peak_device_mb: "The most GPU memory that tensors held.",
};

const $ = (selector) => document.querySelector(selector);
const isDone = (run) => run.status === "done";
const stepOf = (run, axis) => run.at[axis.index];
const labelOf = (run, axis) => String(axis.labels[stepOf(run, axis)]);
const caption = (run, shown = varying) =>
  shown.map((axis) => (axis.swept ? `${axis.name} = ` : "") + labelOf(run, axis)).join(" · ");
const address = (path) => path.split("/").map(encodeURIComponent).join("/");

function format(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  return size >= 100 ? Math.round(value).toLocaleString("en") : value.toFixed(size >= 10 ? 1 : 3);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const picture = (path, attributes = {}) =>
  html("img", { loading: "lazy", decoding: "async", alt: "", ...attributes, src: address(path) });

// A menu of [text, value] pairs that keeps its choice in state[key].
function menu(title, options, state, key) {
  const change = () => {
    state[key] = options[select.selectedIndex][1];
    redraw();
  };
  const select = html("select", { change, "aria-label": title }, options.map(([text]) => html("option", {}, text)));
  select.selectedIndex = options.findIndex(([, value]) => value === state[key]);
  return html("label", {}, title, select);
}
const axisOptions = (list) => list.map((axis) => [axis.name, axis]);
const measureOptions = measures.map((name) => [name, name]);

// Adds items a page at a time as the reader nears the end, so that thousands of runs cost no more than a hundred.
function paged(parent, items, size, draw) {
  let shown = 0;
  const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && add(), { rootMargin: "800px" });
  const more = html("button", { class: "more", click: add });
  function add() {
    fill(parent, {}, items.slice(shown, (shown += size)).map(draw));
    more.textContent = "Show more";
    more.hidden = shown >= items.length;
    if (more.hidden) watcher.disconnect();
  }
  watcher.observe(more);
  add();
  return more;
}

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) (found.get(keyOf(item)) ?? found.set(keyOf(item), []).get(keyOf(item))).push(item);
  return [...found.values()];
}
