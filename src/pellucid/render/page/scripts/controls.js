// The pieces of which the live panels are made.

import { element } from "./dom.js";

/** @type {(title: string, ...children: (Node | string)[]) => HTMLElement} */
export function panel(title, ...children) {
  return element("div", { className: "panel" }, element("h3", {}, title), ...children);
}

/** @type {(title: string, control: HTMLElement) => HTMLLabelElement} */
export function labelled(title, control) {
  return element("label", {}, element("span", {}, title), control);
}

/** @type {(...children: Node[]) => HTMLElement} */
export function controls(...children) {
  return element("div", { className: "controls" }, ...children);
}

/** @type {(text: string, onclick: () => void) => HTMLButtonElement} */
export function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

/** @type {(select: HTMLSelectElement, options: Iterable<[number, string]>) => HTMLSelectElement} */
export function withOptions(select, options) {
  select.replaceChildren();
  for (const [value, text] of options) select.append(new Option(text, String(value)));
  return select;
}

/** @param {Iterable<[number, string]>} options */
export const choice = (options) => withOptions(element("select"), options);

/** Text, since a browser's field for numbers hides what it cannot read. */
export const textField = (value = "") =>
  element("input", { value, size: 8, autocomplete: "off", spellcheck: false });

/** @type {(titles: string[], lines: HTMLTableRowElement[]) => HTMLTableElement} */
export function table(titles, lines) {
  const heads = titles.map((title) => element(title ? "th" : "td", {}, title));
  const body = element("tbody");
  for (const line of lines) body.append(line);
  return element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
}

/** @type {(className: string, ...cells: (Node | string)[]) => HTMLTableRowElement} */
export function tableLine(className, ...cells) {
  return element("tr", { className }, ...cells.map((cell) => element("td", {}, cell)));
}
