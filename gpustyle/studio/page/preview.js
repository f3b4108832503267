// Following the work with a draft and then the full picture. One request runs at a time, so none overtakes a newer one.

import { busy, complain, dismiss } from "./notices.js";
import { draw, facts, printOf } from "./server.js";
import { isTrying } from "./session.js";
import { screenSide } from "./stage.js";

const DRAFT_SIDE = 560;
const REST_MS = 200; // a held slider that rests for this long gets its full picture
// A draft has other strokes than the full picture, so it would hide what these settings and the brushes do.
const UNDRAFTED = ["size", "dpi"];

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const basis = (work) => work && [work.photo, work.painting, work.settings.filter(([name]) => !UNDRAFTED.includes(name))];

let wanted, finished, shown, fullRequest, following;

// A picture for the stage: all of it at the screen's size, and the size of its print.
export async function fetchPicture(of, work, signal) {
  const print = await printOf(work, signal);
  const most = of === "draft" ? DRAFT_SIDE : Math.min(screenSide(print), facts.most_side);
  const side = Math.min(most, Math.max(print.width, print.height));
  return { of, work, side, print, blob: await draw({ of, work, side }, signal) };
}

export function follow(work, onPicture) {
  if (same(work, wanted)) return;
  if (!same(basis(work), basis(wanted))) fullRequest?.abort();
  wanted = work;
  dismiss();
  following ??= busy("Painting…", catchUp(onPicture)).finally(() => (following = null));
}

// Resolves once the picture is up to date.
export async function caughtUp() {
  while (following) await following;
}

async function catchUp(onPicture) {
  while (finished !== wanted) {
    const work = wanted;
    try {
      if (!same(basis(work), basis(shown?.work))) {
        onPicture((shown = await fetchPicture("draft", work)));
        if (isTrying() && work === wanted) await rest(work);
        if (work !== wanted) continue;
      }
      fullRequest = new AbortController();
      onPicture((shown = await fetchPicture("result", work, fullRequest.signal)));
    } catch (error) {
      if (work === wanted) complain(error);
    }
    finished = work;
  }
}

async function rest(work) {
  const until = performance.now() + REST_MS;
  while (isTrying() && work === wanted && performance.now() < until) await new Promise((go) => setTimeout(go, 10));
}
