// This prompt against the one before it: how much could the provider's cache serve?

import { get } from "./api.js";
import { badge, empty, h, loadInto } from "./dom.js";
import { counted, percent, sentence, span } from "./format.js";
import { folded, line } from "./messages.js";

const SIDES = {
  both: ["kept", "in both"],
  first: ["dropped", "only before"],
  second: ["added", "new"],
};

export function prefixPanel({ record }) {
  const panel = h(".stack");
  loadInto(panel, async () => {
    const found = await get(`requests/${record.id}/diff`);
    if (found) return report(found, record);
    const hint = h("p.muted", "The archive has no earlier prompt from this conversation.");
    return h(".card", empty("Nothing to compare with", hint));
  });
  return panel;
}

function report(found, record) {
  const { changed_at: at, shared_tokens: shared, excerpts, hunks } = found;
  const where = at ? `at message ${at} of the prompt` : "at the very start";
  const drawHunk = (n) => {
    const { side, first, last, opening, tokens } = hunks[n];
    return line(badge(...SIDES[side]), [h("b", span(first, last)), " ", opening], tokens);
  };
  return [
    h(
      ".card.stack.tight",
      h("h2", at === null ? "The prefix held" : `The prefix changed ${where}`),
      h("p", sentence(found.reason), "."),
      h(
        "p.muted",
        `${counted(shared, "token")} (${percent(shared, record.tokens_sent)}) repeat `,
        h("a", { href: `#/requests/${found.first}` }, "the previous prompt"),
        ". A provider's cache can serve no more than that.",
      ),
    ),
    excerpts && h(".card.run", line("before", excerpts[0]), line("now", excerpts[1])),
    h(".card.run", folded(0, hunks.length, drawHunk, 25)),
  ];
}
