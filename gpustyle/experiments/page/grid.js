// The pictures along the axes: one axis across, and every combination of the others down.

const MOST_COLUMNS = 16;
const canCross = varying.filter((axis) => axis.labels.length <= MOST_COLUMNS);
const grid = {
  across: canCross.findLast((axis) => axis.name !== "seed") ?? canCross.at(-1) ?? null,
  measure: measures.includes("style") ? "style" : null,
};

function gridControls() {
  const input = (event) => document.documentElement.style.setProperty("--cell", `${event.target.value}px`);
  return [
    canCross.length > 0 && menu("Columns", [...axisOptions(canCross), ["as they fit", null]], grid, "across"),
    menu("Caption", [...measureOptions, ["none", null]], grid, "measure"),
    html("label", {}, "Size", html("input", { type: "range", min: 100, max: 512, value: 300, input })),
  ];
}

function cell(run, order, ...lines) {
  if (!isDone(run)) {
    const state = html("span", { class: run.error ? "bad" : "soft" }, run.error ?? "not run yet");
    return html("div", { class: "cell empty" }, state, lines);
  }
  const attributes = { class: "cell", "aria-label": `Run ${run.number}`, title: caption(run), click: () => view(run, order) };
  return html("button", attributes, picture(run.previews.thumbnail, { width: run.width, height: run.height }), lines);
}

// Where a row or column sits on an axis, with the painting or sample if that is what it is.
function heading(line, axis) {
  const source = ["painting", "sample"].includes(axis.name) && line.find(isDone)?.previews.sources[0];
  const name = html("span", { class: "soft" }, `${axis.name} `);
  return html("div", {}, axis.swept && name, html("b", {}, labelOf(line[0], axis)), source && picture(source));
}

function drawGrid(shown) {
  const { across, measure } = grid;
  const score = (run) => measure && isDone(run) && html("span", { class: "soft" }, `${measure} ${format(run.measures[measure])}`);
  if (!across) {
    const flow = html("div", { class: "grid flow" });
    return [flow, paged(flow, shown, 120, (run) => cell(run, shown, html("span", {}, caption(run)), score(run)))];
  }
  const down = varying.filter((axis) => axis !== across);
  const rows = groups(shown, (run) => down.map((axis) => stepOf(run, axis)).join());
  const columns = groups(shown, (run) => stepOf(run, across));
  const order = rows.flat();
  const table = html("div", { class: "grid" }, down.length > 0 && html("div"),
    columns.map((column) => html("div", { class: "heading column" }, heading(column, across))));
  table.style.gridTemplateColumns =
    `${down.length ? "140px" : ""} repeat(${columns.length}, minmax(calc(var(--cell) / 2), var(--cell)))`;
  const draw = (row) => [
    down.length > 0 && html("div", { class: "heading" }, down.map((axis) => heading(row, axis))),
    row.map((run) => cell(run, order, score(run))),
  ];
  return [table, paged(table, rows, Math.ceil(120 / columns.length), draw)];
}
