// The same request under another mode, beside the original.

import { answerCard, endingNotice } from "./answer.js";
import { post } from "./api.js";
import { badge, form, h, loadInto, notice, select } from "./dom.js";
import { modeNames } from "./filters.js";
import { number } from "./format.js";
import { promptCard } from "./prompt.js";

const AT_EACH_END = 4;
const HINT = "Preview shows the prompt and costs nothing. Send also asks the model, and is billed.";

export function replayPanel(view) {
  const { record } = view;
  const outcomes = h(".stack.now", { "aria-live": "polite" });
  let preview = h(".stack.tight", h("h2", "Now"), h("p.card.muted", HINT));
  outcomes.append(preview);

  /** A preview gives way to the next outcome. What was sent has been paid for, and stays. */
  async function replay(values, button) {
    const asked = {
      mode: values.get("mode"),
      budget: values.get("budget").trim() || "none",
      key: values.get("key") || null,
      dry_run: button.value === "preview",
    };
    const slot = h(".stack.tight");
    preview?.remove();
    preview = asked.dry_run ? slot : null;
    outcomes.prepend(slot);
    button.disabled = true;
    const run = async () => outcome(await post(`requests/${record.id}/replay`, asked));
    await loadInto(slot, run, asked.dry_run ? "Planning…" : "Waiting for the model…");
    button.disabled = false;
    if (!preview && !slot.querySelector("h2")) preview = slot;
  }

  const modes = h("span");
  loadInto(modes, async () => {
    const names = await modeNames();
    const other = ["budget", "full"].find((name) => !record.mode.startsWith(name));
    return select(
      "Mode",
      names.map((name) => [name, name]),
      other,
      { name: "mode" },
    );
  });
  const key = { name: "key", type: "password", autocomplete: "off", "aria-label": "API key" };
  const controls = form(
    ".row",
    replay,
    modes,
    h("input.short", { name: "budget", placeholder: "No budget", "aria-label": "Budget" }),
    h("input.grow", { ...key, placeholder: `Key for ${record.upstream}, if the proxy has none` }),
    h("button.primary", { value: "preview" }, "Preview"),
    h("button", { value: "send" }, "Send"),
  );
  const then = h(
    ".stack.tight",
    heading("Then", { ...view, ...record }),
    ended(view.answer, view.ending),
    promptCard(view.sent, record.id, AT_EACH_END),
  );
  return h(".stack", controls, h(".columns", then, outcomes));
}

function outcome(result) {
  const { warnings, sent, replayed } = result;
  const link = replayed && h("a", { href: `#/requests/${replayed.id}` }, "Open its record");
  return [
    heading(replayed ? "Sent" : "Preview", result, link),
    replayed
      ? ended(replayed.said, replayed.ending)
      : h("p.card.muted", "A preview: nothing was sent."),
    warnings.map((warning) => notice("warning", warning)),
    promptCard(sent, replayed?.id, AT_EACH_END),
  ];
}

const ended = (answer, ending) => [
  endingNotice(ending),
  (answer !== "" || ending.tone === "good") && answerCard(answer, ending),
];

function heading(title, { mode, tokens_sent: tokens, budget, budget_name: name }, link) {
  const size = h("span.muted.grow", `${number(tokens)} of ${number(budget)} tokens (${name})`);
  return h(".row", h("h2", title), badge("kept", mode), size, link);
}
