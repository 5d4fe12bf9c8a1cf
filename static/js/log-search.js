// Searches the whole file on the cluster, lists the lines found, and steps through them.

import { rangesIn } from "./log-row.js";

const TYPING_PAUSE = 350;
const MOST_IN_A_ROW = 200;

const highlight = new Highlight();
CSS.highlights.set("log-match", highlight);

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export class Search {
  #parts;
  #pane;
  #ask;
  #typing;
  #ranges = [];
  #run = null; // The present search: its query, its hits, and where it goes on.

  constructor(parts, pane, ask) {
    this.#parts = parts;
    this.#pane = pane;
    this.#ask = ask;
    parts.query.addEventListener("input", () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.findTyped(), TYPING_PAUSE);
    });
    parts.query.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    });
    parts.hits.addEventListener("click", (event) => {
      const item = event.target.closest("li");
      if (item) this.#choose([...parts.hits.children].indexOf(item));
    });
  }

  get isOpen() {
    return Boolean(this.#run);
  }

  get #typed() {
    return { q: this.#parts.query.value, regex: this.#parts.regex.ariaPressed === "true" };
  }

  findTyped(backward = false) {
    if (this.#typed.q) this.#begin({ ...this.#typed, backward });
    else this.close();
  }

  findErrors() {
    this.#parts.query.value = "";
    this.#begin({ q: "", backward: false });
  }

  close() {
    clearTimeout(this.#typing);
    this.#run?.stop.abort();
    this.#run = null;
    this.#parts.hits.replaceChildren();
    this.#parts.results.hidden = true;
    this.#pane.mark(null);
  }

  /** Goes one hit down the log, or one up. Past either end it carries on from the other. */
  async step(direction) {
    const run = this.#run;
    if (!run || run.problem || run.query.q !== this.#typed.q) return this.findTyped(direction < 0);
    const index = run.index + (run.query.backward ? -direction : direction);
    if (index === run.hits.length && run.next !== null) await this.#findMore(run);
    if (run !== this.#run || run.isBusy) return;
    // Hits may be beyond counting, so the last one is found by searching from the other end.
    if (index < 0 && run.next !== null) this.#begin({ ...run.query, backward: direction < 0 });
    else if (run.hits.length) this.#choose((index + run.hits.length) % run.hits.length);
  }

  findMore() {
    this.#findMore(this.#run);
  }

  /** Lights up the matches in the rows that are in sight, or nearly. */
  highlight() {
    for (const range of this.#ranges) highlight.delete(range);
    this.#ranges = [];
    if (!this.#run?.pattern) return;
    const { scrollTop, clientHeight } = this.#parts.scroller;
    for (const { element } of this.#pane.excerpt.rows) {
      if (element.offsetTop + element.offsetHeight < scrollTop - clientHeight) continue;
      if (element.offsetTop > scrollTop + 2 * clientHeight) break;
      this.#ranges.push(...rangesIn(element, this.#run.pattern).take(MOST_IN_A_ROW));
    }
    for (const range of this.#ranges) highlight.add(range);
  }

  async #begin(query) {
    this.close();
    const run = (this.#run = { query, hits: [], index: -1, stop: new AbortController() });
    this.#parts.results.hidden = false;
    await this.#findMore(run);
    if (run === this.#run && run.hits.length) this.#choose(0);
  }

  /** The cluster answers every few seconds, found or not. This asks until it has found more. */
  async #findMore(run) {
    if (run.isBusy) return;
    run.isBusy = true;
    try {
      for (let found = []; !found.length && run.next !== null; ) {
        this.#report();
        const query = { ...run.query, offset: run.next };
        const reply = await this.#ask("search", query, run.stop.signal);
        found = reply.items;
        Object.assign(run, { hits: run.hits.concat(found), next: reply.next, size: reply.size });
        this.#parts.hits.append(...found.map(listed));
      }
      const widest = Math.max(0, ...run.hits.map((hit) => hit.line));
      this.#parts.hits.style.setProperty("--digits", String(widest).length);
    } catch (error) {
      run.problem = error.message;
    }
    run.isBusy = false;
    if (run !== this.#run) return;
    run.pattern = patternOf(run);
    this.#report();
    this.highlight();
  }

  #choose(index) {
    const { hits } = this.#parts;
    this.#run.index = index;
    hits.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const item = hits.children[index];
    item.ariaCurrent = "true";
    const lowest = item.offsetTop + item.offsetHeight - hits.clientHeight;
    hits.scrollTop = Math.min(Math.max(hits.scrollTop, lowest), item.offsetTop);
    this.#report();
    this.#pane.reveal(this.#run.hits[index].offset);
  }

  #report() {
    const run = this.#run;
    this.#parts.status.textContent = run.problem ?? summary(run);
    this.#parts.more.hidden = run.isBusy || Boolean(run.problem) || run.next === null;
  }
}

function summary({ query, hits, index, next, size, isBusy }) {
  if (isBusy) {
    const share = query.backward ? 1 - next / size : next / size;
    return size ? `Searching… ${Math.floor(100 * share)}%` : "Searching…";
  }
  if (!hits.length) return query.q ? "No line matches." : "No line looks like an error.";
  const count = `${hits.length}${next === null ? "" : "+"}`;
  const from = query.backward ? ", from the end" : "";
  return `${query.q ? "Match" : "Error"} ${index + 1} of ${count}${from}`;
}

/** The reader's own expression is Python's, and could hang the tab. What it matched cannot. */
function patternOf({ query, hits }) {
  if (query.q && !query.regex) {
    return new RegExp(escaped(query.q), query.q === query.q.toLowerCase() ? "gi" : "g");
  }
  const matches = [...new Set(hits.map((hit) => hit.match))].filter(Boolean);
  matches.sort((one, other) => other.length - one.length);
  return matches.length ? new RegExp(matches.map(escaped).join("|"), "g") : null;
}

function listed({ line, before, match, after }) {
  const item = document.createElement("li");
  if (line) item.dataset.number = line;
  item.append(before, Object.assign(document.createElement("mark"), { textContent: match }), after);
  return item;
}
