// Making marks with a pointer or the keyboard.

import { commit, onChange, page, step } from "./session.js";
import { fromScreen, panBy, scale, viewer } from "./stage.js";
import { showMarks } from "./tint.js";
import { otherPainting } from "./tools.js";
import { $ } from "./web/dom.js";

const KEY_PAN = 80; // CSS pixels
const isBrushing = () => page.tool !== "move";
let mark = null; // the one being made
let cursor = null; // in CSS pixels of the stage

function begin() {
  mark = { on: step()[page.side], brush: page.tool, radius: Math.min(page.brushRadius / scale(), 1), points: [] };
  if (page.tool === "other") mark.painting = otherPainting();
  moveTo(cursor);
}

function moveTo(position) {
  cursor = position;
  if (mark && cursor) {
    const { x, y } = fromScreen(cursor);
    const point = [x, y].map((length) => Number(Math.min(Math.max(length, -1), 2).toFixed(5)));
    const last = mark.points.at(-1);
    if (!last || Math.hypot(point[0] - last[0], point[1] - last[1]) > mark.radius / 5) mark.points.push(point);
    showMarks(mark);
  }
  const size = `${2 * page.brushRadius}px`;
  $("#cursor").hidden = !(cursor && isBrushing());
  if (cursor) Object.assign($("#cursor").style, { left: `${cursor.x}px`, top: `${cursor.y}px`, width: size, height: size });
}

function finish() {
  const made = mark;
  mark = null;
  if (made) commit({}, [made]);
}

viewer.addHandler("canvas-press", ({ position, tracker }) => {
  $("#stage").classList.remove("keyed");
  mark = null; // a second finger makes it a pinch
  moveTo(position);
  if (isBrushing() && tracker.getActivePointerCount() < 2) begin();
});
viewer.addHandler("canvas-drag", (event) => {
  event.preventDefaultAction = isBrushing();
  moveTo(event.position);
});
viewer.addHandler("canvas-drag-end", (event) => (event.preventDefaultAction = isBrushing()));
viewer.addHandler("canvas-pinch", () => {
  mark = null;
  showMarks(mark);
});
viewer.addHandler("canvas-release", finish);
viewer.addHandler("viewport-change", () => showMarks(mark));
$("#viewer").onpointermove = ({ clientX, clientY }) => {
  const { left, top } = $("#stage").getBoundingClientRect();
  if (!mark) moveTo({ x: clientX - left, y: clientY - top });
};
$("#viewer").onpointerleave = () => mark || moveTo(null);

const middle = () => ({ x: $("#stage").clientWidth / 2, y: $("#stage").clientHeight / 2 });

// An arrow moves the brush, or else the picture. Space is the brush's button.
export function nudge(x, y, pans = !isBrushing()) {
  if (pans) return panBy(x * KEY_PAN, y * KEY_PAN);
  const from = cursor ?? middle(), reach = page.brushRadius / 2, most = middle();
  const within = (length, half) => Math.min(Math.max(length, 0), 2 * half);
  viewer.canvas.focus();
  moveTo({ x: within(from.x + x * reach, most.x), y: within(from.y + y * reach, most.y) });
}
viewer.canvas.addEventListener("keydown", (event) => {
  if (event.key !== " " || event.repeat || !isBrushing()) return;
  cursor ??= middle();
  begin();
});
viewer.canvas.addEventListener("keyup", ({ key }) => {
  if (key === " ") finish();
  if (key === "Tab") $("#stage").classList.add("keyed");
});
viewer.canvas.addEventListener("blur", finish);

onChange(() => {
  moveTo(cursor);
  showMarks(mark);
});
