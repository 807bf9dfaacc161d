// The "why?" box: traces a phrase from the request to the prompt.

import { get } from "./api.js";
import { badge, fill, form, h, loadInto } from "./dom.js";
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
  // Ticks would contradict a conclusion that is neither a plain yes nor a plain no.
  const isPlain = trace.sight === "seen" || !trace.sent;
  const needsReason = !trace.places || trace.observed;
  return [
    h(".row.stages", h("h2.grow", trace.conclusion), isPlain && stages.map(mark)),
    needsReason && h("p", sentence(trace.reason), "."),
    places(trace, reveal),
  ];
}

function places(trace, reveal) {
  const list = h(".stack.tight");
  function show(count) {
    const shown = trace.findings.slice(0, count);
    const more = `${number(trace.places - shown.length)} more`;
    return fill(
      list,
      shown.map((each) => finding(each, trace.observed, reveal)),
      shown.length < trace.findings.length
        ? h("p.small", h("button.link", { onclick: () => show(Infinity) }, `Show ${more}`))
        : shown.length < trace.places && h("p.muted.small", `And in ${more}.`),
    );
  }
  return show(LISTED);
}

function finding({ where, message, excerpt, selected, reason, score }, observed, reveal) {
  const [before, match, after] = excerpt;
  const place = message ? h("button.link", { onclick: () => reveal(message) }, where) : where;
  const fate = `${observed ? "would be " : ""}${selected ? "sent" : "left out"}`;
  return h(
    ".finding.small",
    h("p.row.muted", badge(selected ? "good" : "plain", fate), place),
    h("p.text", before, h("mark", match), after),
    h("p.muted", sentence(reason), ".", score !== null && ` Score ${score.toFixed(2)}.`),
  );
}
