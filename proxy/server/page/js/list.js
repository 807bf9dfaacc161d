// The table of requests, newest first, a page at a time.

import { get } from "./api.js";
import { badge, empty, fill, h, notice } from "./dom.js";
import { asQuery } from "./filters.js";
import { number, percent, when } from "./format.js";

const PAGE = 50;
// Watching for news must not search the whole archive again.
const WATCHED = 2000;
const STATE_TONES = { open: "kept", failed: "bad", refused: "bad" };
const COLUMNS = ["Time", "Question", "Mode", "Model", "Received", "Sent", "", "Took"];

export function stateBadge(record) {
  if (record.state !== "complete")
    return badge(STATE_TONES[record.state] ?? "warning", record.state);
  return !record.tokens_sent && badge("good", "cache hit");
}

export function requestList(filters, lastVisit) {
  const body = h("tbody");
  const titles = COLUMNS.map((title, n) => h(n < 4 ? "th" : "th.number", title));
  const table = h("table.requests", { hidden: true }, h("thead", h("tr", titles)), body);
  const footer = h("div");
  /** Each listed record's state and row, by id. */
  let listed = new Map();
  let isLoading = false;

  function add(record) {
    const element = row(record, () => (lastVisit.id = record.id));
    listed.set(record.id, { state: record.state, element });
    table.hidden = false;
    return element;
  }

  /** A search answers a stretch of the archive at a time, so this asks until a page is full. */
  async function loadPage(after, signal) {
    isLoading = true;
    let found = 0;
    do {
      const page = await get(
        "requests",
        { ...asQuery(filters), limit: PAGE - found, after },
        signal,
      );
      if (!after) clear();
      body.append(...page.requests.filter(({ id }) => !listed.has(id)).map(add));
      [found, after] = [found + page.requests.length, page.next];
      fill(footer, h("p.more.muted", "Searching older records…"));
    } while (after && found < PAGE);
    isLoading = false;
    const onclick = () => load(after, signal);
    const more = after && h(".more", h("button", { onclick }, "Show older"));
    fill(footer, listed.size ? more : nothingFound(filters));
  }

  function clear() {
    listed = new Map();
    fill(body);
    table.hidden = true;
  }

  async function load(after, signal) {
    try {
      await loadPage(after, signal);
    } catch (error) {
      if (signal.aborted) return;
      isLoading = false;
      fill(footer, notice("bad", error.message));
    }
  }

  return {
    element: h("section.card.scroll", table, footer),

    isEmpty: () => !listed.size,

    async reload(signal) {
      await load(null, signal);
      listed.get(lastVisit.id)?.element.querySelector("a").focus();
      lastVisit.id = null;
    },

    /** Takes in new and finished requests, and says whether there were any. */
    async refresh(signal) {
      if (isLoading) return false;
      const { requests } = await get(
        "requests",
        { ...asQuery(filters), limit: PAGE, recent: WATCHED },
        signal,
      );
      const changed = requests.filter(({ id, state }) => listed.get(id)?.state !== state);
      if (!changed.length || isLoading) return false;
      if (!listed.size || changed.length === PAGE || listed.size > 20 * PAGE) {
        // Rows are missing in between, or too many have piled up. A reader is not disturbed.
        if (scrollY < innerHeight) await load(null, signal);
        return true;
      }
      for (const record of changed.reverse()) {
        const old = listed.get(record.id)?.element;
        if (old) old.replaceWith(add(record));
        else body.prepend(add(record));
      }
      return true;
    },
  };
}

function row(record, onOpen) {
  const { tokens_received: received, tokens_sent: sent } = record;
  const question = record.question === null ? "(text not kept)" : record.question || "(no text)";
  const link = h("a", { href: `#/requests/${record.id}` }, h("bdi", question));
  const onclick = (event) => {
    onOpen();
    if (!event.target.closest("a") && getSelection().isCollapsed) link.click();
  };
  const kind = record.origin === "request" ? record.mode : `(${record.origin})`;
  const width = percent(Math.min(sent, received), received);
  return h(
    "tr",
    { onclick },
    h("td.muted", when(record.created)),
    h("td.question", stateBadge(record), " ", link),
    h("td", badge("plain", kind)),
    h("td.muted", record.model),
    h("td.number.muted", number(received)),
    h("td.number", number(sent)),
    h(
      "td",
      { title: `${percent(sent, received)} sent` },
      h(".meter", h("div", { style: { width } })),
    ),
    h("td.number.muted", record.total_ms === null ? "" : `${number(record.total_ms)} ms`),
  );
}

function nothingFound(filters) {
  if (Object.values(filters).some(Boolean)) {
    const reset = h("a", { href: "#/" }, "Show all requests");
    return empty("Nothing matches", h("p.muted", "Try other words, or a longer period."), reset);
  }
  return empty(
    "No requests yet",
    h("p.muted", "Give your client this base URL, and its requests appear here as they come."),
    h("pre", new URL("../v1", location.href).href),
    h("p.muted", "Or play a sample conversation, with no key:"),
    h("pre", "ctxmode demo"),
  );
}
