// The pictures along the axes: one axis across, and every combination of the others down.

const MOST_COLUMNS = 16;
const USUAL_CELL = 300;
const canCross = varying.filter((axis) => axis.labels.length <= MOST_COLUMNS);
const usualAcross = canCross.findLast((axis) => axis.name !== "seed") ?? canCross.at(-1) ?? null;
const gridAcross = choice("Columns", "columns", [...axisOptions(canCross), ["as they fit", null]], usualAcross);
const gridCaption = choice("Caption", "caption", [...measureOptions, ["none", null]], usualMeasure);

function gridControls() {
  const resize = (side) => $("main").style.setProperty("--cell", `${side}px`);
  const input = ({ target }) => resize(target.value);
  const change = ({ target }) => adjust({ cell: target.value });
  const size = html("input", { id: "cell", type: "range", min: 100, max: 512, value: readAddress().cell ?? USUAL_CELL, input, change });
  resize(size.value);
  return [gridAcross.menu(), gridCaption.menu(), html("label", {}, "Thumbnails", size)];
}

function cell(run, ...lines) {
  const shown = isDone(run) ? picture(run.previews.thumbnail, { width: run.width, height: run.height }) : trouble(run);
  return html("a", { ...linkTo(run), class: isDone(run) ? "cell" : "cell empty", title: caption(run) }, shown, lines);
}

// Where a row or column sits on an axis, with the painting or sample if that is what it is.
function heading(line, axis) {
  const source = ["painting", "sample", "example"].includes(axis.name) && line.find(isDone)?.previews.sources[0];
  const name = html("span", { class: "soft" }, `${axis.name} `);
  return html("div", {}, html("div", {}, axis.swept && name, html("b", {}, breakable(labelOf(line[0], axis)))), source && picture(source));
}

function drawGrid(shown) {
  const [across, measure] = [gridAcross.value(), gridCaption.value()];
  const score = (run) => measure && isDone(run) && html("span", { class: "soft" }, `${measure} ${format(run.measures[measure])}`);
  if (!across) {
    const flow = html("div", { class: "flow" });
    return { order: shown, content: [flow, paged(flow, shown, 120, (run) => cell(run, html("span", {}, caption(run)), score(run)))] };
  }
  const down = varying.filter((axis) => axis !== across);
  const rows = groups(shown, (run) => down.map((axis) => stepOf(run, axis)).join());
  const columns = groups(shown, (run) => stepOf(run, across)).sort(([a], [b]) => stepOf(a, across) - stepOf(b, across));
  const line = (style, side, cells) =>
    html("div", { class: `line ${style}` }, down.length > 0 && html("div", { class: "heading side" }, side), cells);
  const table = html("div", { class: "grid", style: `--columns: ${columns.length}` },
    line("headings", null, columns.map((column) => html("div", { class: "heading column" }, heading(column, across)))));
  const draw = (row) =>
    line("", down.map((axis) => heading(row, axis)), columns.map(([first]) => {
      const run = row.find((each) => stepOf(each, across) === stepOf(first, across));
      return run ? cell(run, score(run)) : html("div"); // a filter by status leaves gaps
    }));
  return { order: rows.flat(), content: [table, paged(table, rows, Math.ceil(120 / columns.length), draw)] };
}
