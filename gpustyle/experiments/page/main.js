// The summary, the filters, and the choice of view.

const VIEWS = { grid: drawGrid, table: drawTable, plot: drawPlot };
const filters = axes.map(() => null);

function redraw() {
  const chosen = Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? "grid";
  const shown = runs.filter((run) => filters.every((step, index) => step == null || run.at[index] === step));
  for (const [name, draw] of Object.entries(VIEWS)) {
    $(`nav [href="#${name}"]`).setAttribute("aria-current", name === chosen);
    $(`[data-view="${name}"]`).hidden = name !== chosen;
    $(`[data-view="${name}"] .content`).replaceChildren(...(name === chosen ? draw(shown) : []));
  }
}

const tally = (status, words, style) => {
  const count = runs.filter((run) => run.status === status).length;
  return count > 0 && [" · ", html("span", { class: style }, `${count.toLocaleString("en")} ${words}`)];
};
fill($("#summary"), {}, [
  `${runs.length.toLocaleString("en")} ${runs.length === 1 ? "run" : "runs"}`,
  axes.filter((axis) => !varying.includes(axis)).map((axis) => ` · ${caption(runs[0], [axis])}`),
  tally("failed", "failed", "bad"),
  tally("pending", "not run yet"),
]);
if (varying.length > 1) {
  const options = (axis) => [["all", null], ...axis.labels.map((label, step) => [String(label), step])];
  fill($("#filters"), {}, varying.map((axis) => menu(axis.name, options(axis), filters, axis.index)));
}
fill($('[data-view="grid"] .controls'), {}, gridControls());
fill($('[data-view="plot"] .controls'), {}, plotControls());
addEventListener("hashchange", redraw);
redraw();
