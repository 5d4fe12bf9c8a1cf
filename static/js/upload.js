// One file on its way to the cluster, in parts. After a break it asks how far it came.

const PART = 64 * 2 ** 20;
const SAMPLE = 64 * 2 ** 10;
const LONGEST_WAIT = 15_000;
const STALLED = 120_000;
// No answer, or a portal or cluster that is away for now.
const PASSING = [0, 429, 502, 503, 504];

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The same for the same file, also in another tab or next week. */
async function keyOf(file) {
  let hash = 0x811c9dc5;
  const ends = new Blob([file.slice(0, SAMPLE), file.slice(-SAMPLE)]);
  for (const byte of new Uint8Array(await ends.arrayBuffer())) {
    hash = Math.imul(hash ^ byte, 0x01000193);
  }
  return `${file.size}-${file.lastModified}-${hash >>> 0}`;
}

export class Upload {
  /** queued, sending, waiting, taken, failed, done, skipped or cancelled */
  state = "queued";
  sent = 0;
  problem = "";
  #replaces = null;
  #existing = null;
  #part = PART;
  #key;
  #request;

  constructor(file, url, path, changed) {
    Object.assign(this, { file, url, path, changed });
  }

  async run() {
    this.#become("sending");
    for (let wait = 500; ; wait = Math.min(wait * 2, LONGEST_WAIT)) {
      try {
        return await this.#send();
      } catch (error) {
        if (this.state === "cancelled") return;
        if (error.status === 413 && this.#part > 2 ** 19) {
          this.#part /= 8; // A proxy in front of the portal takes less.
          continue;
        }
        if (!PASSING.includes(error.status)) {
          const unreadable = "The file could not be read. If it has changed, choose it again.";
          return this.#become("failed", error instanceof Refusal ? error.message : unreadable);
        }
        this.#become("waiting", error.message);
        await new Promise((resolve) => setTimeout(resolve, wait));
      }
    }
  }

  replace() {
    this.#replaces = this.#existing;
    this.#become("queued");
  }

  retry() {
    this.#become("queued");
  }

  skip() {
    this.#become("skipped");
  }

  async cancel() {
    this.#request?.abort();
    this.#become("cancelled");
    // If this fails, the folder's page offers to discard what is left.
    if (this.#key) await this.#ask("DELETE").catch(() => {});
  }

  async #send() {
    const { file } = this;
    // Reading it each time tells a file that has changed or gone from a broken line.
    this.#key = await keyOf(file);
    let { offset, version, complete } = await this.#ask("GET");
    if (version && version !== this.#replaces) {
      this.#existing = version;
      return this.#become("taken");
    }
    const headers = version ? { "If-Match": `"${version}"` } : { "If-None-Match": "*" };
    this.start = { at: performance.now(), offset };
    while (!complete) {
      this.sent = offset;
      this.#become("sending");
      const body = file.slice(offset, offset + this.#part);
      const terms = { offset, size: file.size, parents: true };
      ({ offset, complete } = await this.#ask("PUT", terms, headers, body));
    }
    this.sent = file.size;
    this.#become("done");
  }

  #become(state, problem = "") {
    if (this.state === "cancelled") return;
    Object.assign(this, { state, problem });
    this.changed(this);
  }

  // Fetch cannot tell how much of a body has gone.
  #ask(method, terms = {}, headers = {}, body = null) {
    if (this.state === "cancelled" && method !== "DELETE") throw new Error("Cancelled");
    const request = (this.#request = new XMLHttpRequest());
    const query = new URLSearchParams({ path: this.path, upload: this.#key, ...terms });
    request.open(method, `${this.url}?${query}`);
    request.responseType = "json";
    for (const header of Object.entries({ Accept: "application/json", ...headers })) {
      request.setRequestHeader(...header);
    }
    let watchdog;
    request.upload.onprogress = ({ loaded, total }) => {
      clearTimeout(watchdog);
      if (loaded < total) watchdog = setTimeout(() => request.abort(), STALLED);
      this.sent = terms.offset + loaded;
      this.changed(this);
    };
    return new Promise((resolve, reject) => {
      request.onloadend = () => {
        clearTimeout(watchdog);
        const { status, response } = request;
        if (status === 200 && response) return resolve(response);
        const silence = status ? `The portal answered ${status}.` : "The portal does not answer.";
        reject(new Refusal(status, response?.detail ?? silence));
      };
      request.send(body);
    });
  }
}
