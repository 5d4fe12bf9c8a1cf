// The page's one event stream. It rests while the tab is hidden, since browsers allow
// only six connections to a host across all tabs.

const live = document.querySelector("[data-events]");
const listeners = new Map();
let source;
let retry;
let refusals = 0; // In a row. A tab that is signed out would otherwise ask for ever, at full pace.

/** Where the stream takes up again after a break. Sent as its query. */
export const position = {};

export function listen(name, handle) {
  listeners.set(name, handle);
}

function connect() {
  disconnect();
  if (document.hidden) return;
  const url = new URL(live.dataset.events, location.href);
  for (const [name, value] of Object.entries({ ...position, seen: live.dataset.seen })) {
    url.searchParams.set(name, value);
  }
  source = new EventSource(url);
  source.addEventListener("changed", refresh);
  for (const [name, handle] of listeners) {
    source.addEventListener(name, (event) => handle(JSON.parse(event.data)));
  }
  source.addEventListener("error", () => {
    // The portal answered, but with no stream: the page will show why.
    const refused = source.readyState === EventSource.CLOSED;
    if (refused) refresh();
    disconnect();
    refusals = refused ? refusals + 1 : 0;
    retry = setTimeout(connect, 1500 * Math.min(refusals || 1, 20));
  });
}

function disconnect() {
  clearTimeout(retry);
  source?.close();
}

function refresh() {
  live.dispatchEvent(new Event("changed"));
}

if (live) {
  addEventListener("pageshow", connect);
  addEventListener("pagehide", disconnect);
  document.addEventListener("visibilitychange", connect);
}
