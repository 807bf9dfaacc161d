// What the traffic cost, and what it would have cost in other modes.

import { get, post, queryString } from "./api.js";
import { empty, form, h, loadInto, table } from "./dom.js";
import { asQuery, filterBar, modeNames } from "./filters.js";
import { dollars, number, percent, ZONE } from "./format.js";
import { isPriced, tiles } from "./tiles.js";

const COMPARED = 200;
const USUAL_MODES = ["full", "window", "budget"];
const DAYS = 31;
const SESSIONS = 20;
const COLUMNS = [
  "Requests",
  "Cache hits",
  "Received",
  "Sent",
  "Cached",
  "Billed",
  "Tokens saved",
  "Cost",
  "Untouched",
  "Saved",
];

export function savings(filters, signal) {
  const report = h(".stack");
  const load = () =>
    loadInto(report, async () =>
      tables(await get("stats", { ...asQuery(filters), zone: ZONE }, signal), filters),
    );
  const { element, clear } = comparer(filters, signal);
  const onChange = () => {
    clear();
    load();
  };
  load();
  return h(".stack", h("h1", "Savings"), filterBar(filters, onChange, signal), element, report);
}

function tables(stats, filters) {
  if (!stats.total.requests) {
    return h(".card", empty("Nothing to count", h("p.muted", "No archived request matches.")));
  }
  const linked = ([session, tally]) => [
    h("a", { href: `#/?${queryString({ ...filters, session })}` }, session),
    tally,
  ];
  // An object puts keys that look like numbers first, whatever order they came in.
  const sessions = Object.entries(stats.by_session).sort(
    ([, one], [, two]) => two.cost - one.cost || two.billed_tokens - one.billed_tokens,
  );
  const days = Object.entries(stats.by_day).reverse();
  const groups = {
    Mode: Object.entries(stats.by_mode),
    Model: Object.entries(stats.by_model),
    Session: sessions.slice(0, SESSIONS).map(linked),
    [`Day (${stats.time_zone})`]: days.slice(0, DAYS),
  };
  const unlisted = [
    stats.sessions > SESSIONS &&
      `The dearest ${SESSIONS} sessions of ${number(stats.sessions)} are listed.`,
    days.length > DAYS && `The last ${DAYS} days of ${number(days.length)} are listed.`,
  ];
  return [
    tiles(stats.total),
    Object.entries(groups).map(
      ([title, rows]) => rows.length > 0 && table([title, ...COLUMNS], rows.map(cells)),
    ),
    notes([...unlisted.filter(Boolean), ...stats.notes]),
  ];
}

function cells([name, tally]) {
  const money = (amount) => dollars(isPriced(tally) ? amount : null);
  const toned = (amount, text) =>
    h("span", amount ? { tone: amount < 0 ? "bad" : "good" } : {}, text);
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
    toned(tally.saved_tokens, number(tally.saved_tokens)),
    money(tally.cost),
    money(tally.untouched_cost),
    toned(tally.saved, money(tally.saved)),
  ];
}

const notes = (lines) =>
  h(
    ".muted.small",
    lines.map((line) => h("p", line)),
  );

/** `clear` takes away a result, or one on its way, that no longer answers what is asked. */
function comparer(filters, signal) {
  const choices = h(".row.legend.grow", { style: { minWidth: "260px" } });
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
    const run = async () => comparison(await post("compare", asked, asQuery(filters), signal));
    await loadInto(outcome, run, "Planning…");
    button.disabled = false;
  }

  const budget = h("input.short", {
    name: "budget",
    placeholder: "Budget, e.g. 8k",
    title: "Without one, each request keeps the budget that it had",
    "aria-label": "Budget",
  });
  const clear = () => loadInto(outcome, async () => null);
  const element = h(
    "section.card.stack.tight",
    { oninput: clear },
    h("h2", "Would another mode do better?"),
    h("p.muted", `Plans the newest ${COMPARED} matching requests again. Nothing is sent.`),
    form(".row", compare, choices, budget, h("button.primary", "Compare")),
    outcome,
  );
  return { element, clear };
}

function comparison(report) {
  if (!Object.values(report.modes).some((result) => result.requests)) {
    return h("p", "No matching request was answered and has its text.");
  }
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
