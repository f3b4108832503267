// A measure against an axis: a dot for each run, and a line through the means.

const COLOURS = ["#3b74c9", "#e08a1e", "#2c9c6a", "#d1495b", "#8a63c7", "#1fa3b5", "#a9792f", "#c95fa8", "#7a8b2a", "#777"];
const canColour = varying.filter((axis) => axis.labels.length <= COLOURS.length);
const usualAlong = usualAcross ?? varying.at(-1) ?? axes[0];
const usualColour = canColour.findLast((axis) => axis !== usualAlong && axis.name !== "seed") ?? null;
const plotChoices = [
  choice("Measure", "measure", measureOptions, usualMeasure),
  choice("Against", "against", axisOptions(varying.length ? varying : axes), usualAlong),
  choice("Colour", "colour", [["none", null], ...axisOptions(canColour)], usualColour),
];
const plotControls = () => plotChoices.map((each) => each.menu());
const LETTER_WIDTH = 7.5; // of the plot's type, with some to spare

// Round values that enclose low..high.
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const size = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const first = Math.floor(low / size);
  const count = Math.max(Math.ceil(high / size) - first, 1) + 1;
  return Array.from({ length: count }, (_, index) => Number(((first + index) * size).toPrecision(12)));
}

function drawPlot(shown) {
  const [measure, along, colour] = plotChoices.map((each) => each.value());
  const points = shown.filter((run) => run.measures[measure] != null);
  if (!points.length) return { order: shown, content: html("p", { class: "soft" }, "None of these runs has that measure.") };
  const own = (run) => run.measures[measure];
  const baseline = (run) => run.baseline[measure];
  const based = points.filter((run) => baseline(run) != null);

  const isNumeric = along.labels.every((label) => typeof label === "number");
  const place = (run) => (isNumeric ? along.labels[stepOf(run, along)] : stepOf(run, along));
  const means = (list, value) =>
    groups(list, place).map((same) => [place(same[0]), mean(same.map(value))]).sort((a, b) => a[0] - b[0]);
  const seriesOf = (list) => groups(list, (run) => colour && stepOf(run, colour));
  const baselines = seriesOf(based).map((list) => [list[0], means(list, baseline)]);
  const heights = [...points.map(own), ...baselines.flatMap(([, pairs]) => pairs.map(([, value]) => value))];
  const levels = ticks(Math.min(...heights), Math.max(...heights));

  // One unit is one pixel, so that the type has the same size on any screen.
  const width = Math.min($("header").clientWidth, 1100);
  const [left, right, top] = [34 + LETTER_WIDTH * Math.max(...levels.map((level) => String(level).length)), width - 12, 20];
  const bottom = top + Math.max(0.38 * width, 280);
  const steps = groups(points, place).map(([run]) => run).sort((a, b) => place(a) - place(b));
  const [first, last, inset] = [place(steps[0]), place(steps.at(-1)), Math.max((right - left) / (2 * steps.length + (isNumeric ? 4 : 0)), 16)];
  const x = (value) => left + inset + (right - left - 2 * inset) * (last > first ? (value - first) / (last - first) : 0.5);
  const y = (value) => bottom - ((bottom - top) * (value - levels[0])) / (levels.at(-1) - levels[0]);
  function line(pairs, attributes) {
    const corners = pairs.map(([a, b]) => [x(a), y(b)]);
    const dash = [-18, 18].map((reach) => [corners[0][0] + reach, corners[0][1]]); // one point alone would not show
    return svg("polyline", { ...attributes, points: (corners.length > 1 ? corners : dash).join(" ") });
  }
  const text = (words, x, y, attributes) => svg("text", { x, y, "text-anchor": "middle", ...attributes }, String(words));

  // Names stand on end if they do not fit side by side. A label that would still touch the one before is left out.
  const words = (run) => labelOf(run, along).replace(/^(.{10}).{2,}(.{11})$/su, "$1…$2");
  const longest = LETTER_WIDTH * Math.max(...steps.map((run) => words(run).length));
  const isUpright = !isNumeric && longest > (right - left) / steps.length;
  const height = bottom + (isUpright ? longest + 40 : 60);
  let taken = -Infinity;
  const labels = steps.map((run) => {
    const [middle, half] = [x(place(run)), isUpright ? 8 : (LETTER_WIDTH * words(run).length) / 2 + 2];
    if (middle - half < taken) return null;
    taken = middle + half;
    if (!isUpright) return text(words(run), middle, bottom + 22);
    return text(words(run), -bottom - 10, middle + 4, { "text-anchor": "end", transform: "rotate(-90)" });
  });

  const series = seriesOf(points);
  const paint = (run) => COLOURS[colour ? stepOf(run, colour) : 0];
  const dot = (run) =>
    svg("a", linkTo(run),
      svg("title", {}, `${caption(run)}: ${format(own(run))}`),
      svg("circle", { cx: x(place(run)), cy: y(own(run)), r: points.length > 200 ? 3 : 5.5, fill: paint(run) }));
  const content = [
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": `${measure} against ${along.name}` },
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
    html("p", { class: "soft" }, `${meaning(measure)} Lines join the means. Click a dot to see its picture.`),
  ];
  return { order: points, content };
}
