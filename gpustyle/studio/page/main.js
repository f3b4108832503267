// The header and the keyboard. Each other part of the page sets itself up as it is imported.

import "./scene.js";
import "./files.js";
import "./paintings.js";
import { nudge } from "./brushing.js";
import { compare, stepSeed } from "./controls.js";
import { openExport } from "./export.js";
import { pictures } from "./server.js";
import { canRedo, canUndo, keep, onChange, step, travel } from "./session.js";
import { actualSize, fit, zoomBy } from "./stage.js";
import { choose, flip, resizeBrush, TOOLS } from "./tools.js";
import { $, onKeys } from "./web/dom.js";

$("#undo").onclick = () => travel(-1);
$("#redo").onclick = () => travel(1);
$("#fit").onclick = fit;
$("#actual").onclick = actualSize;

onChange(() => {
  $("#title").textContent = pictures.get(step().photo).name;
  $("#undo").disabled = !canUndo();
  $("#redo").disabled = !canRedo();
});

const takesShortcuts = () => !document.activeElement.matches("#export *, input[type=number]");
const keys = {
  0: fit, 1: actualSize, "+": () => zoomBy(1.5), "=": () => zoomBy(1.5), "-": () => zoomBy(1 / 1.5),
  ",": () => stepSeed(-1), ".": () => stepSeed(1), "[": () => resizeBrush(0.8), "]": () => resizeBrush(1.25),
  c: () => compare("photo"), k: keep, p: flip, x: openExport, Escape: () => choose("move"),
};
for (const [tool, { key }] of Object.entries(TOOLS)) keys[key] = () => choose(tool);
for (const [name, way] of Object.entries({ Left: [-1, 0], Right: [1, 0], Up: [0, -1], Down: [0, 1] })) {
  keys[`Arrow${name}`] = () => nudge(...way);
  keys[`Shift+Arrow${name}`] = () => nudge(...way, true);
}
onKeys(keys, takesShortcuts);

addEventListener("keydown", (event) => {
  const steps = { z: event.shiftKey ? 1 : -1, y: 1 }[event.key.toLowerCase()];
  if (!steps || !(event.ctrlKey || event.metaKey) || !takesShortcuts()) return;
  event.preventDefault();
  travel(steps);
});
