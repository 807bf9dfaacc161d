// The same request under another mode, beside the original.

import { post } from "./api.js";
import { badge, form, h, loadInto, notice, select } from "./dom.js";
import { modeNames } from "./filters.js";
import { counted } from "./format.js";
import { answerCard, promptCard } from "./messages.js";

const AT_EACH_END = 4;
const HINT = "Preview shows the prompt and costs nothing. Send also asks the model, and is billed.";

export function replayPanel(view) {
  const { record } = view;
  const now = h(
    ".stack.tight.now",
    { "aria-live": "polite" },
    h("h2", "Now"),
    h("p.card.muted", HINT),
  );

  async function replay(values, button) {
    const asked = {
      mode: values.get("mode"),
      budget: values.get("budget") || null,
      key: values.get("key") || null,
      dry_run: button.value === "preview",
    };
    button.disabled = true;
    const run = async () => outcome(await post(`requests/${record.id}/replay`, asked));
    await loadInto(now, run, asked.dry_run ? "Planning…" : "Waiting for the model…");
    button.disabled = false;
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
    h("input.short", { name: "budget", placeholder: "Budget, e.g. 8k", "aria-label": "Budget" }),
    h("input.grow", { ...key, placeholder: `Key for ${record.upstream}, if the proxy has none` }),
    h("button.primary", { value: "preview" }, "Preview"),
    h("button", { value: "send" }, "Send"),
  );
  const then = h(
    ".stack.tight",
    heading("Then", record.mode, record.tokens_sent),
    answerCard(view.answer, record.state),
    promptCard(view.sent, record.id, AT_EACH_END),
  );
  return h(".stack", controls, h(".columns", then, now));
}

function outcome({ mode, tokens_sent: tokens, warnings, sent, replayed }) {
  const link = replayed && h("a", { href: `#/requests/${replayed.id}` }, "Open its record");
  return [
    heading("Now", mode, tokens, link),
    replayed
      ? answerCard(replayed.answer, replayed.state)
      : h("p.card.muted", "A preview: nothing was sent."),
    warnings.map((warning) => notice("warning", warning)),
    promptCard(sent, replayed?.id, AT_EACH_END),
  ];
}

function heading(title, mode, tokens, link) {
  const size = h("span.muted.grow", counted(tokens, "token"));
  return h(".row", h("h2", title), badge("kept", mode), size, link);
}
