// The dialog that shows one run, and its buttons and keys. The zoom, the tiling and the pin hold from run to run.

const CLOSED = { run: null, pin: null, spot: null, tiled: null }; // its parts of the address
const dialog = $("#viewer");
const viewer = { run: null, pinned: null, order: [], neighbours: [] };
const pageTitle = document.title;

function renderViewer(order) {
  const address = readAddress();
  const run = runsById.get(address.run);
  document.title = run ? `Run ${run.number} · ${pageTitle}` : pageTitle;
  if (!run) {
    viewer.run = null; // the pin waits for the next run that is opened
    dialog.close();
    return;
  }
  if (!dialog.open) dialog.showModal();
  const pinned = [runsById.get(address.pin)].find((each) => each && isDone(each)) ?? null;
  const spot = /^\d\.\d+_\d\.\d+$/.test(address.spot) ? address.spot.split("_").map(Number) : null;
  const isTiled = isTexture && "tiled" in address;
  if (run !== viewer.run || pinned !== viewer.pinned) showFacts(run, pinned);
  // A step leads from a picture to a picture, and from a failure to a failure.
  const alike = (order.includes(run) ? order : runs).filter((each) => isDone(each) === isDone(run));
  Object.assign(viewer, { run, pinned, order: alike });

  dialog.classList.toggle("empty", !isDone(run));
  for (const [button, state] of [["#zoom", spot], ["#tile", isTiled], ["#pin", pinned]]) {
    $(button).setAttribute("aria-pressed", Boolean(state));
    $(button).hidden = !isDone(run) || (button === "#tile" && !isTexture);
  }
  if (!isDone(run)) return;
  stageRun(run, pinned, isTiled, spot);
  // Loaded ahead, so that a step seldom shows a blank.
  viewer.neighbours = [-1, 1].map((by) => html("img", { src: fileUrl(neighbour(by).image) }));
}

const neighbour = (by) => viewer.order.at((viewer.order.indexOf(viewer.run) + by) % viewer.order.length);
const spotText = (spot) => spot?.map((share) => share.toFixed(5)).join("_");
const adjustViewer = (changes) => adjust({ spot: isDone(viewer.run) ? spotText(pannedSpot()) : null, ...changes });

const step = (by) => adjustViewer({ run: neighbour(by).id });
const toggleZoom = (spot = [0.5, 0.5]) => adjust({ spot: staged.spot ? null : spotText(spot) });
const closeViewer = () => go(CLOSED);

const BUTTONS = {
  ArrowLeft: ["#previous", () => step(-1)],
  ArrowRight: ["#next", () => step(1)],
  z: ["#zoom", () => toggleZoom()],
  t: ["#tile", () => adjustViewer({ tiled: staged.tiles > 1 ? null : 1 })],
  p: ["#pin", () => adjustViewer({ pin: viewer.pinned ? null : viewer.run.id })],
  Escape: ["#close", closeViewer],
};
for (const [key, [button, act]] of Object.entries(BUTTONS)) {
  $(button).addEventListener("click", act);
  onKeys({ [key]: act }, () => dialog.open && !$(button).hidden);
}
for (const [key, way] of Object.entries({ ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] })) {
  const keys = way[0] ? [`Shift+${key}`] : [`Shift+${key}`, key];
  onKeys(Object.fromEntries(keys.map((each) => [each, () => pan(...way)])), () => dialog.open && staged.spot);
}
onDrag(
  frame,
  (event, last) => event.pointerType !== "touch" && scroller.scrollBy(last.clientX - event.clientX, last.clientY - event.clientY),
  (event) => toggleZoom(spotUnder(event)),
);
// A phone's own gesture for leaving closes a dialog without a key.
dialog.addEventListener("close", () => !dialog.open && viewer.run && closeViewer());

// The address follows a pan once it has come to rest, since browsers limit how often it may change.
let resting;
scroller.addEventListener("scroll", () => {
  clearTimeout(resting);
  resting = setTimeout(() => viewer.run && adjustViewer({}), 200);
});
