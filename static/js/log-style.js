// Colours and emphasis, as the escape sequence "ESC [ ... m" sets them.
// A colour is one of the sixteen that the stylesheet defines, or else red, green and blue.

export const PLAIN = {};

const SWITCHES = {
  1: { bold: true },
  2: { faint: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  9: { struck: true },
  22: { bold: false, faint: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  29: { struck: false },
  39: { color: null },
  49: { background: null },
};

export function restyle(style, parameters) {
  if (/[<=>?]/.test(parameters)) return style; // Private sequences set no style.
  const codes = parameters.split(";");
  while (codes.length) {
    // Details follow a code after colons, or in the older way as further codes.
    const [code, ...details] = codes.shift().split(":").map(Number);
    const layer = Math.floor(code / 10) % 3 ? "background" : "color";
    if (code === 0) {
      style = style.link ? { link: style.link } : PLAIN;
    } else if ([38, 48, 58].includes(code)) {
      const color = extended(details.length ? details : codes.splice(0, codes[0] === "5" ? 2 : 4));
      if (code !== 58) style = { ...style, [layer]: color };
    } else if (/^([349]|10)[0-7]$/.test(code)) {
      style = { ...style, [layer]: (code % 10) + (code >= 90 ? 8 : 0) };
    } else if (code in SWITCHES) {
      style = { ...style, ...SWITCHES[code] };
    }
  }
  return style;
}

function extended(details) {
  const [mode, ...values] = details.map((value) => Math.min(Number(value) || 0, 255));
  if (mode === 2 && values.length >= 3) return values.slice(-3);
  if (mode !== 5 || !values.length) return null;
  const [index] = values;
  if (index < 16) return index;
  if (index >= 232) return Array(3).fill(8 + 10 * (index - 232));
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  return levels.map((level) => level && 55 + 40 * level);
}

const css = (color) => (Array.isArray(color) ? `rgb(${color})` : `var(--ansi-${color})`);

/** The content security policy forbids style attributes, but not styles set from here. */
export function applyStyle(element, style) {
  for (const name of ["bold", "faint", "italic", "underline", "inverse", "struck"]) {
    if (style[name]) element.classList.add(name);
  }
  for (const layer of ["color", "background"]) {
    if (style[layer] == null) continue;
    element.classList.add(`has-${layer}`);
    element.style.setProperty(`--${layer}`, css(style[layer]));
  }
}
