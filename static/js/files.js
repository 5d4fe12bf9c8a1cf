// The file browser and its editor: ticks, the filter's address, and unsaved text.

import "./selection.js";
import "./uploads.js";

function showTicks() {
  const pack = document.querySelector("#pack span");
  if (!pack) return;
  const ticked = document.querySelectorAll("#rows tbody :checked").length;
  pack.textContent = ticked ? `Download ${ticked}` : "Download folder";
  document.querySelector("#delete")?.toggleAttribute("disabled", !ticked);
}

document.addEventListener("change", showTicks);
document.addEventListener("htmx:after:swap", showTicks);

document.addEventListener("input", ({ target: { form } }) => {
  if (form?.id !== "filter") return;
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
});

const editor = document.querySelector("#editor");
if (editor) {
  editor.addEventListener("input", () => (editor.dataset.unsaved = ""));
  editor.addEventListener("submit", () => delete editor.dataset.unsaved);
  addEventListener("beforeunload", (event) => {
    if ("unsaved" in editor.dataset) event.preventDefault();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    // After a conflict there is no such button: habit must not overwrite a colleague's change.
    editor.querySelector("[data-plain-save]")?.click();
  });
}
