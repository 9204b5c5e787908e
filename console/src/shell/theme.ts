import { createStore } from "../store.ts";

const THEME = "berth.v1.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export const isDark = createStore(false);

export function applyTheme(): void {
  const chosen = localStorage.getItem(THEME);
  const dark = chosen ? chosen === "dark" : system.matches;
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
  isDark.set(dark);
}
system.addEventListener("change", applyTheme);
addEventListener("storage", applyTheme);

/** Switching back to the system's theme also follows the system again. */
export function switchTheme(): void {
  const dark = !isDark.get();
  if (dark === system.matches) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, dark ? "dark" : "light");
  applyTheme();
}
