// Lists of messages. A long list shows its two ends, and the rest on request.

import { get } from "./api.js";
import { empty, h, loadInto } from "./dom.js";
import { counted, number } from "./format.js";

const AT_A_TIME = 100;

/**
 * Items `start` to `stop`, drawn by `draw`, with a gap between the first and last few.
 * The gap's `reveal(index)` draws an item that it hides.
 */
export function folded(start, stop, draw, atEachEnd) {
  const range = (from, to) => Array.from({ length: to - from }, (_, n) => draw(from + n));
  if (stop - start <= 2 * atEachEnd + 1) return range(start, stop);
  const [from, to] = [start + atEachEnd, stop - atEachEnd];
  return [...range(start, from), gap(from, to, range), ...range(to, stop)];
}

function gap(start, stop, range) {
  const open = (from, to) => {
    const items = range(from, to);
    const before = from > start ? [gap(start, from, range)] : [];
    const after = to < stop ? [gap(to, stop, range)] : [];
    element.replaceWith(...before, ...items, ...after);
    return items[0];
  };
  const onclick = () =>
    open(start, Math.min(start + AT_A_TIME, stop)).focus({ preventScroll: true });
  const element = h(".gap.small", h("button.link", { onclick }, `… ${number(stop - start)} more`));
  element.reveal = (index) => {
    if (index >= start && index < stop) open(Math.max(index - 1, start), Math.min(index + 2, stop));
  };
  return element;
}

export function line(label, content, tokens, props = {}) {
  const size = h(
    "span.muted.small.number",
    { title: "Tokens" },
    tokens == null ? "" : number(tokens),
  );
  return h(
    ".message",
    { tabindex: -1, ...props },
    h("span.muted.small", label),
    h(".text", content),
    size,
  );
}

/** `source` is where its whole text can be fetched, if anywhere. */
export function message({ role, tokens, spans }, index, source) {
  const drawSpan = ({ text, score, omitted }) => {
    if (!omitted)
      return score == null ? text : h("mark", { title: `Score ${score.toFixed(2)}` }, text);
    const label = `… ${counted(omitted, "more character")} …`;
    return [
      "\n",
      source ? h("button.link", { onclick: expand }, label) : h("i.muted", label),
      "\n",
    ];
  };
  const expand = () =>
    loadInto(element.querySelector(".text"), async () =>
      (await get(`${source}/${index + 1}`)).spans.map(drawSpan),
    );
  const label = [`#${index + 1} `, h("b", role)];
  const element = line(label, spans.map(drawSpan), tokens, { "data-position": index + 1 });
  return element;
}

export function promptCard(messages, id, atEachEnd = 30) {
  if (!messages) return h(".card", empty("Nothing was sent"));
  const draw = (index) => message(messages[index], index, id && `requests/${id}/sent`);
  return h(".card.run", folded(0, messages.length, draw, atEachEnd));
}

export function answerCard(answer, state) {
  const absent = state === "open" ? "The answer has not come yet" : "There was no answer";
  return answer ? h(".card.text.answer", answer) : h(".card", empty(absent));
}
