// The columns of the list of requests, and the cells that other lists share with it.

import { badge, h } from "./dom.js";
import { addressWith } from "./filters.js";
import { counted, number, percent, when, ZONE_LABEL } from "./format.js";
import { opener } from "./rows.js";

const STATE_TONES = { open: "kept", failed: "bad", refused: "bad" };

export function stateBadge(record) {
  if (record.state !== "complete")
    return badge(STATE_TONES[record.state] ?? "warning", record.state);
  return !record.tokens_sent && badge("good", "cache hit");
}

export const timeColumn = (title, field) => ({
  title: `${title} (${ZONE_LABEL})`,
  kind: "muted.time",
  cell: (item) => when(item[field]),
});

export const numberColumn = (title, field) => ({
  title,
  kind: "number",
  cell: (item) => (item[field] === null ? "–" : number(item[field])),
});

/** Each name narrows the list to its own. */
export const whoColumn = {
  title: "Who",
  kind: "name",
  cell: (item) =>
    ["user", "session"]
      .filter((name) => item[name])
      .map((name) => {
        const link = { href: addressWith({ [name]: item[name] }), title: `Only this ${name}` };
        return h(`a.${name}`, link, h("bdi", item[name]));
      }),
};

export const REQUEST_COLUMNS = [
  timeColumn("Time", "created"),
  {
    title: "Question",
    kind: "question",
    cell: (record) => [
      stateBadge(record),
      warningBadge(record.warnings),
      opener(`#/requests/${record.id}`, record.question),
    ],
  },
  whoColumn,
  {
    title: "Mode",
    cell: ({ origin, mode }) => badge("plain", origin === "request" ? mode : `(${origin})`),
  },
  { title: "Model", kind: "muted.name", cell: (record) => h("bdi", record.model) },
  numberColumn("Received", "tokens_received"),
  numberColumn("Sent", "tokens_sent"),
  { title: "", kind: "share", cell: meter },
  {
    title: "Took",
    kind: "number.muted",
    cell: ({ total_ms: took, state }) => took !== null && state !== "open" && `${number(took)} ms`,
  },
];

function warningBadge(warnings) {
  const props = { tone: "warning", title: warnings.join("\n") };
  return warnings.length > 0 && h("span.badge", props, counted(warnings.length, "warning"));
}

function meter({ tokens_received: received, tokens_sent: sent }) {
  const width = percent(Math.min(sent, received), received);
  return h(".meter", { title: `${percent(sent, received)} sent` }, h("div", { style: { width } }));
}
