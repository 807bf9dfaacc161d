// Building elements. Strings only ever become text nodes, so nothing in a prompt is parsed.

/** `h("a.muted", { href }, "text")`. Props named `on…` are listeners, the rest attributes. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const props = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(props)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "tone") element.dataset.tone = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces an element's children. False and null stand for nothing. */
export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child !== false && child != null);
  element.replaceChildren(...shown);
  return element;
}

export const badge = (tone, text = tone) => h("span.badge", { tone }, text);

export const notice = (tone, ...content) =>
  h("p.notice", { tone, role: tone === "bad" && "alert" }, content);

export const empty = (title, ...content) => h(".empty", h("h2", title), content);

export const legendEntry = (tone, ...content) => h("span", h("i.swatch", { tone }), content);

/** `choices` are pairs of value and label. */
export function select(label, choices, chosen, props = {}) {
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("select", { "aria-label": label, ...props }, options);
}

/** The first column is a name, and the others are numbers. */
export function table(titles, rows) {
  const line = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, n) => h(n ? `${tag}.number` : tag, { "data-title": titles[n] }, cell)),
    );
  const body = rows.map((cells) => line("td", cells));
  return h(".card.scroll", h("table.figures", h("thead", line("th", titles)), h("tbody", body)));
}

/** Shows what `load` gives, or its error. If loads overlap, the latest one wins. */
export async function loadInto(target, load, waiting = "Loading…") {
  const turn = (target.turn = Symbol());
  const timer = setTimeout(() => target.turn === turn && fill(target, h("p.muted", waiting)), 200);
  const content = await load().catch((error) => notice("bad", error.message));
  clearTimeout(timer);
  if (target.turn === turn) fill(target, content);
}

/** A form that stays on the page. */
export function form(selector, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(new FormData(event.target), event.submitter);
  };
  return h(`form${selector}`, { onsubmit }, children);
}
