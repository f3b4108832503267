// The summary, the filters, and drawing what the address asks for.

const VIEWS = {
  grid: { title: "Grid", controls: gridControls, draw: drawGrid },
  table: { title: "Table", controls: () => [], draw: drawTable },
  plot: { title: "Plot", controls: plotControls, draw: drawPlot },
};
const STATUSES = { done: "done", failed: "failed", pending: "not run yet" };
const count = (status) => runs.filter((run) => run.status === status).length;

// The value of a filter is a test of a run.
const filter = (name, tests) => choice(name, `only.${name}`, [["(all)", () => true], ...tests]);
const axisFilter = (axis) =>
  filter(axis.name, axis.labels.map((label, step) => [String(label), (run) => stepOf(run, axis) === step]));
const statusFilter = () =>
  filter("status", Object.keys(STATUSES).filter(count).map((status) => [STATUSES[status], (run) => run.status === status]));
const filters = [...(varying.length > 1 ? varying.map(axisFilter) : []), ...(runs.every(isDone) ? [] : [statusFilter()])];

const drawn = { address: null, width: null, order: [] };

function render() {
  // Opening a run leaves the page behind it as it is, scrolled to the same place.
  const [address, width] = [addressWith(CLOSED), readAddress().view === "plot" && $("header").clientWidth];
  if (address !== drawn.address || width !== drawn.width) Object.assign(drawn, { address, width, order: drawView() });
  renderViewer(drawn.order);
}

// Returns the runs in the order that they are shown in.
function drawView() {
  const chosen = Object.keys(VIEWS).find((name) => name === readAddress().view) ?? "grid";
  const tests = filters.map((each) => each.value());
  const shown = runs.filter((run) => tests.every((test) => test(run)));
  const focused = document.activeElement.id;
  const link = ([view, { title }]) =>
    html("a", { id: `view-${view}`, href: addressWith({ ...CLOSED, view }), "aria-current": view === chosen }, title);
  refill($("nav"), Object.entries(VIEWS).map(link));
  refill($("#filters"), filters.map((each) => each.menu()));
  refill($("#options"), VIEWS[chosen].controls());
  const { order, content } = shown.length
    ? VIEWS[chosen].draw(shown)
    : { order: [], content: html("p", { class: "soft" }, "No run passes these filters.") };
  refill($("main"), content);
  document.getElementById(focused)?.focus({ preventScroll: true });
  return order;
}

const tally = (status, style) =>
  count(status) > 0 && [" · ", html("span", { class: style }, `${count(status).toLocaleString("en")} ${STATUSES[status]}`)];
refill($("#summary"),
  `${runs.length.toLocaleString("en")} ${runs.length === 1 ? "run" : "runs"}`,
  axes.filter((axis) => !varying.includes(axis)).map((axis) => ` · ${caption(runs[0], [axis])}`),
  tally("failed", "bad"),
  tally("pending"));
addEventListener("hashchange", render);
addEventListener("resize", render);
render();
