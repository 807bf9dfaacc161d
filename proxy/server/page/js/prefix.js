// This prompt against an earlier one: how much could the provider's cache serve?

import { get } from "./api.js";
import { badge, empty, form, h, loadInto, notice, select } from "./dom.js";
import { counted, number, percent, sentence, span, when } from "./format.js";
import { folded, line } from "./messages.js";

const SIDES = {
  both: ["kept", "in both"],
  first: ["dropped", "only before"],
  second: ["added", "new"],
};
const PREVIOUS = ["", "The previous turn"];
const OFFERED = 30;
const FAR_MORE = 1.25;

export function prefixPanel({ record, sent }) {
  if (!sent) return h(".card", empty("Nothing was sent"));
  const outcome = h(".stack", { "aria-live": "polite" });
  const compare = (against) =>
    loadInto(outcome, async () => {
      const found = await get(`requests/${record.id}/diff`, { against });
      if (found) return report(found, record);
      const hint = h("p.muted", "This is the first turn in the archive. Choose another prompt.");
      return h(".card", empty("Nothing to compare with", hint));
    });
  compare("");
  return h(".stack", chooser(record, compare), outcome);
}

/** Offers the latest prompts that went to the same model, and takes any other by its id. */
function chooser(record, compare) {
  const id = h("input", { name: "id", placeholder: "or a request's id", "aria-label": "Id" });
  const onchange = () => {
    id.value = "";
    compare(choices.value);
  };
  const choices = select("Compare with", [PREVIOUS], "", { onchange });
  const offer = (other) => {
    const label = [when(other.created), other.user, other.question.slice(0, 50).toWellFormed()];
    choices.add(new Option(label.filter(Boolean).join(" · "), other.id));
  };
  get("requests", { model: record.model, until: record.created, limit: OFFERED }).then(
    ({ requests }) => requests.filter((r) => r.tokens_sent && r.question !== null).forEach(offer),
    () => {},
  );
  const onSubmit = () => compare(id.value.trim() || choices.value);
  const label = h("span.muted", "Compare with");
  return form(".row.compared", onSubmit, label, choices, id, h("button", "Compare"));
}

function report(found, record) {
  const { changed_at: at, shared_tokens: shared, excerpts, hunks, cache } = found;
  const drawHunk = (n) => {
    const { side, first, last, opening, tokens } = hunks[n];
    return line(badge(...SIDES[side]), [h("b", span(first, last)), " ", opening], tokens);
  };
  const others = cache.reported > FAR_MORE * cache.expected ? ", so it had another prompt too" : "";
  const reported = cache.reported !== null && ` It reported ${number(cache.reported)}${others}.`;
  return [
    h(
      ".card.stack.tight",
      h("h2", verdict(at, cache)),
      h("p", sentence(found.reason), "."),
      cache.obstacle ? notice("warning", sentence(cache.obstacle), ".") : null,
      h(
        "p.muted",
        `${counted(shared, "token")} (${percent(shared, record.tokens_sent)}) repeat `,
        h("a", { href: `#/requests/${found.first}` }, "the other prompt"),
        `. By the provider's count and rules, it could read about ${number(cache.expected)}.`,
        reported,
      ),
    ),
    excerpts && h(".card.run", line("before", excerpts[0]), line("now", excerpts[1])),
    h(".card.run", folded(0, hunks.length, drawHunk, 25)),
  ];
}

function verdict(at, { obstacle }) {
  if (at === null) return obstacle ? "The text held, but the cache did not" : "The prefix held";
  return `The prefix changed ${at ? `at message ${at} of the prompt` : "at the very start"}`;
}
