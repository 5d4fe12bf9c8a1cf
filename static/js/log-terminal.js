// Turns a log's bytes into rows as a terminal would: with colours, and with progress bars that
// redraw in place. Bytes come as `atob` gives them, one to a character, so that every row knows
// its offset in the file. The rows are the same wherever the bytes are cut.

import { PLAIN, restyle } from "./log-style.js";

const LONGEST_ROW = 4096;
const SCREEN_ROWS = 100; // How far up the cursor can go.

const TOKEN = new RegExp(
  [
    /(?<text>[^\x07\x08\n\r\x1b]+)/,
    /\x1b\[(?<parameters>[0-?]{0,64})[ -/]{0,2}(?<command>[@-~])/,
    /\x1b\](?<order>[^\x07\x1b\n]{0,2048})(?:\x07|\x1b\\)/,
    /(?<unfinished>\x1b(?:\[[0-?]{0,64}[ -/]{0,2}|\][^\x07\x1b\n]{0,2048}\x1b?|[ -/]{0,2})$)/,
    /\x1b[ -/]{0,2}[0-Z\\^-~]/,
    /[^]/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

const isInsideCharacter = (bytes, index) => (bytes.charCodeAt(index) & 0xc0) === 0x80;

export class Terminal {
  #screen = [];
  #cursor = 0; // A row of the screen, or the one below its last, which is made when written to.
  #below; // What that row will be.
  #returned = false; // The next text replaces the row's.
  #style = PLAIN;
  #unfinished = "";
  #changed;

  /** Starts where `row` does. Lines count on from its `line`, which need not be the true one. */
  constructor({ start, line = 0, continues = false }) {
    this.end = start;
    this.line = line;
    this.#below = { start, line, continues };
  }

  /** Takes the bytes at `offset`, and returns the rows that they made or changed. */
  write(bytes, offset = this.end) {
    const held = offset === this.end ? this.#unfinished : "";
    this.#unfinished = "";
    this.#changed = new Set();
    for (const token of (held + bytes).matchAll(TOKEN)) {
      const { text, parameters, command, order, unfinished } = token.groups;
      const start = offset - held.length + token.index;
      this.end = start + token[0].length;
      if (text) this.#print(text, start);
      else if (command) this.#obey(command, parameters);
      else if (order?.startsWith("8;")) this.#link(order.replace(/^8;[^;]*;?/, ""));
      else if (unfinished) this.#unfinished = unfinished;
      else if (token[0] === "\n") this.#endLine();
      else if (token[0] === "\r") this.#returned = true;
      else if (token[0] === "\b") this.#backspace();
      else if (token[0] === "\x1b") this.#print(token[0], start);
    }
    return [...this.#changed];
  }

  get #row() {
    if (this.#cursor === this.#screen.length) {
      this.#screen.push({ ...this.#below, spans: [], length: 0, ended: false });
      if (this.#screen.length > SCREEN_ROWS) this.#screen.shift();
      this.#cursor = this.#screen.length - 1;
    }
    const row = this.#screen[this.#cursor];
    this.#changed.add(row);
    return row;
  }

  #print(bytes, start) {
    if (this.#returned) this.#erase();
    this.#returned = false;
    for (let done = 0; done < bytes.length; ) {
      const row = this.#row;
      // A long line goes on in another row, so that no row is too heavy to lay out.
      let end = done + Math.max(LONGEST_ROW - row.length, 0);
      while (isInsideCharacter(bytes, end) && row.length + end - done < LONGEST_ROW + 3) end++;
      const part = bytes.slice(done, end);
      const last = row.spans.at(-1);
      if (last?.style === this.#style) last.bytes += part;
      else if (part) row.spans.push({ bytes: part, style: this.#style });
      row.length += part.length;
      done += part.length;
      if (done < bytes.length) this.#move(1, start + done, true);
    }
  }

  #endLine() {
    this.#row.ended = true;
    this.line++;
    this.#move(1, this.end);
    this.#returned = true;
  }

  #move(rows, offset, continues = false) {
    this.#cursor = Math.min(Math.max(this.#cursor + rows, 0), this.#screen.length);
    this.#below = { start: offset, line: this.line, continues };
  }

  #obey(command, parameters) {
    const count = Number(parameters) || 0;
    if (command === "m") {
      this.#style = restyle(this.#style, parameters);
    } else if (command === "K" && (count || this.#returned)) {
      this.#erase();
    } else if (command === "G" && count <= 1) {
      this.#returned = true;
    } else if ("AFBE".includes(command)) {
      this.#move(("AF".includes(command) ? -1 : 1) * (count || 1), this.end);
      this.#returned = true;
    }
  }

  #erase() {
    if (this.#cursor < this.#screen.length) Object.assign(this.#row, { spans: [], length: 0 });
  }

  #backspace() {
    const last = this.#screen[this.#cursor]?.spans.at(-1);
    if (!last) return;
    const row = this.#row;
    let end = last.bytes.length - 1;
    while (end && isInsideCharacter(last.bytes, end)) end--;
    row.length -= last.bytes.length - end;
    last.bytes = last.bytes.slice(0, end);
    if (!end) row.spans.pop();
  }

  #link(address) {
    this.#style = { ...this.#style, link: address };
  }
}
