
"use strict";
const table = document.getElementById("buckets");
if (table) {
  const [filters, search, kind, stage, shown] =
    ["filters", "search", "kind", "stage", "shown"].map((id) => document.getElementById(id));
  const buckets = [...table.tBodies[0].rows].map((row) => {
    const article = document.getElementById("bucket-" + row.dataset.bucket);
    const text = [row, ...article.querySelectorAll("h2, .searched")].map((part) => part.textContent).join(" ");
    return { row, article, text: text.toLowerCase() };
  });

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const allows = (select, value) => select.value === "" || select.value === value;
    for (const { row, article, text } of buckets) {
      const chosen = allows(kind, row.dataset.kind) && allows(stage, row.dataset.stage);
      row.hidden = article.hidden = !(chosen && words.every((word) => text.includes(word)));
    }
    shown.value = `${buckets.filter(({ row }) => !row.hidden).length} of ${buckets.length} shown`;
  };

  const sortBy = (header) => {
    const numeric = header.classList.contains("numeric");
    const current = header.getAttribute("aria-sort");
    // Numbers start with the largest.
    const descending = current ? current === "ascending" : numeric;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    buckets.sort((first, second) => {
      const [a, b] = [first, second].map(({ row }) => row.cells[header.cellIndex]);
      const order = numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
      return descending ? -order : order;
    });
    table.tBodies[0].append(...buckets.map(({ row }) => row));
    document.querySelector("main").append(...buckets.map(({ article }) => article));
  };

  filters.hidden = false;
  filters.addEventListener("input", filter);
  for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sortBy(header));
  filter();
}
