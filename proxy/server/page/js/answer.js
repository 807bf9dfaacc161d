// What came back: the answer, how the request ended, and what a cache hit rests on.

import { badge, empty, h, notice } from "./dom.js";
import { enclosure } from "./messages.js";

const LONGEST_ERROR = 600;

/** Nothing for a whole answer. */
export function endingNotice({ tone, title, error }) {
  if (tone === "good") return null;
  const cause = error.length > LONGEST_ERROR ? `${error.slice(0, LONGEST_ERROR)}…` : error;
  return notice(tone, h("b", `${title}.`), " ", cause.toWellFormed());
}

/** Only what the model said stands in the card, and never an error. */
export function answerCard(answer, ending, thinking) {
  if (answer || thinking) {
    return h(".card.text.answer", thinking ? enclosure("thinking", thinking) : null, answer);
  }
  return h(".card", empty(ending.tone === "good" ? "The answer is empty" : ending.title));
}

export function cacheHitCard({ tier, score, questions }, record) {
  const title = record.tokens_sent ? "The cache would have answered" : "Answered from the cache";
  const matched = ({ id, question }) =>
    h(
      "p.finding.text",
      h("a", { href: `#/requests/${id}` }, question ?? `${id}, whose text is not in the archive`),
    );
  return h(
    "section.card.stack.tight.hit",
    h(".row", h("h2", title), badge("good", score < 1 ? `${tier}, ${score.toFixed(2)}` : tier)),
    h("p.muted", "The answer is the one that was stored for:"),
    matched(questions[0]),
    questions.length > 1 && h("p.muted", "These got the same answer:"),
    questions.slice(1).map(matched),
  );
}
