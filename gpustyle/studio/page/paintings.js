// The strip of paintings, each shown as the photo painted with it.

import { caughtUp } from "./preview.js";
import { setImage } from "./scene.js";
import { draw } from "./server.js";
import { commit, onChange, step } from "./session.js";
import { paintings } from "./tools.js";
import { $, html } from "./web/dom.js";

const THUMBNAIL_SIDE = 300;
const buttons = new Map();
let isFilling = false;

function add({ id, name }) {
  const parts = [html("img", { alt: "" }), html("span", {}, name)];
  buttons.set(id, html("button", { value: id, title: name, click: () => commit({ painting: id }) }, parts));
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
    const blob = await draw(view).catch(() => null); // choosing this painting will say what is wrong
    if (photo !== step().photo) continue;
    setImage(button.firstChild, blob);
    button.dataset.photo = photo;
    button.classList.toggle("stale", !blob);
  }
  isFilling = false;
}

onChange(() => {
  for (const painting of paintings()) if (!buttons.has(painting.id)) add(painting);
  for (const [id, button] of buttons) {
    const isChosen = id === step().painting;
    if (isChosen && button.ariaPressed !== "true") button.scrollIntoView({ block: "nearest", inline: "nearest" });
    button.ariaPressed = isChosen;
    button.classList.toggle("stale", button.dataset.photo !== step().photo);
  }
  if (!isFilling) fillThumbnails();
});
