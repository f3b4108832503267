// Showing marks over the picture: as a tint until the paint has caught up, and then as an outline that hides no colour.

import { pictures } from "./server.js";
import { page, step, work } from "./session.js";
import { longSide, scale, toScreen } from "./stage.js";
import { TOOLS } from "./tools.js";
import { $ } from "./web/dom.js";

const OUTLINE = 1.5; // CSS pixels

function clearedPen(canvas) {
  Object.assign(canvas, { width: canvas.clientWidth, height: canvas.clientHeight });
  return canvas.getContext("2d");
}

// The marks of the brush in hand, or all that the eraser would take. `unfinished` is the one being made, or null.
export function showMarks(unfinished) {
  $("#stage").classList.toggle("marking", unfinished !== null);
  if (page.tool === "move") return;
  const isShown = ({ on, brush }) => on === step()[page.side] && (brush === page.tool || [brush, page.tool].includes("eraser"));
  tint([...work().marks, unfinished].filter(Boolean).filter(isShown));
  outline();
}

function tint(marks) {
  const pen = Object.assign(clearedPen($("#tint")), { lineCap: "round", lineJoin: "round" });
  const origin = toScreen(0, 0);
  pen.setTransform(scale(), 0, 0, scale(), origin.x, origin.y);
  const picture = pictures.get(step()[page.side]);
  pen.rect(0, 0, picture.width / longSide(picture), picture.height / longSide(picture));
  pen.clip();
  for (const { brush, radius, points } of marks) {
    pen.globalCompositeOperation = brush === "eraser" ? "destination-out" : "source-over";
    Object.assign(pen, { strokeStyle: TOOLS[brush].tint ?? "#000", lineWidth: 2 * radius });
    pen.beginPath();
    pen.moveTo(points[0][0] - 1e-5, points[0][1]); // a line of no length is not drawn
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
  }
}

// What the tint covers when it is moved a little each way, but not where it is.
function outline() {
  const pen = clearedPen($("#outline"));
  for (const [x, y] of [[-1, 0], [1, 0], [0, -1], [0, 1]]) pen.drawImage($("#tint"), x * OUTLINE, y * OUTLINE);
  pen.globalCompositeOperation = "destination-out";
  pen.drawImage($("#tint"), 0, 0);
}
