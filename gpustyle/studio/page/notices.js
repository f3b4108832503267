// What the page says over the picture: what it is busy with, what went wrong, and what the user should know.

import { $, html, refill } from "./web/dom.js";

const tasks = new Set();

// Show `words` until the promise settles. The latest task is the one that shows.
export function busy(words, promise) {
  const task = { words };
  const update = () => {
    $("#status").textContent = [...tasks].at(-1)?.words ?? "";
    $("#stage").ariaBusy = tasks.size > 0;
  };
  tasks.add(task);
  update();
  return promise.finally(() => {
    tasks.delete(task);
    update();
  });
}

export const noteLine = (words) => html("p", { class: "note" }, words);

export function tell({ errors = [], notes = [] }) {
  if (!errors.length && !notes.length) return;
  refill($("#notice div"), errors.map((error) => html("p", { class: "bad" }, error.message)), notes.map(noteLine));
  $("#notice").hidden = false;
}

export const complain = (error) => error.name === "AbortError" || tell({ errors: [error] });
export const dismiss = () => ($("#notice").hidden = true);
$("#notice button").onclick = dismiss;
