// Light or dark: the system's choice until the user makes one.

import { el, fill } from "./dom.js";
import { icon } from "./icons.js";

const CHOICE = "somwatch.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();

export function startTheme(button) {
  const other = () =>
    (localStorage.getItem(CHOICE) ?? (systemDark.matches && "dark")) === "dark" ? "light" : "dark";

  function apply() {
    document.documentElement.style.colorScheme = localStorage.getItem(CHOICE) ?? "";
    button.title = button.ariaLabel = `Switch to the ${other()} theme`;
    fill(button, icon(other()));
    colours.clear();
    dispatchEvent(new Event("themechange"));
  }

  button.addEventListener("click", () => {
    localStorage.setItem(CHOICE, other());
    apply();
  });
  systemDark.addEventListener("change", apply);
  apply();
}

/** A colour of theme.css as the theme now has it, for canvases, which cannot read CSS variables. */
export function colour(name) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(el("i"));
    probe.style.color = `var(--${name})`;
    colours.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return colours.get(name);
}
