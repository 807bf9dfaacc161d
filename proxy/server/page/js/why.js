// The "why?" box: traces a phrase from the request to the prompt.

import { get } from "./api.js";
import { badge, form, h, loadInto } from "./dom.js";
import { number, sentence } from "./format.js";

const STAGES = ["received", "stored", "selected", "sent"];
const LISTED = 3;
const HINT =
  "Enter a name, a figure or a few words to see whether the model saw them, and which decision settled that.";

export function whyCard(id, reveal) {
  const outcome = h(".stack.tight", { "aria-live": "polite" }, h("p.muted", HINT));
  const ask = (values) =>
    loadInto(outcome, async () =>
      explain(await get(`requests/${id}/why`, { text: values.get("text") }), reveal),
    );
  const field = h("input.grow", {
    type: "search",
    name: "text",
    required: true,
    placeholder: "Why was this sent, or left out?  ( / )",
    "aria-label": "Phrase to trace",
  });
  return h(
    "section.card.stack.tight.why",
    form(".row", ask, field, h("button.primary", "Why?")),
    outcome,
  );
}

function explain(trace, reveal) {
  const stages = STAGES.filter((stage) => stage !== "stored" || trace.stored || !trace.received);
  const mark = (stage) =>
    trace[stage] ? badge("good", `✓ ${stage}`) : badge("plain", `✗ not ${stage}`);
  const unlisted = trace.places - LISTED;
  return [
    h(
      ".row.stages",
      h("h2.grow", trace.sent ? "The model saw it" : "The model did not see it"),
      stages.map(mark),
    ),
    h(
      "p",
      sentence(trace.reason),
      ".",
      trace.score !== null && ` Score ${trace.score.toFixed(2)}.`,
    ),
    trace.findings.slice(0, LISTED).map((each) => finding(each, reveal)),
    unlisted > 0 && h("p.muted.small", `And in ${number(unlisted)} more.`),
  ];
}

function finding({ where, message, excerpt: [before, match, after] }, reveal) {
  const place = message ? h("button.link", { onclick: () => reveal(message) }, where) : where;
  return h(".finding.small", h("p.muted", place), h("p.text", before, h("mark", match), after));
}
