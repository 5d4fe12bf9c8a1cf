// Draws a terminal's row. Whatever a log holds becomes text nodes, never markup.

import { PLAIN, applyStyle } from "./log-style.js";

const ADDRESS = /(https?:\/\/[^\s<>"'`]*[^\s<>"'`.,;:!?)\]}])/;
const CONTROLS = /[\x00-\x08\x0b-\x1f]/g;

/** While more may come, a character that is cut short is held back and not yet marked as bad. */
function decode(bytes, moreMayCome = false) {
  if (/[\x80-\xff]/.test(bytes)) {
    const array = Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
    bytes = new TextDecoder().decode(array, { stream: moreMayCome });
  }
  // Control characters are spelt as `less` does, from ^@ on.
  return bytes.replace(CONTROLS, (code) => `^${String.fromCharCode(64 + code.charCodeAt(0))}`);
}

function link(href, textContent) {
  const attributes = { href, textContent, title: href, target: "_blank", rel: "noreferrer" };
  return Object.assign(document.createElement("a"), attributes);
}

function nodes(text, style) {
  const parts = /^https?:\/\//.test(style.link)
    ? [link(decode(style.link), text)]
    : text.split(ADDRESS).map((part, index) => (index % 2 ? link(part, part) : part));
  if (style === PLAIN) return parts;
  const span = document.createElement("span");
  applyStyle(span, style);
  span.append(...parts);
  return [span];
}

export function draw(row) {
  const content = row.spans.flatMap((span) =>
    nodes(decode(span.bytes, !row.ended && span === row.spans.at(-1)), span.style),
  );
  row.element ??= document.createElement("div");
  row.element.replaceChildren(...content, row.ended ? "\n" : "");
  row.element.normalize();
  return row.element;
}

/** Where `pattern` matches in an element's text, which colours may have cut into many nodes. */
export function* rangesIn(element, pattern) {
  const locate = (index) => {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (index > texts.nextNode().length) index -= texts.currentNode.length;
    return [texts.currentNode, index];
  };
  for (const match of element.textContent.matchAll(pattern)) {
    const [startContainer, startOffset] = locate(match.index);
    const [endContainer, endOffset] = locate(match.index + match[0].length);
    yield new StaticRange({ startContainer, startOffset, endContainer, endOffset });
  }
}
