// What the traffic cost, and what it would have cost in other modes.

import { get, post } from "./api.js";
import { empty, form, h, loadInto, table } from "./dom.js";
import { asQuery, filterBar, modeNames } from "./filters.js";
import { dollars, number, percent } from "./format.js";
import { isPriced, tiles } from "./tiles.js";

const COMPARED = 200;
const USUAL_MODES = ["full", "window", "budget"];
const DAYS = 31;
const COLUMNS = [
  "Requests",
  "Cache hits",
  "Received",
  "Sent",
  "Cached",
  "Billed",
  "Cost",
  "Untouched",
  "Saved",
];

export function savings(filters, signal) {
  const report = h(".stack");
  const load = () =>
    loadInto(report, async () => tables(await get("stats", asQuery(filters), signal)));
  load();
  return h(
    ".stack",
    h("h1", "Savings"),
    filterBar(filters, load, signal),
    comparer(filters),
    report,
  );
}

function tables(stats) {
  if (!stats.total.requests) {
    return h(".card", empty("Nothing to count", h("p.muted", "No archived request matches.")));
  }
  const groups = {
    Mode: Object.entries(stats.by_mode),
    Model: Object.entries(stats.by_model),
    Day: Object.entries(stats.by_day).slice(-DAYS).reverse(),
  };
  return [
    tiles(stats.total),
    Object.entries(groups).map(([title, rows]) => table([title, ...COLUMNS], rows.map(cells))),
    notes(stats.notes),
  ];
}

function cells([name, tally]) {
  const money = (amount) => dollars(isPriced(tally) ? amount : null);
  const counts = [
    "requests",
    "cache_hits",
    "received_tokens",
    "sent_tokens",
    "provider_cached_tokens",
    "billed_tokens",
  ];
  return [
    name,
    ...counts.map((field) => number(tally[field])),
    money(tally.cost),
    money(tally.untouched_cost),
    h("span", tally.saved ? { tone: tally.saved < 0 ? "bad" : "good" } : {}, money(tally.saved)),
  ];
}

const notes = (lines) =>
  h(
    ".muted.small",
    lines.map((line) => h("p", line)),
  );

function comparer(filters) {
  const choices = h(".row.legend.grow");
  const outcome = h(".stack.tight", { "aria-live": "polite" });
  const box = (value) =>
    h("input", { type: "checkbox", name: "mode", value, checked: USUAL_MODES.includes(value) });
  loadInto(choices, async () => (await modeNames()).map((name) => h("label", box(name), name)));

  async function compare(values, button) {
    const asked = {
      modes: values.getAll("mode"),
      budget: values.get("budget") || null,
      limit: COMPARED,
    };
    button.disabled = true;
    const run = async () => comparison(await post("compare", asked, asQuery(filters)));
    await loadInto(outcome, run, "Planning…");
    button.disabled = false;
  }

  const budget = h("input.short", {
    name: "budget",
    placeholder: "Budget, e.g. 8k",
    "aria-label": "Budget",
  });
  return h(
    "section.card.stack.tight",
    h("h2", "Would another mode do better?"),
    h("p.muted", `Plans the newest ${COMPARED} matching requests again. Nothing is sent.`),
    form(".row", compare, choices, budget, h("button.primary", "Compare")),
    outcome,
  );
}

function comparison(report) {
  const rows = Object.entries(report.modes).map(([mode, result]) => [
    mode,
    number(result.requests),
    number(result.sent_tokens),
    percent(result.sent_tokens, result.received_tokens),
    number(result.billed_tokens),
    dollars(result.cost),
    result.names ? `${percent(result.names_kept, result.names)} of ${number(result.names)}` : "–",
  ]);
  const titles = ["Mode", "Requests", "Sent", "Of received", "Billed", "Cost", "Names kept"];
  return [table(titles, rows), notes(report.notes)];
}
