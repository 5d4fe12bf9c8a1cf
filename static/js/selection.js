// Tables whose rows can be ticked: each button is enabled only when the ticks suit it.

function update() {
  for (const button of document.querySelectorAll("[data-needs]")) {
    const ticked = [...button.form.querySelectorAll("tbody :checked")];
    const { needs } = button.dataset;
    button.disabled =
      needs === "cancellable"
        ? !ticked.some((box) => "cancellable" in box.dataset)
        : ticked.length !== Number(needs);
  }
}

document.addEventListener("change", ({ target }) => {
  if ("ticksAll" in target.dataset) {
    for (const box of target.form.querySelectorAll("tbody [type=checkbox]")) {
      box.checked = target.checked;
    }
  }
  update();
});

document.addEventListener("htmx:after:swap", update);
addEventListener("pageshow", update);
