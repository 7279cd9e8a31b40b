// Searching and sorting the terms, and sorting a table by any column.

import { all, one } from "./dom.js";

/** @type {(a: string, b: string) => number} */
const byText = (a, b) => a.localeCompare(b, undefined, { numeric: true });

/** @param {HTMLElement} item */
const nameOf = (item) => (item.querySelector("h3") ?? item).textContent;

export function searchAndSort() {
  for (const section of all("section:has(> .tools)")) connectTools(section);
  for (const title of /** @type {HTMLTableCellElement[]} */ (all("th[tabindex]"))) {
    title.addEventListener("click", () => sortBy(title));
    title.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(title));
  }
}

/** @param {HTMLElement} section */
function connectTools(section) {
  const cards = all("[data-importance]", section);
  const items = [...cards, ...all(".searched tbody tr", section)];
  const search = /** @type {HTMLInputElement} */ (one(".tools input", section));
  search.addEventListener("input", () => {
    const wanted = search.value.trim().toLowerCase();
    for (const item of items) item.hidden = !nameOf(item).toLowerCase().includes(wanted);
    const shown = items.filter((item) => !item.hidden).length;
    one(".tools output", section).textContent = wanted ? `${shown} of ${items.length}` : "";
  });
  const order = section.querySelector("select");
  order?.addEventListener("change", () => {
    const byName = cards.toSorted((a, b) => byText(nameOf(a), nameOf(b)));
    one(".cards", section).append(...(order.value === "name" ? byName : cards));
  });
}

/** @param {HTMLTableCellElement} title */
function sortBy(title) {
  const table = /** @type {HTMLTableElement} */ (title.closest("table"));
  const sign = title.ariaSort === "ascending" ? -1 : 1;
  for (const other of all("th", table)) other.ariaSort = null;
  title.ariaSort = sign > 0 ? "ascending" : "descending";
  /** @param {HTMLElement} cell */
  const number = (cell) => Number(cell.dataset.value ?? -Infinity);
  /** @type {(a: HTMLElement, b: HTMLElement) => number} */
  const order = title.classList.contains("number")
    ? (a, b) => number(a) - number(b) || 0
    : (a, b) => byText(a.textContent, b.textContent);
  const [body, at] = [table.tBodies[0], title.cellIndex];
  body.append(...[...body.rows].sort((a, b) => sign * order(a.cells[at], b.cells[at])));
}
