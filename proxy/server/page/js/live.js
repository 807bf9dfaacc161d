// Keeping a view up to date by loading it again.

import { h } from "./dom.js";

const POLL = 2000;
// A load that takes long is repeated less often, so that the page is no burden to the proxy.
const REST_PER_WORK = 10;
const LONGEST_REST = 60_000;

/**
 * Gives a function that says how long to rest after a load that began at `started`. It goes by the
 * quicker of the last two, as one slow load, such as a new server's first, tells little.
 */
export function resting(restPerWork) {
  let last = 0;
  return (started) => {
    const before = last;
    last = performance.now() - started;
    return Math.min(before, last) * restPerWork;
  };
}

/**
 * Calls `load(signal)` now and from then on. `restart` gives up any load that is under way, and
 * begins another. `load` shows its own errors, and gives the state to display.
 */
export function live(load, signal) {
  const status = h("span.live.muted.small", { tone: "plain", role: "status" }, "Loading…");
  let running = new AbortController();
  let timer;
  const restAfter = resting(REST_PER_WORK);

  async function restart() {
    clearTimeout(timer);
    running.abort();
    running = new AbortController();
    const current = AbortSignal.any([signal, running.signal]);
    if (current.aborted) return;
    const started = performance.now();
    const state = await load(current).catch((error) =>
      error.status < 500 ? ["bad", "Not live"] : ["bad", "Reconnecting…"],
    );
    if (current.aborted) return;
    [status.dataset.tone, status.textContent] = state ?? ["good", "Live"];
    const rest = Math.min(restAfter(started), LONGEST_REST);
    timer = setTimeout(whenVisible, Math.max(POLL, rest));
  }

  function whenVisible() {
    if (document.hidden) timer = setTimeout(whenVisible, POLL / 4);
    else restart();
  }

  // The view is put in the document first.
  queueMicrotask(restart);
  return { status, restart };
}
