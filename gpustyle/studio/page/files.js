// Taking photos and paintings, from a file dialog or a drop.

import { busy, tell } from "./notices.js";
import { facts, pictures, upload } from "./server.js";
import { commit, page, show } from "./session.js";
import { $ } from "./web/dom.js";

// A bad file changes nothing, and does not stop the good ones beside it.
async function take(files, role) {
  const [errors, notes] = [[], []];
  if (role === "photo" && files.splice(1).length) notes.push(`one photo is painted at a time, so only ${files[0].name} was opened`);
  for (const file of files) {
    try {
      const picture = await busy(`Reading ${file.name}…`, upload(file, role));
      notes.push(...picture.notes);
      commit({ [role]: picture.id });
      if (page.side !== "photo") show({ side: "photo", tool: "move" });
    } catch (error) {
      errors.push(error);
    }
  }
  tell({ errors, notes });
}

// On the first visit, there are only the files of the command line.
if (!facts.session) tell({ notes: [...pictures.values()].flatMap((picture) => picture.notes) });

for (const [role, button] of [["photo", "#open-photo"], ["painting", "#add-painting"]]) {
  const input = $(`#${role}-file`);
  $(button).onclick = () => input.click();
  input.onchange = () => {
    take([...input.files], role);
    input.value = ""; // or the same file could not be chosen again
  };
}

const zones = $("#drop");
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  zones.hidden = false;
  for (const zone of zones.children) zone.classList.toggle("over", zone === event.target);
});
zones.ondragleave = (event) => (zones.hidden = !zones.contains(event.relatedTarget));
addEventListener("drop", (event) => {
  event.preventDefault();
  zones.hidden = true;
  take([...event.dataTransfer.files], event.target.dataset.role ?? "photo");
});
