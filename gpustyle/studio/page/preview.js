// Following the work with a draft and then the full picture. One request runs at a time, so none overtakes a newer one.

import { busy, complain, dismiss } from "./notices.js";
import { fetchOverview, isAtHand, isOfThePrint } from "./overviews.js";
import { isTrying } from "./session.js";

const REST_MS = 200; // a held slider that rests for this long gets its full picture

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
// A draft has other strokes than the full picture, so it would hide what the print's size and the brushes do.
const basis = (work) => work && [work.photo, work.painting, work.settings.filter((each) => !isOfThePrint(each))];

let wanted, finished, shown, fullRequest, following;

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
      if (!same(basis(work), basis(shown?.work)) && !(await isAtHand("result", work))) {
        onPicture((shown = await fetchOverview("draft", work)));
        if (isTrying() && work === wanted) await rest(work);
        if (work !== wanted) continue;
      }
      fullRequest = new AbortController();
      onPicture((shown = await fetchOverview("result", work, fullRequest.signal)));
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
