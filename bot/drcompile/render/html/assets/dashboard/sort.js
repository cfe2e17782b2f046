
// Sorts a table by a column. A heading's data-key names the data attribute of the rows to sort by.
document.addEventListener("DOMContentLoaded", () => {
  const headings = [...document.querySelectorAll("th[data-key]")];
  if (!headings.length) return;
  const body = headings[0].closest("table").tBodies[0];
  const rows = [...body.rows];
  const names = new Intl.Collator("en", { numeric: true });

  function sort([key, order]) {
    const compare = key === "name" ? names.compare : (a, b) => a - b;
    const sign = order === "ascending" ? 1 : -1;
    const known = rows.filter((row) => key in row.dataset)
      .sort((a, b) => sign * compare(a.dataset[key], b.dataset[key]));
    body.append(...known, ...rows.filter((row) => !(key in row.dataset)));
    for (const heading of headings) heading.ariaSort = heading.dataset.key === key ? order : null;
    pageState.set("sort", [key, order]);
  }

  for (const heading of headings) {
    heading.addEventListener("click", () => {
      const reversed = { ascending: "descending", descending: "ascending" }[heading.ariaSort];
      sort([heading.dataset.key, reversed ?? heading.dataset.first]);
    });
  }
  if (pageState.get("sort")) sort(pageState.get("sort"));
});
