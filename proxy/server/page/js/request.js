// One request: what it was, how its budget was spent, and what became of each message.

import { get, queryString } from "./api.js";
import { answerCard, cacheHitCard, endingNotice } from "./answer.js";
import { budgetCard } from "./budget.js";
import { badge, fill, h, loadInto, notice } from "./dom.js";
import { dateTime, number } from "./format.js";
import { stateBadge } from "./list.js";
import { backLink } from "./places.js";
import { planPanel } from "./plan.js";
import { prefixPanel } from "./prefix.js";
import { promptPanel } from "./prompt.js";
import { replayPanel } from "./replay.js";
import { tabs } from "./tabs.js";
import { whyCard } from "./why.js";

const POLL = 1000;

export function request(id, signal) {
  const content = h(".stack");
  const load = () =>
    loadInto(content, async () => {
      const view = await get(`requests/${encodeURIComponent(id)}`, {}, signal);
      document.title = `${view.record.id} · ctxmode`;
      return [
        view.record.state === "open" && whenEnded(view.record, load, signal),
        view.has_text ? layOut(view) : outline(view),
      ];
    });
  load();
  return h(".stack.tight", backLink(), content);
}

/** Offers to reload rather than doing so, as the reader may be in the middle of something. */
function whenEnded({ id }, reload, signal) {
  const slot = h("div");
  async function check() {
    const open = await get("requests", { state: "open", limit: 500 }, signal).catch(() => null);
    if (signal.aborted) return;
    if (!open || open.requests.some((record) => record.id === id)) setTimeout(check, POLL);
    else
      fill(
        slot,
        notice(
          "good",
          "This request has now ended. ",
          h("button.link", { onclick: reload }, "Show its outcome"),
        ),
      );
  }
  setTimeout(check, POLL);
  return slot;
}

function layOut(view) {
  const { record } = view;
  const plan = planPanel(view);
  const panels = tabs({
    Messages: () => plan.element,
    Prompt: () => promptPanel(view),
    Answer: () => answerCard(view.answer, view.ending, view.thinking),
    Prefix: () => prefixPanel(view),
    Replay: () => replayPanel(view),
  });
  const reveal = (position) => {
    panels.open("Messages");
    plan.reveal(position);
  };
  const observed = "The request was sent untouched. This shows what the mode would have done.";
  return [
    h(".stack.tight", h("h1.text.title", view.question || "(no text)"), facts(record)),
    view.observed && notice("kept", observed),
    view.warnings.map((warning) => notice("warning", warning)),
    record.state !== "open" && endingNotice(view.ending),
    view.cache_hit && cacheHitCard(view.cache_hit, record),
    h(".columns", budgetCard(view, reveal), whyCard(record.id, reveal)),
    panels.element,
  ];
}

/** A record whose text has expired, or was never kept. */
function outline({ record, ending }) {
  const figure = (title, tokens) =>
    tokens !== null && h(".card.tile", h("span.muted", title), h("strong", number(tokens)));
  return [
    h(".stack.tight", h("h1", "A request without its text"), facts(record)),
    notice("plain", "The archive has its figures alone. Its text has expired, or was never kept."),
    endingNotice(ending),
    h(
      ".tiles",
      figure("Tokens received", record.tokens_received),
      figure("Tokens sent", record.tokens_sent),
      figure("Read from the provider's cache", record.cache_read_tokens),
      figure("Tokens in the answer", record.output_tokens),
    ),
  ];
}

function facts(record) {
  const filter = (name, value, text) =>
    h("a", { href: `#/?${queryString({ [name]: value })}` }, text);
  const scopes = ["user", "session", "task"].filter((name) => record[name]);
  return h(
    ".row.facts",
    badge("kept", record.mode),
    stateBadge(record),
    filter("model", record.model, record.model),
    scopes.map((name) => filter(name, record[name], `${name} ${record[name]}`)),
    h("span", dateTime(record.created)),
    record.total_ms !== null && h("span", `${number(record.total_ms)} ms`),
    record.input_tokens !== null && h("span", `Provider: ${usage(record)}`),
    record.parent &&
      h("a", { href: `#/requests/${record.parent}` }, `${record.origin} of ${record.parent}`),
    record.origin === "request" &&
      h("a", { href: `#/conversations/${record.id}` }, "Its conversation"),
    h("code", record.id),
    relatives(record),
  );
}

function usage(record) {
  const parts = [
    record.cache_read_tokens !== null && `${number(record.cache_read_tokens)} cached`,
    record.cache_write_tokens && `${number(record.cache_write_tokens)} written`,
  ].filter(Boolean);
  const cache = parts.length ? ` (${parts.join(", ")})` : "";
  return `${number(record.input_tokens)} in${cache}, ${number(record.output_tokens)} out`;
}

/** Replays of a request, and the calls that the proxy made for it. */
function relatives({ id }) {
  const links = h("span.row");
  const link = (record) => h("a", { href: `#/requests/${record.id}` }, `→ ${record.origin}`);
  get("requests", { parent: id, limit: 8 }).then(
    (found) => fill(links, found.requests.map(link)),
    () => {},
  );
  return links;
}
