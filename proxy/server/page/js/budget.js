// Two stacked bars: how the prompt spends its budget, and what became of the request.

import { h, legendEntry } from "./dom.js";
import { counted, number, percent, span } from "./format.js";

// Beside a far larger window, the sections would be too thin to tell apart.
const MOST_FREE = 9;

export function budgetCard(view, reveal) {
  return h("section.card.stack", view.sent && spending(view), fates(view, reveal));
}

function spending({ sections, planned_tokens: used, budget, budget_name: name, observed }) {
  const free = budget - used;
  const parts = Object.entries(sections);
  if (free > 0) parts.push(["free", free]);
  const segments = parts.map(([tone, tokens]) =>
    h("div", {
      tone,
      title: `${tone}: ${number(tokens)}`,
      style: { flexGrow: Math.min(tokens, used * MOST_FREE) },
    }),
  );
  return figure(
    `${observed ? "Planned" : "Sent"} ${number(used)} tokens`,
    `${percent(used, budget)} of ${number(budget)} (${name})`,
    h(".bar", segments),
    parts,
  );
}

function fates({ changes, record, received }, reveal) {
  const runs = changes.filter((change) => change.fate !== "added");
  const counts = new Map();
  const segments = runs.map(({ fate, first, last, tokens }) => {
    counts.set(fate, (counts.get(fate) ?? 0) + last - first + 1);
    const title = `${span(first, last)} ${fate}`;
    return h("div", {
      tone: fate,
      title,
      style: { flexGrow: tokens },
      onclick: () => reveal(first),
    });
  });
  const bar = h(".bar.dense", segments);
  bar.style.setProperty("--least", `${60 / runs.length}%`);
  const title = `Received ${number(record.tokens_received)} tokens`;
  return figure(title, `${counted(received.length, "message")}, oldest first`, bar, [...counts]);
}

function figure(title, detail, bar, entries) {
  const legend = entries.map(([tone, value]) => legendEntry(tone, tone, h("b", number(value))));
  return h(
    ".stack.tight",
    h(".row", h("h2.grow", title), h("span.muted.small", detail)),
    bar,
    h(".row.legend", legend),
  );
}
