// Whole pictures for the stage. The latest are kept, so that undo, or a step back among variations, needs no painting.

import { draw, facts, printOf } from "./server.js";
import { longSide, screenSide } from "./stage.js";

const DRAFT_SIDE = 560;
const MOST_KEPT = 40;
const printSizes = new Map();
const files = new Map(); // from the least recently shown

export const isOfThePrint = ([setting]) => setting === "size" || setting === "dpi";

async function printSize({ photo, painting, settings }) {
  const ofThePrint = settings.filter(isOfThePrint);
  const key = JSON.stringify([photo, ofThePrint]);
  if (!printSizes.has(key)) printSizes.set(key, await printOf({ photo, painting, settings: ofThePrint }));
  return printSizes.get(key);
}

// No more pixels than the screen shows, or than the print has.
function viewOf(of, work, print) {
  const most = of === "draft" ? DRAFT_SIDE : Math.min(screenSide(print), facts.most_side);
  return { of, work, side: Math.min(most, longSide(print)) };
}

export const isAtHand = async (of, work) => files.has(JSON.stringify(viewOf(of, work, await printSize(work))));

export async function fetchOverview(of, work, signal) {
  const print = await printSize(work);
  const view = viewOf(of, work, print);
  const key = JSON.stringify(view);
  const blob = files.get(key) ?? (await draw(view, signal));
  files.delete(key);
  if (of !== "draft") files.set(key, blob);
  if (files.size > MOST_KEPT) files.delete(files.keys().next().value);
  return { ...view, print, blob };
}
