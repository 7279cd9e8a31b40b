// A shape as it was and as it is, on which a range is selected by pointer or by keyboard.

import { effectsIn, shapeOf } from "./actions.js";
import { element } from "./dom.js";
import { model } from "./generated.js";
import { UNEDITED } from "./scoring.js";
import { figure } from "./words.js";

/**
 * @import { Selection } from "./actions.js"
 * @import { Shape } from "./generated.js"
 * @import { Revision } from "./scoring.js"
 */

const KEYS = "Arrow keys move, Shift with an arrow key extends, and A selects all.";
const TICK_ROOM = 8; // in pixels, for each letter

export class ShapePlot {
  area = element("div", { className: "area", tabIndex: 0, role: "application" });
  up = element("div", { className: "up", ariaHidden: "true" });
  across = element("div", { className: "across", ariaHidden: "true" });
  element = element("div", { className: "shape" }, this.up, this.area, this.across);
  /** Of the cells, in per cent of the width. */
  edges = [0];
  /** Its width. To ask for that in the middle of a change would lay the page out twice. */
  pixels = 0;
  /** The ends of the selection: where it began, and where it has been drawn to. */
  anchor = 0;
  head = 0;

  /** @param {() => void} onSelect */
  constructor(onSelect) {
    /** @type {(cell: number, isExtending: boolean) => void} */
    const moveTo = (cell, isExtending) => {
      this.head = Math.min(Math.max(cell, 0), this.edges.length - 2);
      if (!isExtending) this.anchor = this.head;
      onSelect();
    };
    this.area.ariaLabel = `Select a range of the shape. ${KEYS}`;
    this.area.onpointerdown = (event) => {
      this.area.setPointerCapture(event.pointerId);
      moveTo(this.cellAt(event), event.shiftKey);
    };
    this.area.onpointermove = (event) => {
      if (this.area.hasPointerCapture(event.pointerId)) moveTo(this.cellAt(event), true);
    };
    this.area.onkeydown = (event) => {
      const steps = {
        ArrowLeft: -1,
        ArrowRight: 1,
        PageUp: -10,
        PageDown: 10,
        Home: -Infinity,
        End: Infinity,
        a: Infinity,
      };
      const step = new Map(Object.entries(steps)).get(event.key);
      if (!step || event.altKey) return;
      event.preventDefault();
      if (event.key === "a") this.anchor = 0;
      moveTo(this.head + step, event.shiftKey || event.key === "a");
    };
  }

  /** @param {PointerEvent} event */
  cellAt({ clientX }) {
    const { left, width } = this.area.getBoundingClientRect();
    return this.edges.findLastIndex((edge) => edge <= (100 * (clientX - left)) / width);
  }

  /** @type {(revision: Revision, selection: Selection, marked: number) => void} */
  draw(revision, { part, first, last, output }, marked) {
    const shape = shapeOf(part);
    const edges = edgesOf(shape);
    this.edges = edges;
    const [old, now] = [UNEDITED, revision].map((state) =>
      shape.cells.map((_, at) =>
        state.dropped.has(part) ? [0] : effectsIn(state, part, at, output),
      ),
    );
    const { ticks, height } = scaleFor([...old, ...now].flat());
    const picture = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    picture.setAttribute("viewBox", "0 0 100 100");
    picture.setAttribute("preserveAspectRatio", "none");
    picture.append(
      stroke("rows", rowsPath(shape, edges)),
      stroke("grid", ticks.map((tick) => `M0,${height(tick)}H100`).join("")),
      stroke("old", effectsPath(shape, edges, old, height)),
      stroke("now", effectsPath(shape, edges, now, height)),
    );
    const style = `left:${edges[first]}%;width:${edges[last + 1] - edges[first]}%`;
    const middle = (edges[marked] + edges[marked + 1]) / 2;
    const mark = element("b", { style: `left:${middle}%`, hidden: Number.isNaN(middle) }, "▲");
    this.area.replaceChildren(element("i", { style }), picture, mark);
    this.up.replaceChildren(
      ...ticks.map((tick) => element("span", { style: `top:${height(tick)}%` }, figure(tick))),
    );
    this.across.replaceChildren(...labels(shape, edges, this.pixels || 600));
  }
}

/** @param {Shape} shape */
function edgesOf({ cells }) {
  const edges = [0];
  for (const [at, { width }] of cells.entries()) edges.push(edges[at] + width);
  return edges.map((edge) => (100 * edge) / edges[cells.length]);
}

/** @param {number[]} effects */
function scaleFor(effects) {
  const [least, most] = [Math.min(0, ...effects), Math.max(0, ...effects)];
  const reach = most - least || 1;
  const [low, high] = [least - reach / 12, least + reach + reach / 12];
  const power = 10 ** Math.floor(Math.log10(reach / 3));
  const step = power * ([1, 2, 5].find((size) => size * power >= reach / 6) ?? 10);
  const ticks = [];
  for (let at = Math.ceil(low / step); at * step <= high; at++) ticks.push(at * step);
  return {
    ticks,
    height: (/** @type {number} */ effect) => (100 * (high - effect)) / (high - low),
  };
}

/** @type {(className: string, outline: string) => SVGPathElement} */
function stroke(className, outline) {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("class", className);
  path.setAttribute("d", outline);
  return path;
}

/** @type {(shape: Shape, edges: number[], effects: number[][], height: (effect: number) => number) => string} */
function effectsPath({ cuts, regular }, edges, effects, height) {
  const pieces = effects.map((own, at) => {
    const isJoined = cuts && at < regular;
    const inset = isJoined ? 0 : (edges[at + 1] - edges[at]) / 8;
    const [start, width] = [edges[at] + inset, edges[at + 1] - edges[at] - 2 * inset];
    const points = (own.length > 1 ? own : [own[0], own[0]]).map(
      (effect, step, all) => `${start + (width * step) / (all.length - 1)},${height(effect)}`,
    );
    return (isJoined && at ? "L" : "M") + points.join(" ");
  });
  return pieces.join("");
}

/** @type {(shape: Shape, edges: number[]) => string} */
function rowsPath({ cells }, edges) {
  const densities = cells.map(({ share, width }) => Number(share) / width);
  const most = Math.max(...densities) || 1;
  const bars = densities.map(
    (density, at) => `M${edges[at]},100v${(-25 * density) / most}H${edges[at + 1]}V100`,
  );
  return bars.join("");
}

/**
 * Those that have room, at the cuts and under the other cells.
 * @type {(shape: Shape, edges: number[], pixels: number) => HTMLElement[]}
 */
function labels({ cells, cuts, regular, column }, edges, pixels) {
  const { levels } = model.columns[column];
  const spans = [];
  let free = 104;
  for (const [at, { where }] of [...cells.entries()].reverse()) {
    const isCut = cuts && at < regular;
    const named = where.among?.join(", ") ?? (levels && where.not_among ? "other" : "missing");
    const cut = typeof where.at_least === "number" ? figure(where.at_least) : where.at_least;
    const text = isCut ? (cut ?? "") : named.length > 12 ? `${named.slice(0, 11)}…` : named;
    const place = isCut ? edges[at] : (edges[at] + edges[at + 1]) / 2;
    const half = (50 * TICK_ROOM * text.length) / pixels;
    if (!text || (spans.length && place + half > free)) continue;
    free = place - half - (isCut ? 3 : 0);
    spans.push(element("span", { style: `left:${place}%` }, text));
  }
  return spans;
}
