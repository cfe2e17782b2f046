
// The search box of a page with a table.
document.addEventListener("input", ({ target }) => {
  if (target.id !== "filter") return;
  const words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...document.querySelectorAll(".searched tbody tr")];
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const found = rows.filter((row) => !row.hidden).length;
  document.getElementById("found").textContent =
    !words.length ? "" : found ? `${found} of ${rows.length}` : "No match";
});
