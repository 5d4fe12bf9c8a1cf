// What the server cannot do for the composer: apply fixes, and keep a draft across reloads.
// A template's editor and its short form use it too, but keep no draft.

import "./picker.js";

const BUTTONS = "[data-set], [data-set-all], [data-show], [data-edit-script]";

const form = document.querySelector("#composer");
const draftKey = form.dataset.draft;
const wasRefused = Boolean(form.closest("[data-refused]"));

function changed() {
  form.dispatchEvent(new Event("input", { bubbles: true }));
}

function controls(name) {
  return [...form.elements].filter((control) => control.name === name);
}

function isTick(control) {
  return control.type === "radio" || control.type === "checkbox";
}

function set(name, ...values) {
  const existing = controls(name);
  for (const control of existing) {
    if (isTick(control)) control.checked = values.includes(control.value);
    else control.value = values[0] ?? "";
  }
  // A choice that is not in the page yet, such as another cluster's GPU, goes with one preview.
  for (const value of values) {
    if (value && !existing.some((control) => control.value === value)) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
  }
}

function reveal(name) {
  const [control] = controls(name);
  control?.closest("details")?.setAttribute("open", "");
  return control;
}

function applyFix({ set: name, value, line }) {
  if (line) {
    // Lines are numbered as in the text that was checked.
    const checked = name === "script" ? previewed() : controls(name)[0].value.replace(/^\n+/, "");
    value = checked.split("\n").with(line - 1, value).join("\n");
  }
  set(name, value);
  reveal(name);
  changed();
}

function applyPreset(values) {
  for (const [name, value] of Object.entries(values)) set(name, value);
  changed();
}

function previewed() {
  return document.querySelector("#preview").textContent;
}

function editScript() {
  const [script] = controls("script");
  const hasOwnEdits = script.value && script.value !== previewed();
  if (!hasOwnEdits || confirm("Replace the script that you edited before?")) {
    script.value = previewed();
    set("folder", document.querySelector("[data-edit-script]").dataset.editScript);
  }
  set("mode", "script");
  changed();
}

form.addEventListener("click", (event) => {
  const { dataset } = event.target.closest(BUTTONS) ?? {};
  if (!dataset) return;
  event.preventDefault();
  if ("set" in dataset) applyFix(dataset);
  else if ("setAll" in dataset) applyPreset(JSON.parse(dataset.setAll));
  else if ("show" in dataset) reveal(dataset.show)?.focus();
  else editScript();
});

// Enter in a field must not send a job off by accident.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  if (event.ctrlKey || event.metaKey) form.requestSubmit(form.querySelector("#submit"));
  if (event.target.matches("input")) event.preventDefault();
});

function saveDraft() {
  const entries = [...new FormData(form)].filter(([name]) => name !== "nonce");
  sessionStorage.setItem(draftKey, JSON.stringify(entries));
  // A reload should bring back the draft, and not the recipe or import that it began with.
  history.replaceState(null, "", "/compose");
}

function restoreDraft(entries) {
  const saved = Map.groupBy(entries, ([name]) => name);
  const names = new Set([...form.elements].map((control) => control.name).concat(...saved.keys()));
  for (const name of names) {
    if (["", "nonce", "test"].includes(name)) continue;
    const values = (saved.get(name) ?? []).map(([, value]) => value);
    set(name, ...values);
    if (values.some((value) => value && value !== "plain")) reveal(name);
  }
  changed();
}

function keepDraft() {
  form.addEventListener("input", saveDraft);
  form.addEventListener("submit", (event) => {
    // After a test run or a download, the work goes on.
    if (event.submitter.id === "submit") sessionStorage.removeItem(draftKey);
  });

  document.querySelector("#start-over").addEventListener("click", () => {
    sessionStorage.removeItem(draftKey);
  });

  addEventListener("load", () => {
    const draft = sessionStorage.getItem(draftKey);
    if ("blank" in form.dataset && draft) restoreDraft(JSON.parse(draft));
    // A form that a link has filled takes the draft's place only once it is typed in.
    else if (!location.search && !("blank" in form.dataset)) saveDraft();
    // With `autofocus`, htmx would move the cursor back here after each preview.
    if (document.activeElement === document.body) {
      controls("command")[0].focus({ preventScroll: wasRefused });
    }
  });
}

function warnOnLeaving() {
  const warn = (event) => event.preventDefault();
  form.addEventListener("input", () => addEventListener("beforeunload", warn));
  form.addEventListener("submit", () => removeEventListener("beforeunload", warn));
}

/** No preview knows why a submission was refused, so none may replace that until the next edit. */
function keepRefusal() {
  const edited = new AbortController();
  const options = { capture: true, signal: edited.signal };
  for (const news of ["checked", "changed"]) {
    document.addEventListener(news, (event) => event.stopPropagation(), options);
  }
  form.addEventListener("input", () => edited.abort());
}

if (wasRefused) keepRefusal();
if (draftKey) keepDraft();
if ("warnsOnLeaving" in form.dataset) warnOnLeaving();
