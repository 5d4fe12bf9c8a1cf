// The composer's dialog for choosing a path on the cluster.

const dialog = Object.assign(document.createElement("dialog"), { className: "picker", ariaLabel: "Choose a path" });
document.body.append(dialog);

let field;
let kind;
let asking;

/** Shows the portal's answer, or only one `part` of it. */
async function load(query, part) {
  asking?.abort();
  asking = new AbortController();
  const url = `/files/${field.form.elements.cluster.value}/pick?${new URLSearchParams({ kind, ...query })}`;
  const answer = document.createElement("template");
  try {
    const response = await fetch(url, { signal: asking.signal, headers: { Accept: "application/json" } });
    if (response.headers.get("content-type").includes("json")) return say((await response.json()).detail);
    answer.innerHTML = await response.text();
  } catch (error) {
    return error.name === "AbortError" || say("The portal does not answer.");
  }
  if (part) return dialog.querySelector(part).replaceWith(answer.content.querySelector(part));
  dialog.replaceChildren(answer.content);
  dialog.querySelector("[type=search]").focus();
}

function say(textContent) {
  dialog.replaceChildren(Object.assign(document.createElement("p"), { className: "blank m-0", textContent }));
}

function choose(path) {
  // A field of several lines gets one more.
  const kept = field.matches("textarea") ? field.value.trimEnd() : "";
  field.value = kept ? `${kept}\n${path}` : path;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  dialog.close();
  field.focus();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-pick]");
  if (!button) return;
  field = button.parentElement.querySelector("input, textarea");
  kind = button.dataset.pick;
  const workdir = field.name === "workdir" ? "" : (field.form.elements.workdir?.value ?? "");
  say("Asking the cluster…");
  dialog.showModal();
  load({ typed: field.value.trim().split("\n").at(-1), workdir });
});

dialog.addEventListener("click", ({ target }) => {
  const { open, choose: path } = target.closest("[data-open], [data-choose]")?.dataset ?? {};
  if (open) load({ path: open });
  else if (path) choose(path);
  else if (target === dialog) dialog.close();
});

dialog.addEventListener("input", ({ target }) => load({ path: target.dataset.folder, q: target.value }, ".picks"));
