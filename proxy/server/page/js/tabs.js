// Tabs whose panels are built when they are first opened.

import { fill, h } from "./dom.js";

const STEPS = { ArrowRight: 1, ArrowLeft: -1 };

/** `builders` maps each title to a function that makes its panel. */
export function tabs(builders) {
  const titles = Object.keys(builders);
  const built = {};
  const panel = h("div", { role: "tabpanel" });
  const buttons = titles.map((title) =>
    h("button", { role: "tab", onclick: () => open(title) }, title),
  );

  function open(title) {
    buttons.forEach((button, n) => {
      button.ariaSelected = String(titles[n] === title);
      button.tabIndex = titles[n] === title ? 0 : -1;
    });
    panel.ariaLabel = title;
    fill(panel, (built[title] ??= builders[title]()));
  }

  function onkeydown(event) {
    const step = STEPS[event.key];
    if (!step) return;
    const next = buttons.at((buttons.indexOf(event.target) + step) % buttons.length);
    next.focus();
    next.click();
  }

  open(titles[0]);
  return {
    open,
    element: h(".stack", h(".row.tabs", { role: "tablist", onkeydown }, buttons), panel),
  };
}
