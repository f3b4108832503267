// Every run as a row. A click on a heading sorts by it.

const tableColumns = [
  { name: "run", value: (run) => run.number, text: (run) => String(run.number) },
  ...(varying.length ? varying : axes).map((axis) => ({
    name: axis.name,
    value: (run) => axis.labels[stepOf(run, axis)],
    text: (run) => labelOf(run, axis),
  })),
  ...measures.map((name) => ({
    name,
    isMeasure: true,
    value: (run) => run.measures[name],
    text: (run) => [format(run.measures[name]), name in run.baseline && html("small", {}, format(run.baseline[name]))],
  })),
];
const sorting = { column: tableColumns[0], direction: 1 };
const collator = new Intl.Collator(undefined, { numeric: true });

function compareRuns(first, second) {
  const [a, b] = [first, second].map(sorting.column.value);
  if (a == null || b == null) return (a == null) - (b == null); // last, in either direction
  return sorting.direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
}

function drawTable(shown) {
  const order = [...shown].sort(compareRuns);
  const style = (column) => (column.isMeasure ? "number" : null);
  const head = tableColumns.map((column, index) => {
    const isSorted = column === sorting.column;
    const click = () => {
      Object.assign(sorting, { column, direction: isSorted ? -sorting.direction : 1 });
      redraw();
      document.querySelectorAll(".runs th button")[index].focus();
    };
    const sort = isSorted ? (sorting.direction > 0 ? "ascending" : "descending") : null;
    return html("th", { class: style(column), "aria-sort": sort, title: MEANINGS[column.name] }, html("button", { click }, column.name));
  });
  const row = (run) => {
    const columns = tableColumns.filter((column) => isDone(run) || !column.isMeasure);
    const trouble = { colspan: measures.length || 1, class: run.error ? "bad" : "soft" };
    return html("tr", {},
      html("td", {}, isDone(run) && cell(run, order)),
      columns.map((column) => html("td", { class: style(column) }, column.text(run))),
      !isDone(run) && html("td", trouble, run.error ?? "not run yet"));
  };
  const body = html("tbody");
  return [
    html("p", { class: "soft" }, `Beside each score, in grey, is its baseline: ${baselineName}.`),
    html("table", { class: "runs" }, html("thead", {}, html("tr", {}, html("td"), head)), body),
    paged(body, order, 100, row),
  ];
}
