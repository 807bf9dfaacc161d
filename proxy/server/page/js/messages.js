// Lists of messages. A long list shows its two ends, and the rest on request.

import { get } from "./api.js";
import { badge, h, loadInto } from "./dom.js";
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
export function message(shown, index, source) {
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
  const draw = ({ answers, enclosures = [], spans }) => [
    answers && h(".answers.muted.small", "Result of ", h("code", answers)),
    enclosures.map((each) => enclosure(each.kind, each.spans.map(drawSpan))),
    spans.map(drawSpan),
  ];
  const expand = () =>
    loadInto(element.querySelector(".text"), async () => draw(await get(`${source}/${index + 1}`)));
  const label = [`#${index + 1} `, h("b", shown.role)];
  const element = line(label, draw(shown), shown.tokens, { "data-position": index + 1 });
  return element;
}

/** Something that a message holds besides its own words. */
export const enclosure = (kind, content) =>
  h(".enclosure", h("div", badge("plain", kind)), content);
