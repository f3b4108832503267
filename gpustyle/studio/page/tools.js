// The brushes, and the choice among them.

import { pictures } from "./server.js";
import { onChange, page, show, step } from "./session.js";
import { $, html, refill, svg } from "./web/dom.js";

// `side` is the picture that a brush works on. The other tools work on whichever is in view.
export const TOOLS = {
  move: {
    name: "Move", key: "v", hint: "Drag in a photo, or a painting of your own",
    icon: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  },
  unpainted: {
    name: "Leave unpainted", key: "u", side: "photo", tint: "#4fc3ff", hint: "Brush what should stay as in the photo",
    icon: "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  },
  finer: {
    name: "Finer here", key: "f", side: "photo", tint: "#7dff8a", hint: "Brush where you want smaller strokes",
    icon: "M4 20l1-4L17 4l3 3L8 19zM14 7l3 3M13 20h.01M17 20h.01M21 20h.01",
  },
  redo: {
    name: "Redo this spot", key: "r", side: "photo", tint: "#ffd54f", hint: "Brush a spot for other strokes, as often as you like",
    icon: "M20 12a8 8 0 1 1-3-6.2M18 2v5h-5",
  },
  other: {
    name: "Another painting", key: "a", side: "photo", tint: "#d28bff", hint: "Brush where to paint with",
    icon: "M8 8h13v12H8zM16 8V4H3v12h5M8 18l4-4 3 3 2-2 4 3",
  },
  never: {
    name: "Never use this", key: "n", side: "painting", tint: "#ff4040", hint: "Brush the parts of the painting to leave out",
    icon: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M6 6l12 12",
  },
  eraser: { name: "Eraser", key: "e", hint: "Brush over your marks to remove them", icon: "M9 20l-6-6L14 3l7 7-10 10zM8 9l7 7M9 20h12" },
};

export const choose = (tool) => show({ tool, side: TOOLS[tool].side ?? page.side });

export function flip() {
  const side = page.side === "photo" ? "painting" : "photo";
  show({ side, tool: TOOLS[page.tool].side ? "move" : page.tool });
}

export function resizeBrush(factor) {
  const { min, max } = $("#brush-size");
  show({ brushRadius: Math.min(Math.max(Math.round(page.brushRadius * factor), min), max) });
}

export const paintings = () => [...pictures.values()].filter((picture) => picture.role === "painting");
const others = () => paintings().filter(({ id }) => id !== step().painting);
export const otherPainting = () => (others().find(({ id }) => id === page.other) ?? others()[0]).id;

const buttons = Object.entries(TOOLS).map(([tool, { name, key, icon }]) => {
  const drawing = svg("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: icon }));
  return html("button", { value: tool, title: `${name} (${key.toUpperCase()})`, click: () => choose(tool) }, drawing, name);
});
refill($("#tools"), buttons);
$("#flip").onclick = flip;
$("#brush-size").oninput = ({ target }) => show({ brushRadius: target.valueAsNumber });
$("#other-painting").onchange = ({ target }) => show({ other: target.value });

onChange(() => {
  for (const button of buttons) button.ariaPressed = button.value === page.tool;
  $("#stage").classList.toggle("brushing", page.tool !== "move");
  $("#stage").classList.toggle("showing-marks", page.tool === "eraser" || page.side === "painting");
  $("#brush-size-row").hidden = page.tool === "move";
  $("#hint").textContent = TOOLS[page.tool].hint;
  $("#brush-size").value = page.brushRadius;
  const menu = refill($("#other-painting"), others().map(({ id, name }) => html("option", { value: id }, name)));
  Object.assign(menu, { value: otherPainting(), hidden: page.tool !== "other" });
});
