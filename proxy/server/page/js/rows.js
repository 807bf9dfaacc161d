// A table whose rows each open something, and which can be redrawn under the reader's eyes.

import { h } from "./dom.js";

/**
 * Each column has a `title`, a `cell(item)` and perhaps a `kind`, which is its class. One cell of a
 * row holds its `opener`.
 */
export function rowTable(name, columns) {
  const body = h("tbody");
  const tag = (element, { kind }) => (kind ? `${element}.${kind}` : element);
  const titles = columns.map((column) => h(tag("th", column), column.title));
  const element = h(`table.rows.${name}`, { hidden: true }, h("thead", h("tr", titles)), body);
  /** Each row and what it was drawn from, by id. */
  let drawn = new Map();

  function row(item) {
    const onclick = ({ target, currentTarget }) => {
      if (target.closest("a, button") || !getSelection().isCollapsed) return;
      currentTarget.querySelector("a.opens").click();
    };
    const cells = columns.map((column) =>
      h(tag("td", column), { "data-title": column.title }, column.cell(item)),
    );
    return h("tr", { onclick, "data-id": item.id }, cells);
  }

  /** Rows that have not changed stay in place, and so keep the focus and any selection. */
  function show(items) {
    const focused = document.activeElement?.closest("[data-id]");
    const before = drawn;
    drawn = new Map();
    for (const item of items) {
      // A row's links carry the filters in the address.
      const [source, old] = [JSON.stringify([item, location.hash]), before.get(item.id)];
      drawn.set(item.id, old?.source === source ? old : { source, element: row(item) });
    }
    const stale = [...before].filter(([id, old]) => drawn.get(id) !== old);
    for (const [, old] of stale) old.element.remove();
    let following = body.firstChild;
    for (const { element } of drawn.values()) {
      if (element === following) following = following.nextSibling;
      else body.insertBefore(element, following);
    }
    if (focused && document.activeElement === document.body) {
      drawn
        .get(focused.dataset.id)
        ?.element.querySelector("a.opens")
        .focus({ preventScroll: true });
    }
    const hasChanged = stale.length > 0 || drawn.size !== before.size;
    element.hidden = !drawn.size;
    return hasChanged;
  }

  return { element, show };
}

/** The link that a row's click and Enter follow. */
export function opener(href, question) {
  const text = question === null ? "(text not kept)" : question || "(no text)";
  return h("a.opens", { href }, h("bdi", text));
}
