// <log-view>: one log with its tools, its keys and its links to lines.

import { Pane } from "./log-pane.js";
import { Search } from "./log-search.js";

// Those of `less`, where it has one.
const KEYS = {
  "/": "query",
  n: "next",
  N: "previous",
  e: "errors",
  g: "start",
  Home: "start",
  G: "end",
  End: "end",
  w: "wrap",
  f: "expand",
};

export class LogView extends HTMLElement {
  #parts; // The elements that the template names with data-part.
  #pane;
  #search;
  #frame;

  connectedCallback() {
    if (this.#parts) return;
    const parts = (this.#parts = {});
    for (const part of this.querySelectorAll("[data-part]")) parts[part.dataset.part] = part;
    const ask = this.#ask.bind(this);
    this.#pane = new Pane(parts.scroller, parts.rows, ask);
    this.#search = new Search(parts, this.#pane, ask);
    parts.wrap.ariaPressed = localStorage.getItem("log-wrap") ?? "true";

    this.#pane.addEventListener("change", () => this.#show());
    this.addEventListener("click", ({ target }) => {
      this.#do(target.closest("button")?.dataset.part);
    });
    this.addEventListener("keydown", (event) => this.#press(event));
    parts.rows.addEventListener("click", (event) => this.#linkToRow(event));
    addEventListener("hashchange", () => this.#followLink());
    this.#followLink();
  }

  receive(piece) {
    if (piece.truncated) {
      this.#parts.restarted.hidden = false;
      this.#parts.remark.textContent = "";
      this.#search.close();
    }
    this.#pane.receive(piece);
  }

  end(problem) {
    this.#pane.isOpen = true;
    this.#parts.remark.textContent = problem;
    this.#show();
  }

  async #ask(route, query, signal) {
    const url = new URL(this.dataset.source, location.href);
    url.pathname += `/${route}`;
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, value);
    }
    const headers = { Accept: "application/json" };
    const response = await fetch(url, { signal, headers }).catch(() => null);
    const reply = await response?.json().catch(() => null);
    if (response?.ok && reply) return reply;
    throw new Error(reply?.detail ?? "Batchdeck did not answer. Try again in a moment.");
  }

  #show() {
    const pane = this.#pane;
    const { rows, earlier, later, follow, problem } = this.#parts;
    const digits = pane.excerpt.rows.at(-1)?.element.dataset.number?.length;
    if (digits) rows.style.setProperty("--digits", digits);
    rows.ariaBusy = !pane.isOpen;
    earlier.hidden = !pane.hasEarlier;
    later.hidden = !pane.hasLater;
    follow.hidden = pane.following || pane.showsEnd;
    if (problem.textContent !== (pane.problem ?? "")) problem.textContent = pane.problem;
    // By then the pane has scrolled to where it is going.
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#search.highlight());
  }

  #do(action) {
    const pane = this.#pane;
    const search = this.#search;
    const actions = {
      query: () => this.#parts.query.select(),
      regex: () => {
        this.#toggle("regex");
        search.findTyped();
      },
      next: () => search.step(1),
      previous: () => search.step(-1),
      more: () => search.findMore(),
      errors: () => search.findErrors(),
      close: () => this.#closeSearch(),
      start: () => pane.showStart(),
      end: () => pane.showEnd(),
      follow: () => pane.showEnd(),
      earlier: () => pane.extend("before"),
      later: () => pane.extend("after"),
      wrap: () => pane.change(() => localStorage.setItem("log-wrap", this.#toggle("wrap"))),
      expand: () => pane.change(() => this.#toggle("expand")),
    };
    actions[action]?.();
    // These buttons vanish once pressed, and the keys should go on working.
    if (["close", "follow", "more"].includes(action)) this.#parts.scroller.focus();
  }

  #toggle(name) {
    return (this.#parts[name].ariaPressed = this.#parts[name].ariaPressed !== "true");
  }

  #closeSearch() {
    this.#parts.query.value = "";
    this.#search.close();
  }

  #press(event) {
    const { query, expand } = this.#parts;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") {
      if (this.#search.isOpen || event.target === query) this.#do("close");
      else if (expand.ariaPressed === "true") this.#do("expand");
    } else if (event.target !== query && Object.hasOwn(KEYS, event.key)) {
      event.preventDefault();
      this.#do(KEYS[event.key]);
    }
  }

  /** A click on a line's number puts a link to it in the address bar. */
  #linkToRow({ target, offsetX }) {
    const row = this.#pane.excerpt.rows.find(({ element }) => element === target);
    if (!row || offsetX > parseFloat(getComputedStyle(target).paddingLeft)) return;
    history.replaceState(history.state, "", `#${this.dataset.stream}-${row.start}`);
    this.#pane.mark(row.start);
  }

  #followLink() {
    const [, stream, offset] = location.hash.match(/^#(\w+)-(\d{1,15})$/) ?? [];
    if (stream !== this.dataset.stream) return;
    this.#pane.reveal(Number(offset)).then(() => this.scrollIntoView({ block: "nearest" }));
  }
}
