// The runs, and what their measures mean.

const { task, axes, runs } = JSON.parse($("#data").textContent);
axes.forEach((axis, index) => (axis.index = index));
const varying = axes.filter((axis) => axis.labels.length > 1);
const runsById = new Map(runs.map((run) => [run.id, run]));
const measures = [...new Set(runs.flatMap((run) => Object.keys(run.measures).filter((name) => run.measures[name] != null)))];
const isTexture = task !== "stylize";
const baselineName = isTexture ? "the sample, only tiled" : "the photo, only recoloured";

const HIGHER_IS_BETTER = new Set(["content", "style", "learned_style"]);
const MEANINGS = {
  content: "The photo's forms survive.",
  style: "The marks are like the source's, in shape and in how their colours vary.",
  learned_style: "A ResNet's features vary together as in the source.",
  seams: "Joins between patches show.",
  repetition: "The share of distinct spots that have a twin.",
  energy: "The solver's final cost. Comparable only under the same weights and blocks.",
  seconds: "Solving and rendering, without preparing the painting or saving.",
  peak_mb: "The most memory that the process held.",
  peak_device_mb: "The most GPU memory that tensors held.",
};
const meaning = (measure) => `${MEANINGS[measure]} ${HIGHER_IS_BETTER.has(measure) ? "Higher" : "Lower"} is better.`;

const isDone = (run) => run.status === "done";
const stepOf = (run, axis) => run.at[axis.index];
const labelOf = (run, axis) => String(axis.labels[stepOf(run, axis)]);
const caption = (run, shown = varying) =>
  shown.map((axis) => (axis.swept ? `${axis.name} = ` : "") + labelOf(run, axis)).join(" · ");
const fileUrl = (path) => path.split("/").map(encodeURIComponent).join("/");

function format(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  return size >= 100 ? Math.round(value).toLocaleString("en") : value.toFixed(size >= 10 ? 1 : 3);
}

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) (found.get(keyOf(item)) ?? found.set(keyOf(item), []).get(keyOf(item))).push(item);
  return [...found.values()];
}
