// Keeps the bell's count fresh, and shows a toast for each new notification.

const MOST_TOASTS = 3;
const TOAST_LIFETIME = 10_000;
const SHORTEST_GAP = 250;

const toasts = document.querySelector("#toasts");
const count = document.querySelector("#unread");
let after = toasts.dataset.after;
let stale = false;
let asking = false;

async function fetchNews() {
  const response = await fetch(`/notifications/news?after=${after}`, { redirect: "manual" });
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const news = page.body.firstElementChild;
  count.textContent = news.dataset.count;
  for (const toast of [...news.children]) {
    after = toast.dataset.id;
    if (isOnScreen(toast)) continue;
    toasts.append(toast);
    expire(toast);
  }
  while (toasts.children.length > MOST_TOASTS) toasts.firstElementChild.remove();
}

/** A job's own page already shows what became of it, and a toast would cover its log or shell. */
function isOnScreen(toast) {
  const job = jobAt(location.pathname);
  return job && job === jobAt(toast.querySelector("a").getAttribute("href"));
}

function jobAt(path) {
  return path.match(/^(?:\/interactive)?\/jobs\/(\d+)(?:\/shell)?$/)?.[1];
}

/** One request at a time, and always one after the last change. */
async function refresh() {
  stale = true;
  if (asking) return;
  asking = true;
  while (stale) {
    stale = false;
    await fetchNews().catch(() => {}); // The stream says "changed" again when it is back.
    await new Promise((resolve) => setTimeout(resolve, SHORTEST_GAP));
  }
  asking = false;
}

function expire(toast) {
  const inUse = () => document.hidden || toast.matches(":hover, :focus-within");
  setTimeout(() => (inUse() ? expire(toast) : toast.remove()), TOAST_LIFETIME);
}

// The event does not bubble, so it is caught on its way down.
document.addEventListener("changed", refresh, { capture: true });

document.addEventListener("click", ({ target }) => {
  target.closest(".news button")?.parentElement.remove();
  const id = target.closest("[data-reads]")?.dataset.reads;
  if (id) fetch(`/notifications/${id}/read`, { method: "POST", keepalive: true, redirect: "manual" });
});
