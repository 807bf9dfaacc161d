// The controls that choose records. Their values live in the address, so a view can be linked to.

import { get, queryString } from "./api.js";
import { h, select } from "./dom.js";

const PERIODS = [
  ["", "All time"],
  ["3600", "Last hour"],
  ["86400", "Last 24 hours"],
  ["604800", "Last 7 days"],
  ["2592000", "Last 30 days"],
];
const STATES = ["complete", "open", "failed", "refused", "cut", "abandoned", "interrupted"];
const SCOPES = ["model", "user", "session", "task", "parent"];
const TYPING_PAUSE = 200;

/** The filters as /admin takes them. */
export function asQuery({ period, ...others }) {
  return { ...others, since: period && Math.floor(Date.now() / 1000 - period) };
}

export const modeNames = async () => (await get("modes")).map((mode) => mode.id);

/** Changes `filters` in place, and calls `onChange`. */
export function filterBar(filters, onChange, signal) {
  const set = (name, value) => {
    if (signal.aborted) return;
    filters[name] = value;
    const query = queryString(filters);
    history.replaceState(null, "", (location.hash.split("?")[0] || "#/") + (query && `?${query}`));
    onChange();
  };
  const choice = (name, label, choices) =>
    select(label, choices, filters[name], { onchange: (event) => set(name, event.target.value) });
  const named = (names) => names.map((name) => [name, name]);

  let timer;
  const search = h("input.grow", {
    type: "search",
    value: filters.search,
    maxlength: 1000,
    placeholder: "Search prompts and answers  ( / )",
    "aria-label": "Search",
    style: { minWidth: "220px" },
    oninput: () => {
      clearTimeout(timer);
      timer = setTimeout(() => set("search", search.value.trim()), TYPING_PAUSE);
    },
  });

  const modes = choice("mode", "Mode", [["", "All modes"]]);
  const listModes = (names) => {
    const all = [["", "All modes"], ...named([...names, "cache", "observe"])];
    modes.replaceWith(choice("mode", "Mode", all));
  };
  modeNames().then(listModes, () => {});

  const chips = SCOPES.filter((name) => filters[name]).map((name) => {
    const onclick = (event) => {
      event.currentTarget.remove();
      set(name, "");
    };
    const label = `${name}: ${filters[name].slice(0, 40)} ×`;
    return h("button", { onclick, "aria-pressed": "true", title: "Remove this filter" }, label);
  });

  return h(
    ".row",
    { role: "search" },
    search,
    chips,
    modes,
    choice("state", "Outcome", [["", "Any outcome"], ...named(STATES)]),
    choice("period", "Period", PERIODS),
  );
}
