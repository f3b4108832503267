// One run, large: a slider against its input or a pinned run, and zoom. The zoom holds from run to run.

const viewer = { order: [], run: null, pinned: null, zoomed: false };
const [stage, scroller, frame, slider] = ["#stage", "#scroller", "#picture", "#slider"].map($);

function view(run, order) {
  Object.assign(viewer, { order: order.filter(isDone), zoomed: false });
  $("#viewer").showModal();
  present(run);
}

function present(run) {
  viewer.run = run;
  const { pinned } = viewer;
  const isTiled = !pinned && task === "synthesize";
  const source = address(pinned ? pinned.image : run.previews.before);
  $("#after").src = address(run.image);
  $("#before").style.backgroundImage = `url("${source}")`;
  viewer.beforeWidth = isTiled ? run.previews.sample_width / run.width : 1;
  $("#before-tag").textContent = pinned ? `run ${pinned.number}, pinned` : isTiled ? "sample, tiled" : "photo";
  $("#after-tag").textContent = `run ${run.number}`;
  $("#pin").setAttribute("aria-pressed", Boolean(pinned));
  const opened = [...document.querySelectorAll("#facts details")].map((each) => each.open);
  $("#facts").replaceChildren(...facts(run, opened));
  layOut();
}

function facts(run, opened) {
  const rows = (list) => html("table", {}, list.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)))));
  const fold = (index, title, list) =>
    html("details", { open: opened[index] ? "" : null }, html("summary", {}, title), rows(list));
  const measured = measures.map((name) => [
    html("span", { title: MEANINGS[name] }, name),
    format(run.measures[name]),
    html("span", { class: "soft" }, name in run.baseline ? format(run.baseline[name]) : ""),
  ]);
  return [
    html("h2", {}, `Run ${run.number}`),
    rows(axes.map((axis) => [axis.name, labelOf(run, axis)])),
    html("div", { class: "sources" }, run.previews.sources.map((path) => picture(path))),
    html("h3", {}, "Measures"),
    rows([["", "this run", html("span", { class: "soft", title: baselineName }, "baseline")], ...measured]),
    fold(0, "Seconds per stage", Object.entries(run.stages).map(([name, value]) => [name, format(value)])),
    fold(1, "Settings", Object.entries(run.settings).map(([name, value]) => [name, String(value)])),
    html("p", { class: "soft" }, `${run.width} × ${run.height} on ${run.device} · `,
      html("a", { href: address(run.image), target: "_blank" }, "open the file")),
  ];
}

function layOut() {
  const { run, zoomed } = viewer;
  const fitted = Math.min(scroller.clientWidth / run.width, scroller.clientHeight / run.height);
  const scale = zoomed ? 1 : fitted;
  Object.assign(frame.style, { width: `${run.width * scale}px`, height: `${run.height * scale}px` });
  $("#before").style.backgroundSize = `${run.width * scale * viewer.beforeWidth}px auto`;
  stage.classList.toggle("zoomed", zoomed);
  $("#zoom").setAttribute("aria-pressed", zoomed);
  split();
}

// The slider spans the part of the picture that is on screen, so the divider stays in view while panning.
function visibleSpan() {
  const [outer, inner] = [stage.getBoundingClientRect(), frame.getBoundingClientRect()];
  const left = Math.max(outer.left, inner.left);
  return { outer, inner, left, width: Math.min(outer.right, inner.right) - left };
}

function split() {
  const { outer, inner, left, width } = visibleSpan();
  const x = left + (width * slider.value) / 100;
  $("#divider").style.left = `${x - outer.left}px`;
  $("#before").style.clipPath = `inset(0 ${inner.right - x}px 0 0)`;
}

function toggleZoom(x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const was = frame.getBoundingClientRect();
  viewer.zoomed = !viewer.zoomed;
  layOut();
  scroller.scrollTo(((x - was.left) / was.width) * frame.offsetWidth - x, ((y - was.top) / was.height) * frame.offsetHeight - y);
  split();
}

function step(by) {
  const { order, run } = viewer;
  present(order.at((order.indexOf(run) + by) % order.length));
}

function togglePin() {
  viewer.pinned = viewer.pinned ? null : viewer.run;
  present(viewer.run);
}

function onDrag(element, move, tap = () => {}) {
  element.addEventListener("pointerdown", (down) => {
    let last = down;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => {
      move(event, last);
      last = event;
    };
    element.onpointerup = element.onpointercancel = (up) => {
      element.onpointermove = null;
      if (up.type === "pointerup" && Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 4) tap(up);
    };
  });
}

onDrag($("#divider"), (event) => {
  const { left, width } = visibleSpan();
  slider.value = (100 * (event.clientX - left)) / width;
  split();
});
onDrag(
  frame,
  (event, last) => scroller.scrollBy(last.clientX - event.clientX, last.clientY - event.clientY),
  (event) => toggleZoom(event.clientX, event.clientY),
);
slider.addEventListener("input", split);
scroller.addEventListener("scroll", split);
addEventListener("resize", () => $("#viewer").open && layOut());

for (const [button, key, act] of [
  ["#previous", "ArrowLeft", () => step(-1)],
  ["#next", "ArrowRight", () => step(1)],
  ["#zoom", "z", () => toggleZoom()],
  ["#pin", "p", togglePin],
  ["#close", "Escape", () => $("#viewer").close()],
]) {
  $(button).addEventListener("click", act);
  $("#viewer").addEventListener("keydown", (event) => {
    const isSliding = event.target === slider && key.startsWith("Arrow");
    if (event.key !== key || isSliding || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
}
