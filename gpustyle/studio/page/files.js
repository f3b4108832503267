// Taking photos and paintings, from a file dialog or a drop.

import { busy, complain } from "./notices.js";
import { upload } from "./server.js";
import { commit, page, show } from "./session.js";
import { $ } from "./web/dom.js";

// A bad file changes nothing, and does not stop the good ones beside it.
async function take(files, role) {
  const errors = [];
  for (const file of role === "photo" ? files.slice(0, 1) : files) {
    try {
      const { id } = await busy(`Reading ${file.name}…`, upload(file, role));
      commit({ [role]: id });
      if (page.side !== "photo") show({ side: "photo", tool: "move" });
    } catch (error) {
      errors.push(error.message);
    }
  }
  if (errors.length) complain(new Error(errors.join("\n")));
}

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
