// Every run as a row. A click on a heading sorts by it, best first, and another reverses that.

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
const collator = new Intl.Collator(undefined, { numeric: true });

function drawTable(shown) {
  const { sort, reversed } = readAddress();
  const sorted = tableColumns.find((column) => column.name === sort) ?? tableColumns[0];
  const direction = (HIGHER_IS_BETTER.has(sorted.name) ? -1 : 1) * (reversed ? -1 : 1);
  const order = [...shown].sort((first, second) => {
    const [a, b] = [first, second].map(sorted.value);
    if (a == null || b == null) return (a == null) - (b == null); // last, in either direction
    return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  });

  const style = (column) => (column.isMeasure ? "number" : null);
  const head = tableColumns.map((column) => {
    const click = () => adjust({ sort: column.name, reversed: column === sorted && !reversed ? 1 : null });
    const way = column === sorted ? (direction > 0 ? "ascending" : "descending") : null;
    return html("th", { class: style(column), "aria-sort": way, title: column.isMeasure ? meaning(column.name) : null },
      html("button", { id: `sort-${column.name}`, click }, column.name));
  });
  const row = (run) => {
    const columns = tableColumns.filter((column) => isDone(run) || !column.isMeasure);
    return html("tr", {},
      html("td", {}, isDone(run) && cell(run)),
      columns.map((column) => html("td", { class: style(column) }, column.text(run))),
      !isDone(run) && html("td", { colspan: measures.length || 1 }, html("a", { ...linkTo(run), class: "cell" }, trouble(run))));
  };
  const body = html("tbody");
  const content = [
    html("p", { class: "soft stays" }, `Beside each score, in grey, is its baseline: ${baselineName}.`),
    html("table", { class: "runs" }, html("thead", { class: "headings" }, html("tr", {}, html("td"), head)), body),
    paged(body, order, 100, row),
  ];
  return { order, content };
}
