// Lining up the numbers in a report's tables, as its exports do.

import { h } from "../toolkit.js";

// export/tables.py has the same two patterns.
const NUMBER = /^(?:[A-Z]{0,3}[^\p{L}\p{N}_]{0,4}|约)\d[\d\s.,'%‰/:–-]*\D{0,6}$/u;
const NO_VALUE = /^(?:[-–—]?|n\/?a)$/i;
const LONGEST_NUMBER = 30;
const LONG_CELL = 20;

/** Call it after citations and marks have become buttons. */
export function alignNumbers(content) {
  for (const table of content.querySelectorAll("table:not(.chart table)")) {
    const rows = [...table.rows].map((row) => [...row.cells]);
    for (const index of rows[0].keys()) {
      const [head, ...cells] = rows.map((row) => row[index]);
      // The first column names the rows, even if the names are years.
      if (index > 0 && areNumbers(cells)) alignColumn(head, cells);
      else for (const cell of cells) cell.classList.toggle("long", isLong(cell));
    }
  }
}

const isLong = (cell) => cell.textContent.length > LONG_CELL;

/** The citations and marks at the end of a cell. */
function notesOf(cell) {
  const nodes = [...cell.childNodes];
  const last = nodes.findLastIndex(
    (node) => node.localName !== "button" && node.textContent.trim(),
  );
  return nodes.slice(last + 1);
}

function areNumbers(cells) {
  const values = cells.map((cell) => {
    const notes = notesOf(cell);
    const nodes = [...cell.childNodes].filter((node) => !notes.includes(node));
    return nodes.reduce((text, node) => text + node.textContent, "").trim();
  });
  const given = values.filter((value) => !NO_VALUE.test(value));
  return (
    given.length > 0 && given.every((value) => value.length <= LONGEST_NUMBER && NUMBER.test(value))
  );
}

/** Citations and marks get a column of their own, or they would push the digits out of line. */
function alignColumn(head, cells) {
  for (const cell of [head, ...cells]) cell.className = "number";
  if (cells.every((cell) => notesOf(cell).length === 0)) return;
  head.after(h("td", { class: "notes" }));
  for (const cell of cells) cell.after(h("td", { class: "notes" }, notesOf(cell)));
}
