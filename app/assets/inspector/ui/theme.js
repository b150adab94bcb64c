const storageKey = "stepwell-theme";
const themes = ["system", "light", "dark"];

export const getTheme = () => localStorage.getItem(storageKey) ?? themes[0];

export function applyTheme() {
  document.documentElement.dataset.theme = getTheme();
}

export function cycleTheme() {
  localStorage.setItem(storageKey, themes[(themes.indexOf(getTheme()) + 1) % themes.length]);
  applyTheme();
}
