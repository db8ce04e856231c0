"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

// Empty cells go last in either direction.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const number = (text) => parseFloat(text.replace("inf", "Infinity"));
  const compare = heading.classList.contains("number")
    ? (a, b) => number(a) - number(b) || 0
    : collator.compare;
  const rows = Array.from(body.rows, (row) => [row.cells[heading.cellIndex].textContent, row]);
  rows.sort(([a], [b]) => (a && b ? sign * compare(a, b) : !a - !b));
  body.replaceChildren(...rows.map(([, row]) => row));
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => sortBy(heading));
}

document.getElementById("find")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  const matches = (cell) => cell.matches("th, .text") && cell.textContent.toLowerCase().includes(wanted);
  for (const row of document.getElementById("scores-table").tBodies[0].rows) {
    row.hidden = !Array.from(row.cells).some(matches);
  }
});

// Excel reads UTF-8 only after a byte-order mark.
document.getElementById("download")?.addEventListener("click", () => {
  const text = JSON.parse(document.getElementById("scores-csv").textContent);
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "scores.csv" }).click();
});
