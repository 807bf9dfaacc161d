// The first view: totals, the chart and the list, all kept up to date.

import { get } from "./api.js";
import { tokenChart } from "./chart.js";
import { fill, h } from "./dom.js";
import { asQuery, filterBar } from "./filters.js";
import { requestList } from "./list.js";
import { tiles } from "./tiles.js";

const POLL = 2000;
// Totals read every record, so on a large archive they are refreshed less often.
const REST_PER_WORK = 30;

/** Where "back" leads, and the request to put the focus on there. */
export const lastVisit = { address: "#/", id: null };

export function overview(filters, signal) {
  const status = h("span.live.muted.small", { tone: "good", role: "status" }, "Live");
  const totals = h("div", tiles(null));
  const chart = tokenChart(signal);
  const list = requestList(filters, lastVisit);
  let searching = new AbortController();
  let isStale = false;
  let restUntil = 0;

  async function loadTotals(current) {
    [isStale, restUntil] = [false, Infinity];
    const started = performance.now();
    try {
      const stats = await get("stats", asQuery(filters), current);
      fill(totals, tiles(stats.total));
      totals.hidden = !stats.total.requests;
      chart.show(stats);
    } catch {
      isStale = true;
    }
    restUntil = performance.now() + (performance.now() - started) * REST_PER_WORK;
  }

  async function reload() {
    lastVisit.address = location.hash || "#/";
    searching.abort();
    searching = new AbortController();
    const current = AbortSignal.any([signal, searching.signal]);
    // The list goes first, as the two would share one processor.
    await list.reload(current);
    if (current.aborted) return;
    if (list.isEmpty()) totals.hidden = chart.element.hidden = true;
    else await loadTotals(current);
  }

  async function poll() {
    if (signal.aborted) return;
    if (!document.hidden) {
      const current = AbortSignal.any([signal, searching.signal]);
      const changed = await list.refresh(current).catch(() => null);
      const isLive = changed !== null || current.aborted;
      status.dataset.tone = isLive ? "good" : "bad";
      status.textContent = isLive ? "Live" : "Reconnecting…";
      isStale ||= changed;
      if (isStale && performance.now() > restUntil) loadTotals(current);
    }
    setTimeout(poll, POLL);
  }

  reload();
  setTimeout(poll, POLL);
  return h(
    ".stack",
    h(".row", h("h1.grow", "Requests"), status),
    filterBar(filters, reload, signal),
    totals,
    chart.element,
    list.element,
  );
}
