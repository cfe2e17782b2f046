// Draws a row's plots when it is opened.
"use strict";

const ROWS = JSON.parse(document.getElementById("data").textContent);

document.querySelectorAll(".row").forEach((section, index) => {
  const [row, samples] = [ROWS[index], section.querySelector(".samples")];
  const fitters = [];
  const draw = () => {
    if (!section.open) return;
    if (samples) plotSamples(samples, row);
    section.querySelectorAll(".view").forEach((view, which) => {
      // A view that is hidden has no width to draw in.
      if (!row.views[which].flames || !view.clientWidth) return;
      (fitters[which] ??= drawFlameGraph(view, row.views[which]))();
    });
  };
  section.addEventListener("toggle", () => {
    pageState.set(section.id, section.open);
    draw();
  });
  window.addEventListener("resize", draw);
  document.querySelector(`#rows a[href="#${section.id}"]`)
    .addEventListener("click", () => { section.open = true; });
  section.open = pageState.get(section.id) ?? (section.open || location.hash === `#${section.id}`);
  draw();
});
