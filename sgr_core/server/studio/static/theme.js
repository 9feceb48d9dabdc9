// Light or dark: the system's choice, unless the button made another. It runs before the first paint.

document.documentElement.dataset.theme = localStorage.getItem("sgr-theme") ?? "";

addEventListener("click", (event) => {
  if (!event.target.closest("#theme")) return;
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = other === system ? "" : other;
  localStorage.setItem("sgr-theme", root.dataset.theme);
});
