// The export dialog. The server paints in the background, so the work can go on, and a reload finds the export again.

import { typing } from "./controls.js";
import { noteLine, tell } from "./notices.js";
import { same } from "./preview.js";
import { facts, json, send } from "./server.js";
import { isTrying, onChange, page, show, work } from "./session.js";
import { $, copyable, html, refill } from "./web/dom.js";

const POLL_MS = 200;
const ACTIVITIES = { solving: "Choosing strokes", rendering: "Painting", saving: "Saving", cancelling: "Cancelling" };
const order = () => ({ work: work(), format: page.format });
const showOutcome = (...words) => refill($("#export-outcome"), words);
let watching = 0; // the number of the latest watch, which ends those before it

function fail(error) {
  showProgress({});
  showOutcome(html("span", { class: "bad" }, error.message));
  $("#export").show();
}

export function openExport() {
  $("#export").show();
  quote().catch(fail);
}

async function quote() {
  const asked = order();
  const { width, height, command } = await json("POST", "quote", asked);
  if (!same(asked, order())) return;
  $("#export-size").textContent = `${width} × ${height} pixels. Set the long side of the print to change that.`;
  refill($("#command"), copyable(command));
}

function showProgress({ activity, done = 0 }) {
  $("#exporting").hidden = !activity;
  $("#exporting span").textContent = ACTIVITIES[activity] ?? "";
  $("#exporting progress").value = done;
  $("#open-export").textContent = activity ? "Exporting…" : "Export";
}

async function watch(request) {
  const number = ++watching;
  let status = await request;
  const downloads = Boolean(status.activity); // not if it was ready before a reload
  while (number === watching && status.activity) {
    showProgress(status);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    status = await json("GET", "export");
  }
  if (number !== watching) return;
  showProgress(status);
  if (!status.name) return;
  const link = html("a", { href: "export/file", download: status.name }, status.name);
  showOutcome("Last export: ", link, `, ${(status.bytes / 1e6).toFixed(1)} MB.`, status.notes.map(noteLine));
  if (!downloads) return;
  link.click();
  if (!$("#export").open) tell({ notes: status.notes });
}

async function downloadRecipe() {
  await typing;
  const href = URL.createObjectURL(await (await send("POST", "recipe", order())).blob());
  html("a", { href, download: "recipe.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

refill($("#format"), facts.formats.map((format) => html("option", { value: format }, format.toUpperCase()))).value = page.format;
$("#format").onchange = ({ target }) => show({ format: target.value });
$("#export").onkeydown = ({ key }) => key === "Escape" && $("#export").close();
onChange(() => $("#export").open && !isTrying() && quote().catch(fail));
$("#open-export").onclick = openExport;
$("#start-export").onclick = async () => {
  showOutcome();
  await typing; // this very click may be what ended the typing of a size
  watch(json("PUT", "export", order()).then(() => ({ activity: "solving" }))).catch(fail);
};
$("#cancel-export").onclick = () => {
  showProgress({ activity: "cancelling" }); // the server stops at its next step, which may be seconds away
  watch(json("DELETE", "export")).then(() => showOutcome("Cancelled."), fail);
};
$("#recipe").onclick = () => downloadRecipe().catch(fail);
watch(json("GET", "export")).catch(() => {}); // a failure from before the reload was shown then
