
// The search box of a page with a table. It looks only at the elements of class "term".

// A glob matches a whole term, as `-k` does. Returns null if the word is no glob.
function globPattern(word) {
  if (!/[*?[]/.test(word)) return null;
  const source = word.replace(/\*+|\?|\[(!?)(.[^\]]*)\]|[^\w]/gu, (part, negated, members) => {
    if (members) return `[${negated ? "^" : ""}${members.replace(/[\\\]^]/g, "\\$&")}]`;
    return part[0] === "*" ? ".*" : part === "?" ? "." : `\\${part}`;
  });
  // A range that runs backwards, such as [z-a], is an error.
  try { return new RegExp(`^${source}$`); } catch { return null; }
}

document.addEventListener("DOMContentLoaded", () => {
  const box = document.getElementById("filter");
  if (!box) return;
  const rows = [...document.querySelectorAll(".searched tbody tr")];
  const filter = () => {
    const tests = box.value.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
      const glob = globPattern(word);
      return (term) => term.includes(word) || glob?.test(term);
    });
    for (const row of rows) {
      const terms = [...row.querySelectorAll(".term")]
        .map((term) => term.textContent.trim().toLowerCase());
      row.hidden = !tests.every((test) => terms.some(test));
    }
    const found = rows.filter((row) => !row.hidden).length;
    document.getElementById("found").textContent =
      !tests.length ? "" : found ? `${found} of ${rows.length}` : "No match";
    pageState.set("filter", box.value);
  };
  box.addEventListener("input", filter);
  box.value ||= pageState.get("filter") ?? "";
  if (box.value) filter();
});
