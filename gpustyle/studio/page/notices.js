// What the page says over the picture: what it is busy with, and what went wrong.

import { $ } from "./web/dom.js";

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

export function complain(error) {
  if (error.name === "AbortError") return;
  $("#problem span").textContent = error.message;
  $("#problem").hidden = false;
}

export const dismiss = () => ($("#problem").hidden = true);
$("#problem button").onclick = dismiss;
