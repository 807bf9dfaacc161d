// Keyboard shortcuts. They work on whatever the current view has put in the document.

const find = (selector) => document.querySelector(selector);

const ACTIONS = {
  "/": () => find("main input[type=search]")?.focus(),
  "?": () => find("#keys").showModal(),
  j: () => moveInList(1),
  k: () => moveInList(-1),
  Escape: () => find("a.back")?.click(),
};

function moveInList(step) {
  const links = [...document.querySelectorAll(".rows a.opens")];
  links[Math.max(links.indexOf(document.activeElement) + step, 0)]?.focus();
}

export function listenToKeys() {
  find("#show-keys").addEventListener("click", ACTIONS["?"]);
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (find("#keys").open) return;
    if (event.target.matches("input, select")) {
      if (event.key !== "Escape") return;
      event.target.blur();
    } else if (Object.hasOwn(ACTIONS, event.key)) {
      ACTIONS[event.key]();
    } else {
      return;
    }
    event.preventDefault();
  });
}
