// What is known of the run in the viewer. Its folds are never replaced, so they stay open and keep the focus.

const tableRows = (list) => list.map((cells) => html("tr", {}, cells.map((content) => html("td", {}, content))));
const factTable = (list) => html("table", {}, tableRows(list));
const faint = (words, title) => html("span", { class: "soft", title }, words);
const settingText = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? "–"));

function showFacts(run, pinned) {
  const other = pinned !== run && pinned;
  refill($("#title"), `Run ${run.number}`);
  refill($("#place"), factTable(axes.map((axis) => [axis.name, labelOf(run, axis)])),
    isDone(run) && html("div", { class: "sources" }, run.previews.sources.map((path) => picture(path))));
  refill($("#differences"), other && differences(run, other));
  refill($("#outcome"), isDone(run) ? outcome(run, other) : html("p", {}, trouble(run)));
  refill($("#settings table"), tableRows(Object.entries(run.settings).map(([name, value]) => [name, settingText(value)])));
  refill($("#stages table"), tableRows(Object.entries(run.stages ?? {}).map(([name, value]) => [name, format(value)])));
  $("#stages").hidden = !run.stages;
  refill($("#remake"), html("h3", {}, "Make it again ", faint("from the config's folder")), copyable(run.command));
}

function differences(run, pinned) {
  // An axis has the last word, since its labels tell files of one name apart.
  const described = (each) => ({ ...each.settings, ...Object.fromEntries(axes.map((axis) => [axis.name, labelOf(each, axis)])) });
  const [own, other] = [run, pinned].map(described);
  const names = new Set([...axes.map((axis) => axis.name), ...Object.keys({ ...own, ...other })]);
  const rows = [...names].map((name) => [name, settingText(other[name]), settingText(own[name])]).filter(([, a, b]) => a !== b);
  return [html("h3", {}, `Unlike run ${pinned.number}`), factTable([["", faint("pinned"), faint("this run")], ...rows])];
}

function outcome(run, pinned) {
  const row = (name) => [
    html("span", { title: meaning(name) }, name),
    ...(pinned ? [format(pinned.measures[name])] : []),
    format(run.measures[name]),
    faint(name in run.baseline ? format(run.baseline[name]) : ""),
  ];
  const heads = ["", ...(pinned ? [faint("pinned")] : []), faint("this run"), faint("baseline", baselineName)];
  return [
    html("h3", {}, "Measures"),
    factTable([heads, ...measures.map(row)]),
    html("p", { class: "soft" }, `${run.width} × ${run.height} on ${run.device} · `,
      html("a", { href: fileUrl(run.image), target: "_blank" }, "open the file")),
  ];
}
