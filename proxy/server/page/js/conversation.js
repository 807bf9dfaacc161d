// One conversation: its totals, its tokens and cost as it went on, and each of its turns.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { badge, fill, h, notice } from "./dom.js";
import { addressWith } from "./filters.js";
import { compact, cost, counted, dateTime, dollars, number, percent } from "./format.js";
import { numberColumn, stateBadge, timeColumn } from "./list.js";
import { live } from "./live.js";
import { backLink, keepPlace, lastAddressOf, placeHere, returnTo } from "./places.js";
import { opener, rowTable } from "./rows.js";
import { tile } from "./tiles.js";

const PAGE = 200;
const TOKENS = [
  { name: "received", field: "tokens_received" },
  { name: "sent", field: "tokens_sent" },
  { name: "read from cache", field: "cached", tone: "good" },
];
const COLUMNS = [
  { title: "Turn", kind: "number.muted", cell: (turn) => number(turn.number) },
  timeColumn("Time", "created"),
  {
    title: "Question",
    kind: "question",
    cell: (turn) => [
      opener(`#/requests/${turn.id}`, turn.question),
      turn.warnings.map((warning) => h("p.warning.small", { tone: "warning" }, warning)),
    ],
  },
  { title: "Events", kind: "events", cell: events },
  numberColumn("Received", "tokens_received"),
  numberColumn("Sent", "tokens_sent"),
  {
    title: "Cached",
    kind: "number",
    cell: (turn) =>
      turn.cached_tokens === null ? "–" : percent(turn.cached_tokens, turn.input_tokens),
  },
  { title: "Cost", kind: "number", cell: cost },
];

export function conversation(id, signal) {
  const heading = h(".stack");
  const tokens = chart(TOKENS, signal, { x: "number" });
  const spending = spendingChart(signal);
  const table = rowTable("turns", COLUMNS);
  const earlier = h("div");
  const details = h(
    ".stack",
    { hidden: true },
    h(".columns", tokens.element, spending.element),
    h("section.card.scroll", earlier, table.element),
  );
  let place = placeHere();
  let count = place?.count ?? PAGE;
  let shown;

  function draw({ summary, turns }) {
    document.title = `Conversation ${summary.id} · ctxmode`;
    fill(heading, introduction(summary));
    details.hidden = false;
    tokens.show("Tokens per turn", turns.map(onOneScale));
    spending.show(summary, turns);
    table.show(turns.slice(-count));
    const onclick = () => ((count += PAGE), draw({ summary, turns }));
    const label = `Show earlier turns (${number(turns.length - count)} more)`;
    fill(earlier, turns.length > count && h(".more", h("button", { onclick }, label)));
  }

  async function load(current) {
    const told = await get(`conversations/${encodeURIComponent(id)}`, {}, current).catch(
      (error) => {
        if (!current.aborted && (!shown || error.status < 500)) {
          [details.hidden, shown] = [true, null];
          table.show([]);
          fill(heading, notice("bad", error.message));
        }
        throw error;
      },
    );
    if (shown !== (shown = JSON.stringify(told))) draw(told);
    if (place) returnTo(place);
    place = null;
  }

  keepPlace("Conversation", () => ({ count }), signal);
  const back = backLink({ address: lastAddressOf("#/conversations"), title: "Conversations" });
  return h(
    ".stack.tight",
    h(".row", h(".grow", back), live(load, signal).status),
    h(".stack", heading, details),
  );
}

function introduction(summary) {
  const { tokens_sent: sent, tokens_received: received, cuts, cache_misses: misses } = summary;
  const link = (path, filter, text) => h("a", { href: addressWith(filter, path) }, text);
  const scopes = ["user", "session", "task"].filter((name) => summary[name]);
  const own = { conversation: summary.id };
  const facts = h(
    ".row.facts",
    scopes.map((name) =>
      link("#/conversations", { [name]: summary[name] }, `${name} ${summary[name]}`),
    ),
    h("span", `${dateTime(summary.started)} to ${dateTime(summary.latest)}`),
    link("#/", own, "Search it"),
    link("#/savings", own, "Its savings"),
  );
  const billed = `${compact(summary.billed_tokens)} billed tokens`;
  return [
    h(".stack.tight", h("h1.text.title", summary.question || "Conversation"), facts),
    h(
      ".tiles",
      tile(
        "Turns",
        number(summary.turns),
        `${number(summary.failed)} failed, ${counted(summary.warnings, "warning")}`,
      ),
      tile(
        "Tokens sent",
        compact(sent),
        `${percent(sent, received)} of the ${compact(received)} received`,
      ),
      tile("Cuts", number(cuts), "turns that left out more history"),
      tile("Cache misses", number(misses), "turns that paid again for the prefix"),
      tile("Cost", cost(summary), summary.cost === null ? `no price known; ${billed}` : billed),
    ),
  ];
}

/** In dollars where there is a price, and otherwise in billed tokens. */
function spendingChart(signal) {
  let isPriced = true;
  const exact = (value) => (isPriced ? dollars(value) : number(value));
  const brief = (value) => (isPriced ? `$${compact(value)}` : compact(value));
  const drawn = chart([{ name: "so far", field: "spent", tone: "summary" }], signal, {
    exact,
    brief,
  });
  return {
    element: drawn.element,
    show(summary, turns) {
      isPriced = summary.cost !== null;
      let spent = 0;
      const points = turns
        .toSorted((one, other) => one.created - other.created)
        .map((turn) => ({
          time: turn.created,
          spent: (spent += isPriced ? turn.cost : turn.billed_tokens),
        }));
      drawn.show(isPriced ? "Cost over time" : "Billed tokens over time", points);
    },
  };
}

/** The provider counts tokens in its own way, so what it read is drawn as a share of those sent. */
function onOneScale(turn) {
  const isKnown = turn.input_tokens && turn.cached_tokens !== null;
  const cached = isKnown ? (turn.tokens_sent * turn.cached_tokens) / turn.input_tokens : null;
  return { ...turn, cached };
}

function events(turn) {
  const isBranch = turn.continues && turn.continues !== turn.number - 1;
  return [
    stateBadge(turn),
    isBranch && badge("plain", `from turn ${number(turn.continues)}`),
    turn.cut_tokens > 0 && badge("kept", `cut ${compact(turn.cut_tokens)}`),
    turn.is_cache_miss && badge("summary", "cache miss"),
  ];
}
