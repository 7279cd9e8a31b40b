// Reading a chart by pointer, by keyboard, or as a table. A table is made when it is opened.

import { all, element, one } from "./dom.js";
import { lineAfter, readingsOf } from "./readings.js";
import { hideTip, showTip } from "./tips.js";

/** @typedef {import("./readings.js").Readings} Readings */

export function readCharts() {
  /** @type {HTMLDetailsElement[]} */
  const tables = all("details.values");
  for (const details of tables) connect(one(".plot", details.parentElement ?? details), details);
  const toggle = /** @type {HTMLInputElement | null} */ (document.querySelector("#all-values"));
  toggle?.addEventListener("change", () => {
    for (const details of tables) details.open = toggle.checked;
  });
}

/** @type {(plot: HTMLElement, details: HTMLDetailsElement) => void} */
function connect(plot, details) {
  /** @type {Readings | undefined} */
  let parsed;
  const readings = () => (parsed ??= readingsOf(JSON.parse(plot.dataset.readings ?? "")));
  const marker = element("b", { className: "marker" });
  let current = 0;

  /** @type {(line: number, pointer?: PointerEvent) => void} */
  function show(line, pointer) {
    const { names, lines, box } = readings();
    const [left, bottom, width, height] = box(line);
    current = line;
    marker.style.cssText = `left:${left}%;bottom:${bottom}%;width:${width}%;height:${height}%`;
    marker.classList.toggle("ring", !height);
    const said = lines[line].map((text, at) => text && `${names[at]}: ${text}`).filter(Boolean);
    if (!marker.isConnected) plot.append(marker);
    showTip(said.join("\n"), marker, pointer);
  }

  /** @param {PointerEvent} event */
  function point(event) {
    const { left, bottom, width, height } = plot.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (bottom - event.clientY) / height];
    const [x, y] = shares.map((share) => Math.min(Math.max(100 * share, 0), 99.99));
    show(readings().lineAt(x, y), event);
  }

  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("focus", () => plot.matches(":focus-visible") && show(current));
  plot.addEventListener("blur", hideTip);
  plot.addEventListener("keydown", (event) => {
    const next = lineAfter(readings(), current, event.key);
    if (next === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    show(next);
  });
  const fill = () => one(".scrolls", details).append(tableOf(readings()));
  details.addEventListener("toggle", fill, { once: true });
}

/** @param {Readings} readings */
function tableOf({ names, lines }) {
  const head = element("tr", {}, ...names.map((name) => element("th", {}, name)));
  const body = element("tbody");
  for (const line of lines) {
    body.append(element("tr", {}, ...line.map((text) => element("td", {}, text))));
  }
  return element("table", {}, element("thead", {}, head), body);
}
