// Keeps relative times and running clocks fresh.

const UNITS = [
  ["year", 365 * 86400],
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat("en");

function ago(seconds) {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  return unit ? relative.format(-Math.round(seconds / size), unit) : "just now";
}

function span(seconds) {
  const parts = [
    [Math.floor(seconds / 86400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [Math.floor(seconds) % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count > 0);
  const shown = parts.slice(first, first + 2).filter(([count]) => count > 0);
  return shown.map((part) => part.join("")).join(" ") || "0s";
}

function show(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function tick() {
  const since = (moment) => (Date.now() - Date.parse(moment)) / 1000;
  for (const time of document.querySelectorAll("time[datetime]")) {
    show(time, ago(since(time.dateTime)));
    time.title ||= new Date(time.dateTime).toLocaleString();
  }
  for (const clock of document.querySelectorAll("[data-since]")) {
    show(clock, span(Math.max(since(clock.dataset.since), 0)));
  }
  for (const clock of document.querySelectorAll("[data-until]")) {
    show(clock, span(Math.max(-since(clock.dataset.until), 0)));
  }
}

tick();
setInterval(tick, 1000);
document.addEventListener("htmx:after:swap", tick);
