// The stretch of a log that is in the page. It grows at either end, and sheds rows at the other.

import { draw } from "./log-row.js";
import { Terminal } from "./log-terminal.js";

const MOST_ROWS = 2500;
const MOST_BYTES = 300_000;

export class Excerpt {
  #element;
  #terminal = new Terminal({ start: 0 });
  #lineShift = null; // From a row's `line` to its number in the file, once that is known.
  rows = [];
  start = 0;
  restarts = 0;

  constructor(element) {
    this.#element = element;
  }

  get end() {
    return this.#terminal.end;
  }

  get isNumbered() {
    return this.#lineShift !== null;
  }

  /** The row that shows the byte at `offset`. */
  rowAt(offset) {
    return this.rows.findLast((row) => row.start <= offset) ?? this.rows[0];
  }

  restart(start) {
    this.#element.replaceChildren();
    this.#terminal = new Terminal({ start });
    this.#lineShift = start ? null : 1;
    this.restarts++;
    this.rows = [];
    this.start = start;
  }

  /** With `holdStart` it takes only what there is room for, so that a reader keeps their place. */
  append(bytes, offset, { holdStart = false } = {}) {
    const changed = this.#terminal.write(bytes, offset);
    const added = changed.filter((row) => !row.element);
    this.rows = this.rows.concat(added);
    if (holdStart) this.#shedEnd();
    else this.#shedStart();
    for (const row of changed) {
      if (row.shed) continue;
      if (row.element) draw(row);
      else this.#element.append(this.#numbered(row));
    }
  }

  prepend(bytes, start) {
    const terminal = new Terminal({ start });
    const added = terminal.write(bytes);
    const next = this.rows[0];
    const shift = (next?.line ?? this.#terminal.line) - terminal.line;
    for (const row of added) row.line += shift;
    if (next && added.length && !added.at(-1).ended) {
      next.continues = true;
      delete next.element.dataset.number;
    }
    this.#element.prepend(...added.map((row) => this.#numbered(row)));
    this.rows = added.concat(this.rows);
    this.start = start;
    this.#shedEnd();
    if (!start && this.rows.length) this.number(this.rows[0], 1);
  }

  /** Numbers all rows, given the number of one. */
  number(known, number) {
    if (this.#lineShift === number - known.line) return;
    this.#lineShift = number - known.line;
    for (const row of this.rows) this.#numbered(row);
  }

  #numbered(row) {
    const element = row.element ?? draw(row);
    if (this.isNumbered && !row.continues) element.dataset.number = row.line + this.#lineShift;
    return element;
  }

  /** How many of `rows` there is room for. */
  #room(rows) {
    let bytes = 0;
    const over = rows.findIndex((row) => (bytes += row.length) > MOST_BYTES);
    return Math.min(over < 0 ? rows.length : over, MOST_ROWS);
  }

  #shedStart() {
    const shed = this.rows.splice(0, this.rows.length - this.#room(this.rows.toReversed()));
    if (shed.length) this.start = this.rows[0].start;
    this.#remove(shed);
  }

  #shedEnd() {
    const shed = this.rows.splice(this.#room(this.rows));
    if (shed.length) this.#terminal = new Terminal(shed[0]);
    this.#remove(shed);
  }

  #remove(rows) {
    for (const row of rows) {
      row.shed = true;
      row.element?.remove();
    }
  }
}
