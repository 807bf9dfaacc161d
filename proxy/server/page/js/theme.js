// Light or dark. Until the user chooses, the page follows the system.

const STORED = "ctxmode-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function offerThemes(button) {
  const current = () => localStorage.getItem(STORED) ?? (system.matches ? "dark" : "light");
  const apply = () => {
    document.documentElement.dataset.theme = current();
    button.textContent = current() === "dark" ? "Light" : "Dark";
    dispatchEvent(new Event("theme-changed"));
  };
  button.addEventListener("click", () => {
    localStorage.setItem(STORED, current() === "dark" ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
