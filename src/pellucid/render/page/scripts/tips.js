// The one tooltip: a chart's figures, a title's meaning, or more digits of a number.

import { all, one } from "./dom.js";

const DIGITS = 6;

/**
 * What the tip is about, and whether the keyboard led there.
 * @type {{subject: HTMLElement, isFocused: boolean} | undefined}
 */
let shown;

export function showTips() {
  addEventListener("pointermove", explain);
  addEventListener("pointerdown", explain);
  // Whatever moves the page leaves the pointer over something else.
  for (const kind of ["scroll", "resize"]) {
    addEventListener(kind, () => (shown?.isFocused ? place(shown.subject) : hideTip()), true);
  }
  for (const kind of ["input", "blur", "beforeprint"]) addEventListener(kind, hideTip);
  addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
  document.documentElement.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") hideTip();
  });
}

/** @type {(text: string, subject: HTMLElement, pointer?: PointerEvent) => void} */
export function showTip(text, subject, pointer) {
  if (shown?.subject !== subject) hideTip();
  shown = { subject, isFocused: !pointer };
  subject.classList.add("pointed");
  Object.assign(one("#tip"), { textContent: text, hidden: false });
  if (!pointer) one("#spoken").textContent = text;
  place(subject, pointer);
}

export function hideTip() {
  shown?.subject.classList.remove("pointed");
  shown = undefined;
  one("#tip").hidden = true;
}

/**
 * Beside the pointer or else the subject, on the side where there is room.
 * @type {(subject: HTMLElement, pointer?: PointerEvent) => void}
 */
function place(subject, pointer) {
  const [tip, box] = [one("#tip"), subject.getBoundingClientRect()];
  const [x, y] = pointer ? [pointer.clientX, pointer.clientY] : [box.x + box.width / 2, box.top];
  /** @type {(at: number, size: number, room: number) => string} */
  const beside = (at, size, room) =>
    `${at + size + 34 < room ? at + 14 : Math.max(at - size - 14, 0)}px`;
  tip.hidden = box.bottom < 0 || box.top > innerHeight;
  tip.style.left = "0";
  tip.style.left = beside(x, tip.offsetWidth, innerWidth);
  tip.style.top = beside(y, tip.offsetHeight, innerHeight);
}

/** @param {PointerEvent} event */
function explain(event) {
  const target = /** @type {Element} */ (event.target);
  if (target.closest?.("[data-readings]")) return;
  const cell = /** @type {HTMLElement | null} */ (target.closest?.("th, td"));
  const text = cell && (cell.dataset.value ? digitsOf(cell) : meaningOf(cell));
  if (text) showTip(text, cell, event);
  else hideTip();
}

/** @param {HTMLElement} cell */
function digitsOf(cell) {
  const value = Number(cell.dataset.value);
  const rough = Math.abs(value) < 10 ** DIGITS ? Number(value.toPrecision(DIGITS)) : value;
  return rough === Number(cell.textContent.replaceAll(",", "")) ? "" : String(rough);
}

/** @param {HTMLElement} cell */
function meaningOf(cell) {
  if (!cell.matches("th, .metrics td")) return "";
  const titles = all("dt", cell.closest("section") ?? cell);
  return titles.find((own) => own.textContent === cell.textContent)?.nextElementSibling
    ?.textContent;
}
