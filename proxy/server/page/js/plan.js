// The request's messages, grouped by what became of them, with added text where it went.

import { badge, fill, h } from "./dom.js";
import { counted, sentence, span } from "./format.js";
import { folded, line, message } from "./messages.js";

const RUNS_AT_EACH_END = 25;
const MESSAGES_AT_EACH_END = { kept: 3, recalled: 15 };
const LONG_TEXT = 700;

export function planPanel(view) {
  const list = h(".stack.tight");
  const fates = ["all", ...new Set(view.changes.map((change) => change.fate))];
  const buttons = fates.map((fate) => h("button", { onclick: () => show(fate) }, sentence(fate)));

  function show(fate) {
    buttons.forEach((button, n) => (button.ariaPressed = String(fates[n] === fate)));
    const changes = view.changes.filter((change) => fate === "all" || change.fate === fate);
    fill(
      list,
      folded(0, changes.length, (n) => run(changes[n], view), RUNS_AT_EACH_END),
    );
  }

  function reveal(position) {
    show("all");
    const holds = ({ fate, first, last }) =>
      fate !== "added" && first <= position && position <= last;
    const open = (selector, index) =>
      list.querySelectorAll(selector).forEach((gap) => gap.reveal(index));
    open(":scope > .gap", view.changes.findIndex(holds));
    open(".run .gap", position - 1);
    const element = list.querySelector(`[data-position="${position}"]`);
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "center" });
  }

  show("all");
  const notes = view.notes.map((note) => h("p.muted", sentence(note)));
  const element = h(".stack.tight", notes, fates.length > 2 && h(".row", buttons), list);
  return { reveal, element };
}

function run({ fate, section, reason, first, last, tokens, text }, view) {
  const isAdded = fate === "added";
  const source = `requests/${view.record.id}/received`;
  const draw = (index) => message(view.received[index], index, source);
  return h(
    "section.card.run",
    { tone: isAdded ? section : fate, tabindex: -1 },
    h(
      "header.row",
      isAdded ? badge(section, `+ ${section}`) : [badge(fate), h("b", span(first, last))],
      h("span.muted.grow", sentence(reason)),
      h("span.muted.small", counted(tokens, "token")),
    ),
    h(
      "div",
      !isAdded && folded(first - 1, last, draw, MESSAGES_AT_EACH_END[fate] ?? 1),
      text && line(h("b", isAdded ? "added" : "sent as"), abridged(text)),
    ),
  );
}

function abridged(text) {
  if (text.length <= 2 * LONG_TEXT) return text;
  const onclick = (event) => fill(event.target.parentElement, text);
  const start = text.slice(0, LONG_TEXT).toWellFormed();
  return [
    start,
    "\n",
    h("button.link", { onclick }, `… ${counted(text.length - LONG_TEXT, "more character")}`),
  ];
}
