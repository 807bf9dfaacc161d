// One request: what it was, how its budget was spent, and what became of each message.

import { get, queryString } from "./api.js";
import { budgetCard } from "./budget.js";
import { badge, fill, h, loadInto, notice } from "./dom.js";
import { dateTime, number } from "./format.js";
import { stateBadge } from "./list.js";
import { answerCard, promptCard } from "./messages.js";
import { lastVisit } from "./overview.js";
import { planPanel } from "./plan.js";
import { prefixPanel } from "./prefix.js";
import { replayPanel } from "./replay.js";
import { tabs } from "./tabs.js";
import { whyCard } from "./why.js";

const POLL = 1000;

export function request(id, signal) {
  const content = h(".stack");
  const load = () =>
    loadInto(content, async () => {
      const view = await get(`requests/${encodeURIComponent(id)}`, {}, signal);
      return [view.record.state === "open" && whenEnded(view.record, load, signal), layOut(view)];
    });
  load();
  return h(".stack.tight", h("p", h("a.back", { href: lastVisit.address }, "← Requests")), content);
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
  document.title = `${record.id} · ctxmode`;
  const plan = planPanel(view);
  const panels = tabs({
    Messages: () => plan.element,
    Prompt: () => promptCard(view.sent, record.id),
    Answer: () => answerCard(view.answer, record.state),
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
    !["complete", "open"].includes(record.state) &&
      view.answer &&
      notice("bad", view.answer.slice(-600)),
    h(".columns", budgetCard(view, reveal), whyCard(record.id, reveal)),
    panels.element,
  ];
}

function facts(record) {
  const filter = (name, value, text) =>
    h("a", { href: `#/?${queryString({ [name]: value })}` }, text);
  const scopes = ["user", "session", "task"].filter((name) => record[name]);
  const cached = `${number(record.cache_read_tokens)} cached`;
  const usage = `${number(record.input_tokens)} in (${cached}), ${number(record.output_tokens)} out`;
  return h(
    ".row.facts",
    badge("kept", record.mode),
    stateBadge(record),
    filter("model", record.model, record.model),
    scopes.map((name) => filter(name, record[name], `${name} ${record[name]}`)),
    h("span", dateTime(record.created)),
    record.total_ms !== null && h("span", `${number(record.total_ms)} ms`),
    record.input_tokens !== null && h("span", `Provider: ${usage}`),
    record.parent &&
      h("a", { href: `#/requests/${record.parent}` }, `${record.origin} of ${record.parent}`),
    h("code", record.id),
    relatives(record),
  );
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
