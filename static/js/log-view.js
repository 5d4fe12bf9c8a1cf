// Shows a log as a terminal would: with colours, and with progress bars that redraw in place.

import { AnsiUp } from "../vendor/ansi_up/ansi_up.js";

const MOST_CHARACTERS = 1_000_000;
const LONGEST_LINE = 20_000;

/** What is left of a line after its carriage returns. */
function lastDrawn(line) {
  return line.split("\r").findLast((part) => part !== "") ?? "";
}

export class LogView {
  #element;
  #ansi = Object.assign(new AnsiUp(), { use_classes: true });
  #unfinished = ""; // The text since the last line break.
  #unfinishedBlock = null;
  #waiting = "";
  #characters = 0;

  constructor(element) {
    this.#element = element;
  }

  append(text) {
    if (!this.#waiting) setTimeout(() => this.#draw());
    this.#waiting += text;
  }

  remark(text) {
    this.#draw();
    if (this.#element.lastChild?.textContent === text) return;
    this.#unfinished = "";
    this.#unfinishedBlock = null;
    const block = document.createElement("div");
    Object.assign(block, { className: "remark", textContent: text });
    this.#add(block);
  }

  #draw() {
    if (!this.#waiting) return;
    const view = this.#element;
    const following = view.scrollHeight - view.scrollTop - view.clientHeight < 30;
    const lines = (this.#unfinished + this.#waiting).split("\n");
    this.#waiting = "";
    const rest = lines.pop();
    this.#unfinished = lastDrawn(rest) + (rest.endsWith("\r") ? "\r" : "");
    if (this.#unfinished.length > LONGEST_LINE) {
      lines.push(this.#unfinished);
      this.#unfinished = "";
    }

    if (this.#unfinishedBlock) this.#remove(this.#unfinishedBlock);
    this.#unfinishedBlock = null;
    if (lines.length) {
      this.#add(this.#block(`${lines.map(lastDrawn).join("\n")}\n`, this.#ansi));
    }
    if (this.#unfinished) {
      // It is drawn again once it is whole, so its colour changes must not count yet.
      const copy = Object.assign(new AnsiUp(), this.#ansi);
      this.#add((this.#unfinishedBlock = this.#block(lastDrawn(this.#unfinished), copy)));
    }
    while (this.#characters > MOST_CHARACTERS && view.children.length > 2) {
      this.#remove(view.firstChild);
    }
    if (following) view.scrollTop = view.scrollHeight;
  }

  #block(text, ansi) {
    const block = document.createElement("div");
    // The content security policy forbids style attributes, but not styles set from here.
    block.innerHTML = ansi.ansi_to_html(text).replaceAll("<span style=", "<span data-style=");
    for (const span of block.querySelectorAll("[data-style]")) {
      span.style.cssText = span.dataset.style;
    }
    return block;
  }

  #add(block) {
    this.#characters += block.textContent.length;
    this.#element.append(block);
  }

  #remove(block) {
    this.#characters -= block.textContent.length;
    block.remove();
  }
}
