// The controls that choose records. Their values live in the address, so a view can be linked to.

import { get, queryString } from "./api.js";
import { fill, h, select } from "./dom.js";
import { ZONE_LABEL } from "./format.js";
import { dayOf, periodOfDay, PERIODS, seconds, shownMoment } from "./periods.js";

const STATES = "complete unsaved open failed refused cut abandoned interrupted".split(" ");
const WITH_CONTROLS = ["search", "mode", "state", "warned", "user", "session"];
const WITH_CHIPS = ["conversation", "model", "task", "parent", "since", "until"];
const TYPING_PAUSE = 200;

/** Those of an address. Each is shown in the bar, so any other name is left out. */
export function filtersIn(address) {
  const given = new URLSearchParams(address.replace(/^[^?]*/, ""));
  const names = [...WITH_CONTROLS, ...WITH_CHIPS].filter((name) => given.get(name));
  return Object.fromEntries(names.map((name) => [name, given.get(name)]));
}

/** The present address with some filters changed, perhaps for another view. */
export function addressWith(changes, path = location.hash.split("?")[0] || "#/") {
  const query = queryString({ ...filtersIn(location.hash), ...changes });
  return path + (query && `?${query.replaceAll("%3A", ":")}`);
}

/** The filters as /admin takes them. */
export const asQuery = ({ since, until, ...others }) => ({
  ...others,
  since: since && seconds(since),
  until: until && seconds(until),
});

export const modeNames = async () => (await get("modes")).map((mode) => mode.id);

/** Changes `filters` in place, and calls `onChange`. */
export function filterBar(filters, onChange, signal) {
  const chips = h(".row");
  /** The field that was typed in last. Back undoes all of that typing at once. */
  let typedIn = null;

  function set(changes, field = null) {
    if (signal.aborted) return;
    const address = addressWith(changes);
    if (address === addressWith({})) return;
    history[field && field === typedIn ? "replaceState" : "pushState"](null, "", address);
    typedIn = field;
    Object.assign(filters, changes);
    drawChips();
    dispatchEvent(new Event("filters-changed"));
    onChange();
  }

  function typed(selector, name, label, props = {}) {
    let timer;
    const oninput = ({ target }) => {
      clearTimeout(timer);
      timer = setTimeout(() => set({ [name]: target.value.trim() }, name), TYPING_PAUSE);
    };
    const usual = { value: filters[name], maxlength: 1000, placeholder: label };
    return h(selector, { ...usual, "aria-label": label, oninput, ...props });
  }

  /** What the address names is a choice too, even if it is unknown here. */
  function choice(name, label, any, values) {
    const all = [...new Set([...values, filters[name]])].filter(Boolean);
    const onchange = ({ target }) => set({ [name]: target.value });
    return select(label, [["", any], ...all.map((v) => [v, v])], filters[name], { onchange });
  }

  function chip(name) {
    const value = name === "since" || name === "until" ? shownMoment(filters[name]) : filters[name];
    const props = { onclick: () => set({ [name]: "" }), title: "Remove this filter" };
    return h("button.chip", props, `${name} `, h("bdi", value), " ×");
  }

  function drawChips() {
    const isBounded = filters.since || filters.until;
    periods.value = isBounded ? "" : "All time";
    if (document.activeElement !== day) day.value = dayOf(filters);
    fill(chips, WITH_CHIPS.filter((name) => filters[name]).map(chip));
  }

  const modes = choice("mode", "Mode", "All modes", []);
  modeNames().then(
    (names) =>
      modes.replaceWith(choice("mode", "Mode", "All modes", [...names, "cache", "observe"])),
    () => {},
  );
  const periods = select(
    "Period",
    Object.keys(PERIODS).map((name) => [name, name]),
    "",
    {
      onchange: ({ target }) => set(PERIODS[target.value]()),
    },
  );
  periods.append(h("option", { value: "", hidden: true }, "Chosen period"));
  const day = h("input", {
    type: "date",
    min: "2000-01-01",
    max: "2099-12-31",
    "aria-label": `Day (${ZONE_LABEL})`,
    // A year that is half typed is out of range.
    onchange: () => day.validity.valid && set(periodOfDay(day.value), "day"),
  });
  const warned = h("input", {
    type: "checkbox",
    checked: Boolean(filters.warned),
    onchange: () => set({ warned: warned.checked ? "1" : "" }),
  });
  drawChips();

  const search = { type: "search", placeholder: "Search prompts, answers and ids  ( / )" };
  return h(
    ".stack.tight.filters",
    { role: "search" },
    h(
      ".row",
      typed("input.grow", "search", "Search", search),
      typed("input.short", "user", "User"),
      typed("input.short", "session", "Session"),
    ),
    h(
      ".row",
      modes,
      choice("state", "Outcome", "Any outcome", STATES),
      periods,
      day,
      h("label", warned, "With a warning"),
    ),
    chips,
  );
}
