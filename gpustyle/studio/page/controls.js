// The panel: sliders made from the settings' own definitions, the seed, comparing, and the print's size.

import { complain } from "./notices.js";
import { facts, pictures, printOf } from "./server.js";
import { keep, kept, onChange, page, restore, set, setting, show, step, tryOut, work } from "./session.js";
import { longSide } from "./stage.js";
import { $, html, refill } from "./web/dom.js";

const PER_INCH = { in: 1, cm: 2.54 };

// A range that excludes 0 is of factors, and doubling takes the same travel anywhere on it.
function slider(name, { help, within }) {
  const [toPlace, fromPlace] = within[0] > 0 ? [Math.log2, (place) => 2 ** place] : [Number, Number];
  const [min, max] = within.map((end) => toPlace(end));
  const chosen = () => ({ [name]: Number(fromPlace(input.valueAsNumber).toFixed(2)) });
  const input = html("input", {
    id: name, type: "range", min, max, step: (max - min) / 50, "aria-describedby": `${name}-help`,
    input: () => tryOut(chosen()),
    change: () => set(chosen()),
    pointerup: () => set(chosen()), // a slider that comes back to where it began has no change
    dblclick: () => set({ [name]: facts.controls[name].default }),
  });
  const output = html("output", { "aria-hidden": true });
  onChange(() => {
    input.value = toPlace(setting(name));
    output.value = input.ariaValueText = setting(name).toFixed(2);
  });
  const words = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const label = html("div", {}, html("label", { for: name }, words), output);
  return html("div", { class: "control", title: help }, label, input, html("small", { id: `${name}-help` }, help));
}
const sliders = Object.entries(facts.controls).filter(([, control]) => control.is_slider);
refill($("#sliders"), sliders.map((each) => slider(...each)));

const [leastSeed, mostSeed] = facts.controls.seed.within;
export const stepSeed = (by) => set({ seed: Math.min(Math.max(setting("seed") + by, leastSeed), mostSeed) });
$("#previous-seed").onclick = () => stepSeed(-1);
$("#next-seed").onclick = () => stepSeed(1);
$("#seed").onchange = ({ target }) => setIfAllowed({ seed: Number(target.value) });

export const compare = (what) => show({ compared: page.compared === what ? null : what, side: "photo", tool: "move" });
$("#compare-photo").onclick = () => compare("photo");
$("#compare-kept").onclick = () => compare("kept");
$("#keep").onclick = keep;
$("#restore").onclick = restore;

// What is typed is put to the server first, and stays out of the work if it is refused.
export let typing = Promise.resolve();
function setIfAllowed(settings) {
  typing = typing.then(async () => {
    try {
      await printOf({ ...work(), settings: Object.entries({ ...step().settings, ...settings }) });
      set(settings);
    } catch (error) {
      complain(error);
      showTyped();
    }
  });
}

function printSize() {
  const size = setting("size") ?? longSide(pictures.get(step().photo));
  return { length: parseFloat(size), unit: typeof size === "string" ? size.slice(-2) : "px" };
}
const dpi = () => setting("dpi") ?? facts.print_dpi;

function setSize(length, unit) {
  if (unit === "px") return setIfAllowed({ size: Math.round(length), dpi: null });
  return setIfAllowed({ size: `${Number(length.toFixed(2))}${unit}` });
}
$("#size").onchange = ({ target }) => (target.value ? setSize(target.valueAsNumber, printSize().unit) : set({ size: null, dpi: null }));
$("#dpi").onchange = ({ target }) => setIfAllowed({ dpi: target.value ? target.valueAsNumber : null });
$("#unit").onchange = ({ target }) => {
  const { length, unit } = printSize();
  const perInch = { ...PER_INCH, px: dpi() };
  setSize((length / perInch[unit]) * perInch[target.value], target.value);
};

function showTyped() {
  const { length, unit } = printSize();
  for (const [id, value] of Object.entries({ seed: setting("seed"), size: length, unit, dpi: dpi() })) $(`#${id}`).value = value;
  $("#dpi-row").hidden = unit === "px";
}

onChange(() => {
  showTyped();
  $("#previous-seed").disabled = setting("seed") <= leastSeed;
  $("#compare-photo").ariaPressed = page.compared === "photo";
  $("#compare-kept").ariaPressed = page.compared === "kept" && kept() !== null;
  $("#compare-kept").disabled = $("#restore").disabled = !kept();
});
