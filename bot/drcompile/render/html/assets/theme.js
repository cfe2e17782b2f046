// The light / dark button. The choice lasts for the tab, so it follows links between pages.
"use strict";

{
  const style = document.documentElement.style;
  // A browser may refuse storage, as in a sandboxed frame. The choice then lasts for this page.
  const stored = (use) => { try { return use(sessionStorage); } catch { return null; } };
  style.colorScheme = stored((storage) => storage.getItem("drcompile-theme")) ?? "";
  document.addEventListener("click", ({ target }) => {
    if (target.id !== "theme") return;
    const dark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
    stored((storage) => storage.setItem("drcompile-theme", style.colorScheme));
  });
}
