// The queue of uploads: taking files from a chooser or a drop, and showing how they fare.

import { Upload } from "./upload.js";

const AT_ONCE = 3; // Of a browser's six connections, the page needs some for itself.
const MOST_FILES = 5000;
const ACTIONS = {
  queued: ["cancel"],
  sending: ["cancel"],
  waiting: ["cancel"],
  taken: ["replace", "skip"],
  failed: ["retry", "cancel"],
};
const TONES = { done: "good", failed: "bad", taken: "waiting", waiting: "waiting" };

const panel = document.querySelector("#uploads");
const rows = new Map();
const stale = new Set();
let running = 0;

/** The chooser, which is there only while a folder is shown that can be written to. */
const destination = () => document.querySelector("#chosen-files")?.dataset;
const inState = (...states) => [...rows.keys()].filter(({ state }) => states.includes(state));
const allows = ({ state }, action) => ACTIONS[state]?.includes(action);

function inBytes(count) {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), 4);
  const unit = ["bytes", "kB", "MB", "GB", "TB"][power];
  return `${(count / 1000 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

function progressInWords({ sent, file, start }) {
  const words = `${inBytes(sent)} of ${inBytes(file.size)}`;
  const seconds = (performance.now() - start?.at) / 1000;
  if (!(seconds > 1 && sent > start.offset)) return words;
  const rate = (sent - start.offset) / seconds;
  const left = Math.ceil((file.size - sent) / rate);
  return `${words}, ${inBytes(rate)}/s, ${left > 90 ? `${Math.round(left / 60)} min` : `${left} s`} left`;
}

function draw(upload) {
  const row = rows.get(upload);
  const { state, problem, file } = upload;
  row.className = state in TONES ? `state-${TONES[state]}` : "";
  row.querySelector(".upload-state").textContent = {
    queued: "Queued",
    sending: progressInWords(upload),
    waiting: `${problem} Trying again…`,
    taken: "A file of this name is there already.",
    failed: problem,
    done: `Uploaded, ${inBytes(file.size)}`,
    skipped: "Skipped",
    cancelled: "Cancelled",
  }[state];
  const bar = row.querySelector("progress");
  bar.hidden = !["sending", "waiting"].includes(state);
  bar.value = upload.sent / (file.size || 1);
  for (const button of row.querySelectorAll("button")) button.hidden = !allows(upload, button.dataset.do);
}

function drawAll() {
  stale.forEach(draw);
  stale.clear();
  const notes = [`${inState("done").length} of ${rows.size} uploaded`];
  if (inState("taken").length) notes.push(`${inState("taken").length} there already`);
  if (inState("failed").length) notes.push(`${inState("failed").length} failed`);
  const summary = panel.querySelector("#uploads-summary");
  if (summary.textContent !== notes.join(", ")) summary.textContent = notes.join(", ");
  for (const button of panel.querySelectorAll("[data-all]")) {
    button.hidden = [...rows.keys()].filter((upload) => allows(upload, button.dataset.all)).length < 2;
  }
}

function changed(upload) {
  if (!stale.size) setTimeout(drawAll, 100);
  stale.add(upload);
}

function advance() {
  for (const upload of inState("queued").slice(0, AT_ONCE - running)) {
    running++;
    upload.run().finally(() => {
      running--;
      advance();
    });
  }
  if (!running) document.body.dispatchEvent(new Event("uploaded"));
}

/** Takes pairs of a path within the folder and a file. */
function add(chosen) {
  if (chosen.length > MOST_FILES) {
    return alert(`That is over ${MOST_FILES} files. Upload them as one archive, which also spares your quota.`);
  }
  const { url, folder } = destination();
  for (const [name, file] of chosen) {
    // The portal reads a backslash as the start of a byte's code.
    const upload = new Upload(file, url, `${folder}/${name.replaceAll("\\", "\\x5c")}`, changed);
    const row = panel.querySelector("template").content.firstElementChild.cloneNode(true);
    row.querySelector(".upload-name").textContent = name;
    row.addEventListener("click", ({ target }) => target.dataset.do && act([upload], target.dataset.do));
    rows.set(upload, panel.querySelector("ul").appendChild(row));
    stale.add(upload);
  }
  panel.hidden = !rows.size;
  drawAll();
  advance();
}

async function act(uploads, action) {
  await Promise.all(uploads.filter((upload) => allows(upload, action)).map((upload) => upload[action]()));
  advance();
}

async function gather(entry, found) {
  if (found.length > MOST_FILES) return;
  if (entry.isFile) return found.push([entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]);
  const reader = entry.createReader();
  // A reader gives a hundred entries at a time.
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) {
    for (const inner of batch) await gather(inner, found);
  }
}

async function drop(event) {
  document.body.classList.remove("is-dropping");
  if (!destination() || !event.dataTransfer.files.length) return;
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  const found = [];
  try {
    for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
      if (entry) await gather(entry, found);
      else found.push([file.name, file]);
    }
  } catch (error) {
    return alert(`Nothing was uploaded, since not all of it could be read: ${error.message}`);
  }
  add(found);
}

if (panel) {
  document.addEventListener("click", ({ target }) => {
    const { choose, all } = target.closest("[data-choose], [data-all]")?.dataset ?? {};
    if (choose) document.querySelector(choose).click();
    if (all) act([...rows.keys()], all);
  });
  document.addEventListener("change", ({ target }) => {
    if (target.type !== "file") return;
    add([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
    target.value = "";
  });
  document.addEventListener("dragover", (event) => {
    if (!destination() || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("is-dropping");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("is-dropping"));
  document.addEventListener("drop", drop);
  addEventListener("beforeunload", (event) => running && event.preventDefault());
}
