// The figures under the pointer.

import { one } from "./dom.js";

/**
 * @typedef {{names: string[], starts: number[], columns: unknown[][]}} LineFigures
 * @typedef {{names: string[], across: string[], up: string[], cells: string}} MapFigures
 * @typedef {(x: number, y: number) => unknown[]} Lookup of shares of the plot, from its lower left
 */

/** @type {WeakMap<HTMLElement, {names: string[], lookup: Lookup}>} */
const parsed = new WeakMap();

export function showTips() {
  addEventListener("pointermove", showTip);
  addEventListener("pointerdown", showTip);
}

/** @param {PointerEvent} event */
function showTip(event) {
  const tip = one("#tip");
  /** @type {HTMLElement | null} */
  const target = /** @type {Element} */ (event.target).closest?.(
    "[data-tip], [data-value], [data-hover]",
  );
  const text = target && (target.dataset.tip ?? target.dataset.value ?? chartText(target, event));
  tip.hidden = !text || text === target.textContent.replaceAll(",", "");
  if (tip.hidden) return;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

/** @type {(plot: HTMLElement, event: PointerEvent) => string} */
function chartText(plot, event) {
  const { names, lookup } = parsed.get(plot) ?? parse(plot);
  const box = plot.getBoundingClientRect();
  /** @param {number} share */
  const inside = (share) => Math.min(Math.max(share, 0), 0.9999);
  const x = inside((event.clientX - box.left) / box.width);
  const y = inside((box.bottom - event.clientY) / box.height);
  return lookup(x, y)
    .map((value, at) => `${names[at]}: ${value}`)
    .join("\n");
}

/** @param {HTMLElement} plot */
function parse(plot) {
  /** @type {LineFigures | MapFigures} */
  const data = JSON.parse(plot.dataset.hover ?? "");
  const figures = { names: data.names, lookup: "starts" in data ? onLine(data) : onMap(data) };
  parsed.set(plot, figures);
  return figures;
}

/** @type {(data: LineFigures) => Lookup} */
function onLine({ starts, columns }) {
  return (x) => {
    const row = starts.findLastIndex((start) => start <= 100 * x);
    return columns.map((column) => column[Math.max(row, 0)]);
  };
}

/** @type {(data: MapFigures) => Lookup} */
function onMap({ across, up, cells }) {
  const bytes = new DataView(Uint8Array.from(atob(cells), (byte) => byte.charCodeAt(0)).buffer);
  return (x, y) => {
    const [column, row] = [Math.floor(x * across.length), Math.floor(y * up.length)];
    return [across[column], up[row], bytes.getFloat64(8 * (column * up.length + row), true)];
  };
}
