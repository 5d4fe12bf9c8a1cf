// Feeds the job page's logs from its event stream.

import { listen, position } from "./live.js";
import { LogView } from "./log-view.js";

customElements.define("log-view", LogView);

// Looked up each time, since a job from a shell gets its logs once their paths are known.
const viewOf = (stream) => document.querySelector(`log-view[data-stream="${stream}"]`);

listen("log", (piece) => {
  viewOf(piece.stream)?.receive(piece);
  position[piece.stream] = piece.resume;
});

listen("end", ({ stream, problem }) => viewOf(stream)?.end(problem));
