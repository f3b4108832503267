// A measure against an axis: a dot for each run, and a line through the means.

const COLOURS = ["#3b74c9", "#e08a1e", "#2c9c6a", "#d1495b", "#8a63c7", "#1fa3b5", "#a9792f", "#c95fa8", "#7a8b2a", "#777"];
const canColour = varying.filter((axis) => axis.labels.length <= COLOURS.length);
const plot = { measure: measures.includes("style") ? "style" : measures[0], along: grid.across ?? varying.at(-1) ?? axes[0] };
plot.colour = canColour.findLast((axis) => axis !== plot.along && axis.name !== "seed") ?? null;

const plotControls = () => [
  menu("Measure", measureOptions, plot, "measure"),
  menu("Against", axisOptions(varying.length ? varying : axes), plot, "along"),
  menu("Colour", [["none", null], ...axisOptions(canColour)], plot, "colour"),
];

// Round values that enclose low..high.
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const size = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const first = Math.floor(low / size);
  const count = Math.max(Math.ceil(high / size) - first, 1) + 1;
  return Array.from({ length: count }, (_, index) => Number(((first + index) * size).toPrecision(12)));
}

function drawPlot(shown) {
  const { measure, along, colour } = plot;
  const points = shown.filter((run) => run.measures[measure] != null);
  if (!points.length) return [html("p", { class: "soft" }, "None of these runs has that measure.")];
  const own = (run) => run.measures[measure];
  const baseline = (run) => run.baseline[measure];
  const based = points.filter((run) => baseline(run) != null);

  const isNumeric = typeof along.labels[0] === "number";
  const place = (run) => (isNumeric ? along.labels[stepOf(run, along)] : stepOf(run, along));
  const means = (list, value) =>
    groups(list, place).map((same) => [place(same[0]), mean(same.map(value))]).sort((a, b) => a[0] - b[0]);
  const seriesOf = (list) => groups(list, (run) => colour && stepOf(run, colour));
  const baselines = seriesOf(based).map((list) => [list[0], means(list, baseline)]);
  const heights = [...points.map(own), ...baselines.flatMap(([, pairs]) => pairs.map(([, value]) => value))];
  const levels = ticks(Math.min(...heights), Math.max(...heights));

  const [width, height, left, right, top, bottom] = [1000, 480, 76, 976, 24, 412];
  const [first, last] = [Math.min(...points.map(place)), Math.max(...points.map(place))];
  const x = (value) => left + 70 + (right - left - 140) * (last > first ? (value - first) / (last - first) : 0.5);
  const y = (value) => bottom - ((bottom - top) * (value - levels[0])) / (levels.at(-1) - levels[0]);
  const line = (pairs, attributes) => svg("polyline", { ...attributes, points: pairs.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") });
  const text = (words, x, y, attributes) => svg("text", { x, y, "text-anchor": "middle", ...attributes }, String(words));

  // Labels along the bottom, leaving out any that would touch the one before.
  let taken = -Infinity;
  const labels = groups(points, place).map(([run]) => run).sort((a, b) => place(a) - place(b)).map((run) => {
    const words = labelOf(run, along).replace(/^(.{19}).{2,}/su, "$1…");
    const [middle, half] = [x(place(run)), 3.4 * words.length + 2];
    if (middle - half < taken) return null;
    taken = middle + half;
    return text(words, middle, bottom + 24);
  });

  const series = seriesOf(points);
  const paint = (run) => COLOURS[colour ? stepOf(run, colour) : 0];
  const dot = (run) =>
    svg("circle", { cx: x(place(run)), cy: y(own(run)), r: points.length > 200 ? 3 : 5.5, fill: paint(run), click: () => view(run, points) },
      svg("title", {}, `${caption(run)}: ${format(own(run))}`));
  return [
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${measure} against ${along.name}` },
      levels.map((level) => [
        svg("line", { class: "rule", x1: left, x2: right, y1: y(level), y2: y(level) }),
        text(level, left - 8, y(level) + 4, { "text-anchor": "end" }),
      ]),
      labels,
      text(along.name, (left + right) / 2, height - 16, { "font-weight": 600 }),
      text(measure, -(top + bottom) / 2, 20, { "font-weight": 600, transform: "rotate(-90)" }),
      baselines.map(([run, pairs]) => line(pairs, { class: "baseline", stroke: paint(run) })),
      points.map(dot),
      series.map((list) => line(means(list, own), { stroke: paint(list[0]) }))),
    html("div", { class: "legend" },
      colour && series.map(([run]) => html("span", {}, html("i", { style: `background: ${paint(run)}` }), caption(run, [colour]))),
      based.length > 0 && html("span", { class: "soft" }, `Dashed: ${baselineName}`)),
    html("p", { class: "soft" }, `${MEANINGS[measure] ?? ""} Lines join the means. Click a dot to see its picture.`),
  ];
}
