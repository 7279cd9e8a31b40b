// Searching and sorting the terms, and sorting a table by any column.

import { all, one } from "./dom.js";
import { recalled, remember } from "./memory.js";

/** @type {(a: string, b: string) => number} */
const byText = (a, b) => a.localeCompare(b, undefined, { numeric: true });

/** @param {HTMLElement} item */
const nameOf = (item) => (item.querySelector("h3") ?? item).textContent;

export function searchAndSort() {
  for (const section of all("section:has(> .tools)")) connectTools(section);
  /** @type {HTMLTableElement[]} */ (all("table.sorts")).forEach(connectTable);
}

/** @param {HTMLElement} section */
function connectTools(section) {
  const cards = all("[data-importance]", section);
  const items = [...cards, ...all(".searched tbody tr", section)];
  connectControl(one(".tools input", section), `${section.id} search`, (text) => {
    const wanted = text.trim().toLowerCase();
    const found = new Set(items.filter((item) => nameOf(item).toLowerCase().includes(wanted)));
    // A class, which hides on a screen alone, so that a print is whole.
    for (const item of items) item.classList.toggle("unmatched", !found.has(item));
    one(".tools output", section).textContent = wanted ? `${found.size} of ${items.length}` : "";
  });
  if (!cards.length) return;
  connectControl(one(".tools select", section), `${section.id} order`, (order) => {
    const byName = cards.toSorted((a, b) => byText(nameOf(a), nameOf(b)));
    cards[0].parentElement?.append(...(order === "name" ? byName : cards));
  });
}

/** @type {(control: HTMLInputElement, name: string, apply: (value: string) => void) => void} */
function connectControl(control, name, apply) {
  control.addEventListener("input", () => {
    apply(control.value);
    remember(name, control.value);
  });
  if (recalled(name) === undefined) return;
  control.value = recalled(name);
  apply(control.value);
}

/**
 * A title sorts up, then down, and then puts the lines back as they were.
 * @type {(table: HTMLTableElement, number: number) => void}
 */
function connectTable(table, number) {
  const [name, titles] = [`table ${number}`, [...table.rows[0].cells]];
  const lines = [...table.tBodies[0].rows];

  /** @type {(at: number, sign: number) => void} */
  function sort(at, sign) {
    for (const title of titles) title.ariaSort = null;
    if (sign) titles[at].ariaSort = sign > 0 ? "ascending" : "descending";
    const order = titles[at].classList.contains("number") ? byNumber : byWords;
    table.tBodies[0].append(...lines.toSorted((a, b) => sign * order(a.cells[at], b.cells[at])));
    remember(name, [at, sign]);
  }

  titles.forEach((title, at) => {
    const next = () => (title.ariaSort ? -Number(title.ariaSort === "ascending") : 1);
    if (title.querySelector("button")) title.addEventListener("click", () => sort(at, next()));
  });
  const [at, sign] = recalled(name) ?? [];
  if (titles[at]) sort(at, sign);
}

/** @type {(a: HTMLElement, b: HTMLElement) => number} */
function byNumber(a, b) {
  return Number(a.dataset.value ?? -Infinity) - Number(b.dataset.value ?? -Infinity) || 0;
}

/** @type {(a: HTMLElement, b: HTMLElement) => number} */
function byWords(a, b) {
  return byText(a.textContent, b.textContent);
}
