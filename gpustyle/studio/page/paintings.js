// The strip of paintings, each shown as the photo painted with it.

import { caughtUp, same } from "./preview.js";
import { setImage } from "./scene.js";
import { draw, pictures } from "./server.js";
import { commit, onChange, step, work } from "./session.js";
import { paintings } from "./tools.js";
import { $, html } from "./web/dom.js";

const THUMBNAIL_SIDE = 300;
const buttons = new Map();
let isFilling = false;
let request = null;
let latestWork = null;

function add({ id, name, painter = "Your own", suits }) {
  const parts = [html("img", { alt: "" }), html("span", {}, name), html("small", {}, painter)];
  const title = suits ? `${name}, by ${painter}. It suits ${suits}.` : name;
  buttons.set(id, html("button", { value: id, title, "aria-label": name, click: () => commit({ painting: id }) }, parts));
  $("#paintings").append(buttons.get(id));
}

// One at a time, and only while the large picture needs nothing.
async function fillThumbnails() {
  isFilling = true;
  for (;;) {
    await caughtUp();
    const { photo } = step();
    const button = [...buttons.values()].find((each) => each.dataset.photo !== photo);
    if (!button) break;
    const view = { of: "thumbnail", work: { photo, painting: button.value }, side: THUMBNAIL_SIDE };
    const { signal } = (request = new AbortController());
    const blob = await draw(view, signal).catch(() => null); // choosing this painting will say what is wrong
    if (signal.aborted) continue;
    setImage(button.firstChild, blob);
    button.dataset.photo = photo;
    button.classList.toggle("stale", !blob);
  }
  isFilling = false;
}

onChange(() => {
  if (!same(work(), latestWork)) request?.abort();
  latestWork = work();
  for (const painting of paintings()) if (!buttons.has(painting.id)) add(painting);
  const { width, height } = pictures.get(step().photo);
  $("footer").style.setProperty("--shape", width / height);
  for (const [id, button] of buttons) {
    const isChosen = id === step().painting;
    if (isChosen && button.ariaPressed !== "true") button.scrollIntoView({ block: "nearest", inline: "nearest" });
    button.ariaPressed = isChosen;
    button.classList.toggle("stale", button.dataset.photo !== step().photo);
  }
  if (!isFilling) fillThumbnails();
});
