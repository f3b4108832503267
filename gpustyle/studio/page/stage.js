// The view of the picture: zooming and panning. The picture's long side is 1 in the viewer's coordinates.

import { page, save } from "./session.js";
import { $ } from "./web/dom.js";

const MARGIN = 14;

export const viewer = OpenSeadragon({
  element: $("#viewer"),
  drawer: "canvas",
  showNavigationControl: false,
  keyboardNavEnabled: false,
  autoResize: false,
  animationTime: 0.25,
  immediateRender: true,
  preserveViewport: true,
  minPixelRatio: 0.7,
  minZoomImageRatio: 0.5,
  imageLoaderLimit: 2, // the server draws one at a time, and a change must not queue behind many tiles
  maxImageCacheCount: 120,
  timeout: 600_000,
  gestureSettingsMouse: { clickToZoom: false },
  gestureSettingsTouch: { dblClickToZoom: false },
  gestureSettingsPen: { clickToZoom: false },
});
const { viewport } = viewer;
Object.assign(viewer.canvas, { role: "application", ariaLabel: "The picture. Arrows move, and Space brushes." });

let framed = null; // the picture on the stage: its id, and the size of its print
let isFitted = !page.view;

export const longSide = ({ width, height }) => Math.max(width, height);
export const toScreen = (x, y) => viewport.pixelFromPoint(new OpenSeadragon.Point(x, y), true);
export const fromScreen = ({ x, y }) => viewport.pointFromPixel(new OpenSeadragon.Point(x, y), true);
// The CSS pixels that the picture's long side takes.
export const scale = (isCurrent = true) => viewport.getZoom(isCurrent) * viewport.getContainerSize().x;

function fittedScale(size) {
  const { clientWidth, clientHeight } = $("#stage");
  return longSide(size) * Math.min((clientWidth - 2 * MARGIN) / size.width, (clientHeight - 2 * MARGIN) / size.height);
}
const actualScale = () => longSide(framed) / devicePixelRatio;
const zoomFor = (scale) => scale / viewport.getContainerSize().x;

// The long side that fills the stage, in round numbers so that a small resize asks for the same picture.
export const screenSide = (size) => Math.max(Math.ceil((fittedScale(size) * devicePixelRatio) / 50) * 50, 400);

export function frame(id, { width, height }) {
  const earlier = framed;
  framed = { id, width, height };
  if (!earlier && page.view) look(page.view);
  else if (isFitted || earlier?.id !== id) fit();
  update();
}

const currentView = () => (isFitted || !framed ? null : { scale: scale(false), ...viewport.getCenter() });

function remember() {
  page.view = currentView();
  save();
}

function look({ scale, x, y }) {
  viewport.zoomTo(zoomFor(scale), null, true).panTo(new OpenSeadragon.Point(x, y), true);
}

export function fit() {
  if (!framed) return;
  const long = longSide(framed);
  look({ scale: fittedScale(framed), x: framed.width / long / 2, y: framed.height / long / 2 });
  isFitted = true;
  if (page.view) remember();
}

// At once, so that no tiles are drawn for the sizes on the way.
export function actualSize() {
  if (!framed) return;
  const corner = (length, centre) => (Math.round(centre * longSide(framed) - length / 2) + length / 2) / longSide(framed);
  const { x, y } = viewport.getCenter();
  const room = viewport.getContainerSize().times(devicePixelRatio);
  look({ scale: actualScale(), x: corner(room.x, x), y: corner(room.y, y) }); // on whole pixels, or it would blur
  remember();
}

export const zoomBy = (factor) => viewport.zoomBy(factor).applyConstraints();
export const panBy = (x, y) => viewport.panBy(new OpenSeadragon.Point(x, y).divide(scale())).applyConstraints();

function update() {
  if (!framed) return;
  viewport.maxZoomLevel = zoomFor(4 * Math.max(actualScale(), fittedScale(framed)));
  $("#zoom").textContent = `${Math.round((100 * scale()) / actualScale())}%`;
}

viewer.addHandler("viewport-change", update);
for (const event of ["zoom", "pan"]) viewer.addHandler(event, () => (isFitted = false));
viewer.addHandler("animation-finish", remember);

// The viewer's own way of resizing would lose both a fit and an exact 100%.
new ResizeObserver(([{ target }]) => {
  const view = currentView();
  viewport.resize(new OpenSeadragon.Point(Math.max(target.clientWidth, 1), Math.max(target.clientHeight, 1)), true);
  if (view) look(view);
  else fit();
  viewer.forceRedraw();
}).observe($("#stage"));
