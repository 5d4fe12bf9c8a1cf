// What every page does: stay up to date, tell the time, copy, confirm, and close its menus.

import "./live.js";
import "./clock.js";

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if ("submits" in target.dataset) target.form.requestSubmit();
});

// A refused form comes back scrolled to its top, and the reason can lie far below.
document
  .querySelector("[data-refused] :is(.notice-error, .note-error, .verdict .state-bad)")
  ?.scrollIntoView({ block: "nearest" });

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".more[open]")) menu.open = menu.contains(except);
}

document.addEventListener("click", ({ target }) => closeMenus(target));
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const source = document.querySelector(button.dataset.copy);
  const label = button.querySelector("span");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
    label.textContent = "Copied";
  } else {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    getSelection().selectAllChildren(source);
    label.textContent = "Selected";
  }
  setTimeout(() => (label.textContent = "Copy"), 1500);
});
