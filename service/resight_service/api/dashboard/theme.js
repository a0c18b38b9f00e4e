// The light and the dark theme. Until the user chooses one, the page follows the system.

import { select } from "./dom.js";
import { useState } from "./preact.js";

const THEMES = [
  ["system", "Auto"],
  ["light", "Light"],
  ["dark", "Dark"],
];

const storedTheme = () => localStorage.getItem("resight-theme") ?? "system";

export function applyStoredTheme() {
  document.documentElement.dataset.theme = storedTheme();
}

export function ThemeChooser() {
  const [theme, setTheme] = useState(storedTheme);
  function choose(chosen) {
    localStorage.setItem("resight-theme", chosen);
    applyStoredTheme();
    setTheme(chosen);
  }
  return select(THEMES, theme, choose, { "aria-label": "Theme", title: "Theme", class: "theme" });
}
