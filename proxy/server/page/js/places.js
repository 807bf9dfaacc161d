// Where the reader was in each list, so that Back returns there.

import { h } from "./dom.js";

const MOST_KEPT = 20;
const places = new Map();
let latest = { address: "#/", title: "Requests" };

const here = () => location.hash || "#/";

/** The place at which this address was left, if it was. */
export const placeHere = () => places.get(here());

export const forgetPlace = (address) => places.delete(address);

/** Keeps the view's place when it is left. `extent` says which rows it then holds. */
export function keepPlace(title, extent, signal) {
  let address = here();
  let opened = null;
  const noteRow = (event) => (opened = event.target.closest("[data-id]")?.dataset.id);
  addEventListener("filters-changed", () => (address = here()), { signal });
  for (const kind of ["click", "focusin"]) addEventListener(kind, noteRow, { signal });
  signal.addEventListener("abort", () => {
    latest = { address, title };
    places.delete(address);
    places.set(address, { ...extent(), scroll: scrollY, opened, top: topOf(rowWith(opened)) });
    if (places.size > MOST_KEPT) places.delete(places.keys().next().value);
  });
}

/** The row that was opened stands where it stood, whatever has changed above it. */
export function returnTo(place) {
  const row = rowWith(place.opened);
  row?.querySelector("a.opens").focus({ preventScroll: true });
  scrollTo(0, row ? scrollY + topOf(row) - place.top : place.scroll);
}

const rowWith = (id) => id && document.querySelector(`[data-id="${CSS.escape(id)}"]`);

const topOf = (row) => row?.getBoundingClientRect().top;

/** To the list that the reader came from. */
export const backLink = ({ address, title } = latest) =>
  h("p", h("a.back", { href: address }, `← ${title}`));

/** The address at which a list was last left, or else its plain one. */
export const lastAddressOf = (path) =>
  [...places.keys()].findLast((address) => address.split("?")[0] === path) ?? path;
