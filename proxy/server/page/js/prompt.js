// What was sent: laid out for reading, or as its exact bytes.

import { get } from "./api.js";
import { badge, empty, fill, h, loadInto } from "./dom.js";
import { counted, number } from "./format.js";
import { folded, message } from "./messages.js";

const BODIES = {
  sent: "Raw",
  translated: "Raw, as translated",
  received: "Raw, as received",
  response: "Raw response",
};
const SHOWN = 100_000;

export function promptPanel({ record, sent, definitions, bodies }) {
  const content = h(".stack.tight");
  const readable = async () => [
    sent && definitions.length > 0 && h(".card.run", definitions.map(definition)),
    promptCard(sent, record.id),
  ];
  const views = [["Readable", readable], ...bodies.map((name) => [BODIES[name], raw(record, name)])];
  const buttons = views.map(([title], n) => h("button", { onclick: () => show(n) }, title));

  function show(chosen) {
    buttons.forEach((button, n) => (button.ariaPressed = String(n === chosen)));
    loadInto(content, views[chosen][1]);
  }

  show(0);
  return h(".stack.tight", h(".row", buttons), content);
}

export function promptCard(messages, id, atEachEnd = 30) {
  if (!messages) return h(".card", empty("Nothing was sent"));
  const draw = (index) => message(messages[index], index, id && `requests/${id}/sent`);
  return h(".card.run", folded(0, messages.length, draw, atEachEnd));
}

function definition({ field, name, description, json }) {
  return h(
    "details.definition",
    h("summary", badge("tools", field), " ", h("b", name), " ", h("span.muted", description)),
    h("pre.text", json),
  );
}

/** Indented here. The download is the body as it is. */
const raw =
  ({ id }, body) =>
  async () => {
    const { bytes, text } = await get(`requests/${id}/raw`, { body, indented: true });
    const all = () => fill(shown, text);
    const shown = h(
      "pre.card.text.raw",
      text.slice(0, SHOWN).toWellFormed(),
      text.length > SHOWN &&
        h("button.link", { onclick: all }, `… ${counted(text.length - SHOWN, "more character")}`),
    );
    const onclick = async () =>
      save((await get(`requests/${id}/raw`, { body })).text, `${id}-${body}.json`);
    const download = h("button.link", { onclick }, `Download all ${number(bytes)} bytes`);
    return [h("p.muted.small", "Indented for reading. ", download), shown];
  };

function save(text, name) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
