// A terminal in the page, joined by a WebSocket to a shell that the portal holds open.

import { Terminal } from "../vendor/xterm/xterm.mjs";
import { FitAddon } from "../vendor/xterm/addon-fit.mjs";

const PASTE_PIECE = 64 * 1024;
const REPORT_AFTER = 32 * 1024; // Bytes drawn. The portal holds output back until it hears.
const OFFERS = { ended: "New shell", moved: "Use it here" };

const shell = document.querySelector("#shell");
const frame = shell.querySelector("#terminal");
const screen = shell.querySelector(".shell-screen");
const banner = shell.querySelector(".shell-status");
const [words, button] = banner.children;

const fit = new FitAddon();
const terminal = new Terminal({
  fontFamily: getComputedStyle(document.body).getPropertyValue("--tblr-font-monospace") || "monospace",
  fontSize: innerWidth < 600 ? 12 : 14,
  lineHeight: 1.1, // At 1, rows cut off the underscores of some fonts.
  scrollback: 10000,
  macOptionClickForcesSelection: true,
  minimumContrastRatio: 4.5,
  theme: { background: "#0d1117", foreground: "#e6edf3", selectionBackground: "#2f5a8f" },
});

let socket;
let isReplaying = false;
let wasReady = false;
let pause = 0;

function send(message) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(message);
}

function type(bytes) {
  // Replayed output holds old questions to the terminal, which must not be answered again.
  if (isReplaying) return;
  for (let at = 0; at < bytes.length; at += PASTE_PIECE) send(bytes.subarray(at, at + PASTE_PIECE));
}

function show({ state, message }) {
  frame.dataset.state = state;
  words.textContent = message;
  banner.hidden = !message;
  button.textContent = OFFERS[state] ?? "";
  button.hidden = !OFFERS[state];
}

function connect() {
  if (socket && socket.readyState !== WebSocket.CLOSED) return;
  const url = new URL(shell.dataset.url, location.href.replace(/^http/, "ws"));
  url.searchParams.set("columns", terminal.cols);
  url.searchParams.set("rows", terminal.rows);
  let state = "lost";
  let isFirst = true;
  let drawn = 0;

  function draw(bytes) {
    const isReplay = isFirst;
    isFirst = false;
    if (isReplay) {
      terminal.reset();
      isReplaying = bytes.length > 0;
      reportSize();
    }
    terminal.write(bytes, () => {
      if (isReplay) isReplaying = false;
      drawn += bytes.length;
      if (drawn < REPORT_AFTER) return;
      send(JSON.stringify({ drawn }));
      drawn = 0;
    });
  }

  socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return draw(new Uint8Array(data));
    const status = JSON.parse(data);
    state = status.state;
    if (state === "open") pause = 0;
    show(status);
  };
  socket.onclose = () => {
    if (state in OFFERS) return;
    show({ state: "lost", message: "The connection was lost. Trying again…" });
    pause = Math.min(pause * 2 || 500, 10000);
    setTimeout(connect, pause);
  };
}

function reportSize() {
  send(JSON.stringify({ size: [terminal.cols, terminal.rows] }));
}

/** Whether the terminal should take the key. Those that it leaves go to the browser. */
function takesKey(event) {
  if (!event.ctrlKey || event.altKey) return true;
  const key = event.key.toLowerCase();
  if (key === "f6") {
    event.preventDefault();
    document.querySelector(".page-head .btn")?.focus();
  } else if (key === "c" && terminal.hasSelection()) {
    event.preventDefault();
    document.execCommand("copy"); // Unlike the clipboard API, this also works over plain HTTP.
    terminal.clearSelection();
  } else {
    return !(key === "v" && event.shiftKey);
  }
  return false;
}

/** How tmux and editors copy a selection. They may never read the clipboard. */
function copyForProgram(request) {
  const [, encoded] = request.match(/;([A-Za-z0-9+/]+)=*$/) ?? [];
  if (encoded && encoded.length % 4 !== 1 && !isReplaying && navigator.userActivation?.isActive) {
    const text = new TextDecoder().decode(bytesOf(atob(encoded)));
    navigator.clipboard?.writeText(text).catch(() => {});
  }
  return true;
}

function bytesOf(binary) {
  return Uint8Array.from(binary, (letter) => letter.charCodeAt(0));
}

function open() {
  terminal.loadAddon(fit);
  terminal.open(screen);
  fit.fit();
  let settling; // Programs redraw at every size, so they hear only of the one that stays.
  new ResizeObserver(() => {
    clearTimeout(settling);
    settling = setTimeout(() => screen.clientWidth > 100 && fit.fit(), 120);
  }).observe(screen);
  terminal.parser.registerOscHandler(52, copyForProgram);
  terminal.attachCustomKeyEventHandler(takesKey);
  terminal.onResize(reportSize);
  terminal.onKey(() => frame.dataset.state === "open" && show({ state: "open", message: "" }));
  terminal.onData((text) => type(new TextEncoder().encode(text)));
  terminal.onBinary((text) => type(bytesOf(text)));
}

function start() {
  if (!terminal.element) open();
  connect();
  terminal.focus();
}

function startOnceReady() {
  const isReady = "ready" in shell.dataset;
  if (isReady && !wasReady) start();
  wasReady = isReady;
}

button.addEventListener("click", start);
document.addEventListener("htmx:after:swap", startOnceReady);
startOnceReady();
