// The list of conversations, the one with the newest request first.

import { badge, h } from "./dom.js";
import { filterBar } from "./filters.js";
import { cost, number } from "./format.js";
import { numberColumn, timeColumn, whoColumn } from "./list.js";
import { listing } from "./listing.js";
import { opener } from "./rows.js";

/** A count that is worth a look unless it is nought. */
const remarkable = (title, field, tone) => ({
  title,
  kind: "number",
  cell: (item) => (item[field] ? badge(tone, number(item[field])) : h("span.muted", "0")),
});

const COLUMNS = [
  timeColumn("Latest", "latest"),
  {
    title: "Conversation",
    kind: "question",
    cell: ({ id, question, failed }) => [
      failed > 0 && badge("bad", `${number(failed)} failed`),
      opener(`#/conversations/${id}`, question),
    ],
  },
  whoColumn,
  numberColumn("Turns", "turns"),
  numberColumn("Received", "tokens_received"),
  numberColumn("Sent", "tokens_sent"),
  remarkable("Cuts", "cuts", "kept"),
  remarkable("Cache misses", "cache_misses", "summary"),
  remarkable("Warnings", "warnings", "warning"),
  { title: "Cost", kind: "number", cell: cost },
];

export function conversations(filters, signal) {
  const title = "Conversations";
  const list = listing({ name: "conversations", title, columns: COLUMNS, filters, signal });
  return h(
    ".stack",
    h(".row", h("h1.grow", title), list.status),
    filterBar(filters, list.reload, signal),
    list.element,
    h(
      "p.muted.small",
      "A conversation is listed if any of its requests matches, with the figures of all of them. ",
      "A cost with ~ is an estimate, as the provider reported no usage.",
    ),
  );
}
