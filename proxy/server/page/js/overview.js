// The first view: totals, the chart and the list, all kept up to date.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { fill, h, notice } from "./dom.js";
import { asQuery, filterBar } from "./filters.js";
import { ZONE } from "./format.js";
import { REQUEST_COLUMNS } from "./list.js";
import { listing } from "./listing.js";
import { resting } from "./live.js";
import { tiles } from "./tiles.js";

// Totals read every record, so on a large archive they are refreshed less often.
const REST_PER_WORK = 30;
// Records can also go from beyond the end of the list.
const LONGEST_AGE = 30_000;
const SERIES = ["received", "sent", "billed"];
const FEWEST_POINTS = 12;
const UNITS = [
  [86400, "day"],
  [3600, "hour"],
  [60, "minute"],
];

export function overview(filters, signal) {
  const totals = liveTotals(filters, signal);
  const list = listing({
    name: "requests",
    title: "Requests",
    columns: REQUEST_COLUMNS,
    filters,
    signal,
    // The list goes first, as the two would share one processor.
    onChange: totals.follow,
  });
  const reload = () => {
    totals.reset();
    list.reload();
  };
  return h(
    ".stack",
    h(".row", h("h1.grow", "Requests"), list.status),
    filterBar(filters, reload, signal),
    totals.elements,
    list.element,
  );
}

/** One load runs at a time: the proxy would finish even those that the page gave up. */
function liveTotals(filters, signal) {
  const figures = h("div", tiles(null));
  const tokens = chart(
    SERIES.map((name) => ({ name, field: `${name}_tokens` })),
    signal,
  );
  let [isLoading, hasRows] = [false, false];
  let [restUntil, dueAt] = [0, Infinity];
  const restAfter = resting(REST_PER_WORK);

  function setShown(isShown) {
    figures.hidden = tokens.element.hidden = !isShown;
  }

  async function loadIfDue() {
    const started = performance.now();
    if (isLoading || !hasRows || document.hidden || started < Math.max(restUntil, dueAt)) return;
    [isLoading, dueAt] = [true, started + LONGEST_AGE];
    const asked = JSON.stringify(filters);
    const stats = await get("stats", { ...asQuery(filters), zone: ZONE }, signal).catch((e) => e);
    isLoading = false;
    if (signal.aborted || asked !== JSON.stringify(filters)) return;
    restUntil = performance.now() + restAfter(started);
    if (stats instanceof Error) {
      fill(figures, notice("bad", `The totals are missing. ${stats.message}`));
      [tokens.element.hidden, dueAt] = [true, 0];
    } else if (hasRows) {
      fill(figures, tiles(stats.total));
      setShown(stats.total.requests > 0);
      tokens.show(titleFor(stats.step), padded(stats));
    }
  }

  const timer = setInterval(loadIfDue, 250);
  signal.addEventListener("abort", () => clearInterval(timer));
  return {
    elements: [figures, tokens.element],
    reset() {
      [hasRows, restUntil] = [false, 0];
      fill(figures, tiles(null));
      tokens.show("Tokens", []);
    },
    follow(rows) {
      if (!hasRows || !rows.length) setShown(rows.length > 0);
      [hasRows, dueAt] = [rows.length > 0, 0];
      loadIfDue();
    },
  };
}

function titleFor(step) {
  const [size, unit] = UNITS.find(([seconds]) => step >= seconds);
  return `Tokens per ${step > size ? `${step / size} ${unit}s` : unit}`;
}

/** A minute of traffic would be a lone dot, so quiet steps are put before it. */
function padded({ series, step }) {
  const missing = series.length ? Math.max(FEWEST_POINTS - series.length, 0) : 0;
  const none = Object.fromEntries(SERIES.map((name) => [`${name}_tokens`, 0]));
  const quiet = (_, n) => ({ ...none, time: series[0].time - (missing - n) * step });
  return [...Array.from({ length: missing }, quiet), ...series];
}
