// Scrolls through a log of any size: follows its end, and fetches the parts that come into sight.

import { Excerpt } from "./log-excerpt.js";

// Parts of a log can add no rows. After this many in a row, the reader has to ask for more.
const MOST_PARTS_UNASKED = 8;
// In a flood each piece is about to be replaced, so nothing is fetched for it this soon.
const FLOOD_PAUSE = 1000;

/** Fires "change" after anything that its state or its rows may have changed with. */
export class Pane extends EventTarget {
  #scroller;
  #ask;
  #top = 0; // Where we last saw it scrolled to.
  #first = 0; // The first offset that can be had.
  #size = 0;
  #loading = null;
  #partsLeft = MOST_PARTS_UNASKED;
  #flood = null; // A timer, while pieces keep skipping ahead.
  #numbersAskedAt = null; // Counted in the excerpt's restarts.
  #marked = null;
  following = true;
  isOpen = false;
  problem = null;

  constructor(scroller, rows, ask) {
    super();
    this.#scroller = scroller;
    this.#ask = ask;
    this.excerpt = new Excerpt(rows);
    scroller.addEventListener("scroll", () => this.#noticeScrolling() && this.#settle());
    // A flood of output would put the view back at the end before a slow wheel has moved it.
    const leaveEnd = ({ deltaY }) => deltaY < 0 && scroller.scrollTop && (this.following = false);
    scroller.addEventListener("wheel", leaveEnd, { passive: true });
    new ResizeObserver(() => this.change()).observe(scroller);
  }

  get hasEarlier() {
    return this.excerpt.start > this.#first;
  }

  get hasLater() {
    return this.excerpt.end < this.#size;
  }

  get showsEnd() {
    return !this.hasLater && this.#below < 8;
  }

  get #below() {
    return this.#scroller.scrollHeight - this.#scroller.scrollTop - this.#scroller.clientHeight;
  }

  /** Takes a piece from the event stream. */
  receive({ start, data, truncated, skipped }) {
    this.#noticeScrolling();
    const { excerpt } = this;
    const bytes = atob(data);
    const end = start + bytes.length;
    const wasOpen = this.isOpen;
    this.isOpen = true;
    this.#size = truncated ? 0 : Math.max(this.#size, end);
    if (truncated) {
      this.#stopLoading();
      this.#marked = this.problem = null;
      this.#first = 0;
      this.following = true;
      this.#restart(0, "");
    } else if (wasOpen && start <= excerpt.end) {
      const news = bytes.slice(excerpt.end - start);
      this.change(() => excerpt.append(news, excerpt.end, { holdStart: !this.following }));
    } else if (!wasOpen || (skipped && this.following)) {
      this.#restart(start, bytes);
      if (wasOpen) this.#waitOutFlood();
    }
    this.#settle();
  }

  async showStart() {
    this.#stopLoading();
    this.following = false;
    if (this.hasEarlier && !(await this.#load({ side: "first" }))) return;
    this.#scrollTo(0);
  }

  async showEnd() {
    this.#stopLoading();
    if (this.hasLater && !(await this.#load({ side: "last" }))) return;
    this.following = true;
    this.change();
    this.#settle();
  }

  /** Scrolls to the row that holds `offset`, and marks it. */
  async reveal(offset) {
    this.#stopLoading();
    this.following = false;
    const isHere = this.excerpt.start <= offset && offset < this.excerpt.end;
    if (!isHere && !(await this.#load({ side: "around", offset }))) return;
    this.mark(offset);
    const element = this.excerpt.rowAt(offset)?.element;
    if (!element) return;
    const margin = Math.max(this.#scroller.clientHeight - element.offsetHeight, 0) / 3;
    this.#scrollTo(element.offsetTop - margin);
  }

  mark(offset) {
    this.#marked = offset;
    this.change();
  }

  /** Fetches the part "before" or "after" those in the page. */
  async extend(side) {
    const offset = side === "before" ? this.excerpt.start : this.excerpt.end;
    if (await this.#load({ side, offset })) this.#settle();
  }

  async #load(query) {
    this.#stopLoading();
    const loading = (this.#loading = new AbortController());
    try {
      this.#place(await this.#ask("part", query, loading.signal), query);
      this.problem = null;
      return true;
    } catch (error) {
      if (!loading.signal.aborted) this.problem = error.message;
      return false;
    } finally {
      if (this.#loading === loading) this.#loading = null;
      this.dispatchEvent(new Event("change"));
    }
  }

  #stopLoading() {
    this.#loading?.abort();
    this.#loading = null;
  }

  #place({ start, data, first, size }, { side, offset }) {
    const { excerpt } = this;
    const bytes = atob(data);
    this.isOpen = true;
    this.#first = first;
    this.#size = bytes ? Math.max(this.#size, size) : size;
    // The stream may have moved the excerpt's edges while the part was on its way.
    if (side === "before") {
      if (offset === excerpt.start) this.change(() => excerpt.prepend(bytes, start));
    } else if (side === "after") {
      if (offset === excerpt.end) this.change(() => excerpt.append(bytes, start));
    } else {
      this.#restart(start, bytes);
    }
  }

  #restart(start, bytes) {
    this.#partsLeft = MOST_PARTS_UNASKED;
    this.change(() => {
      this.excerpt.restart(start);
      this.excerpt.append(bytes, start);
    });
  }

  #waitOutFlood() {
    clearTimeout(this.#flood);
    this.#flood = setTimeout(() => {
      this.#flood = null;
      this.#settle();
    }, FLOOD_PAUSE);
  }

  /** Changes the rows, while the view stays on the end or on the row that is being read. */
  change(action) {
    const scroller = this.#scroller;
    const { rows } = this.excerpt;
    const anchor = this.following
      ? null
      : rows.find((row) => row.element.offsetTop >= scroller.scrollTop)?.element;
    const distance = anchor && anchor.offsetTop - scroller.scrollTop;
    action?.();
    scroller.querySelector(".marked")?.classList.remove("marked");
    if (this.#marked !== null && this.excerpt.start <= this.#marked) {
      const row = this.#marked < this.excerpt.end && this.excerpt.rowAt(this.#marked);
      row?.element?.classList.add("marked");
    }
    this.dispatchEvent(new Event("change"));
    const wanted = anchor?.isConnected ? anchor.offsetTop - distance : scroller.scrollTop;
    // Setting it needlessly would cut a smooth scroll short.
    if (this.following) scroller.scrollTop = scroller.scrollHeight;
    else if (wanted !== scroller.scrollTop) scroller.scrollTop = wanted;
    this.#top = scroller.scrollTop;
  }

  #scrollTo(top) {
    this.following = false;
    this.#scroller.scrollTop = top;
    this.#top = this.#scroller.scrollTop;
    this.#settle();
  }

  /** Whether the reader has scrolled since we last looked. */
  #noticeScrolling() {
    const moved = this.#scroller.scrollTop - this.#top;
    if (!moved) return false;
    this.#top = this.#scroller.scrollTop;
    this.following = this.showsEnd && (moved > 0 || this.following);
    this.#partsLeft = MOST_PARTS_UNASKED;
    return true;
  }

  /** Fetches what is missing around the view. */
  #settle() {
    this.dispatchEvent(new Event("change"));
    if (this.#loading || this.problem || (this.#flood && this.following)) return;
    const near = 2 * this.#scroller.clientHeight;
    const side =
      (this.hasLater && this.#below < near && "after") ||
      (this.hasEarlier && this.#scroller.scrollTop <= near && "before");
    if (side && this.#partsLeft-- > 0) this.extend(side);
    else this.#askForNumbers();
  }

  async #askForNumbers() {
    const { excerpt } = this;
    const [row] = excerpt.rows;
    if (!row || excerpt.isNumbered || this.#numbersAskedAt === excerpt.restarts) return;
    const restarts = (this.#numbersAskedAt = excerpt.restarts);
    // The log reads well enough without numbers.
    const { line } = await this.#ask("line", { offset: row.start }).catch(() => ({}));
    if (line && restarts === excerpt.restarts) this.change(() => excerpt.number(row, line));
  }
}
