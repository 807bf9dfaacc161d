// A live list from /admin, newest first. Each round fetches all that is on screen again, so no row
// outlasts its record, its state or the filters.

import { get } from "./api.js";
import { empty, fill, h, notice } from "./dom.js";
import { asQuery } from "./filters.js";
import { number } from "./format.js";
import { live } from "./live.js";
import { keepPlace, placeHere, returnTo } from "./places.js";
import { rowTable } from "./rows.js";

const PAGE = 50;
const LARGEST_PAGE = 500;

/** `name` is the route, and its answer's field. `onChange` hears of any change in the rows. */
export function listing({ name, title, columns, filters, signal, onChange = () => {} }) {
  const table = rowTable(name, columns);
  const footer = h("div");
  const element = h("section.card.scroll", table.element, footer);
  let place = placeHere();
  let count = place?.count ?? PAGE;
  let newest = null;
  /** The rows on screen are not yet those that the reader asked for. */
  let isAwaited = true;

  // While the reader is down among the rows, new ones would push those off the end.
  const heldAt = () => (element.getBoundingClientRect().top < -innerHeight / 2 ? newest : null);

  /** A search answers a stretch of the archive at a time, so this asks until it has enough. */
  async function fetchRows(through, current) {
    const found = [];
    let after = null;
    do {
      const limit = Math.min(count - found.length, LARGEST_PAGE);
      const page = await get(name, { ...asQuery(filters), limit, after, through }, current);
      current.throwIfAborted();
      found.push(...page[name]);
      after = page.next;
      if (isAwaited && after && found.length < count) showProgress(found, page.unlinked);
    } while (after && found.length < count);
    return [found, Boolean(after)];
  }

  function showProgress(found, unlinked) {
    if (found.length >= table.element.tBodies[0].rows.length || count === PAGE) table.show(found);
    const doing = unlinked
      ? `Linking requests into conversations, which is done once: ${number(unlinked)} to go…`
      : "Looking through older records…";
    fill(footer, h("p.more.muted", doing));
  }

  async function load(current) {
    const through = place ? place.through : heldAt();
    const [found, hasMore] = await fetchRows(through, current).catch((error) => {
      if (!current.aborted && (isAwaited || error.status < 500)) showFailure(error);
      throw error;
    });
    const isNews = table.show(found) || isAwaited;
    [newest, isAwaited] = [through ?? found[0]?.seq, false];
    if (isNews || hasMore !== Boolean(footer.querySelector("button"))) {
      fill(footer, found.length ? hasMore && older : nothingFound(filters));
    }
    if (isNews) onChange(found);
    if (place) returnTo(place);
    place = null;
    return heldAt() && ["warning", "New rows wait until you scroll up"];
  }

  function showFailure(error) {
    isAwaited = true;
    table.show([]);
    fill(footer, notice("bad", error.message));
    onChange([]);
  }

  const { status, restart } = live(load, signal);
  const showOlder = () => {
    [count, isAwaited] = [count + PAGE, true];
    restart();
  };
  const older = h(".more", h("button", { onclick: showOlder }, "Show older"));
  keepPlace(title, () => ({ count, through: newest }), signal);

  return {
    element,
    status,
    reload() {
      [count, newest, place, isAwaited] = [PAGE, null, null, true];
      restart();
    },
  };
}

function nothingFound(filters) {
  if (Object.values(filters).some(Boolean)) {
    const reset = h("a", { href: location.hash.split("?")[0] }, "Remove all filters");
    return empty("Nothing matches", h("p.muted", "Try other words, or a longer period."), reset);
  }
  const demo = h("pre", "ctxmode demo");
  get("demo-command").then(
    (command) => fill(demo, command),
    () => {},
  );
  return empty(
    "No requests yet",
    h("p.muted", "Give your client this base URL, and its requests appear here as they come."),
    h("pre", new URL("../v1", location.href).href),
    h("p.muted", "Or play a sample conversation, with no key:"),
    demo,
  );
}
