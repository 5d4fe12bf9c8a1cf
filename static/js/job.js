// Feeds the job page's logs from its event stream.

import { listen, position } from "./live.js";
import { LogView } from "./log-view.js";

const views = {};
for (const element of document.querySelectorAll(".log")) {
  views[element.id] = new LogView(element);
  position[element.id] = 0;
}

listen("log", ({ stream, text, start, end, truncated }) => {
  if (truncated) {
    views[stream].remark("The log was emptied and starts again.");
  } else if (start > position[stream]) {
    views[stream].remark("Earlier output is left out here. The download has all of it.");
  }
  views[stream].append(text);
  position[stream] = end;
});

listen("end", ({ stream, problem }) => {
  if (problem) views[stream].remark(problem);
});
