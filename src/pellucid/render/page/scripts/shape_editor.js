// The panel on which a range of a shape is selected and changed.

import {
  cellsOf,
  effectsIn,
  makeMonotone,
  merge,
  setEffect,
  shapeOf,
  shiftEffect,
} from "./actions.js";
import { button, choice, controls, labelled, panel, textField, withOptions } from "./controls.js";
import { element } from "./dom.js";
import { model } from "./generated.js";
import { shareIn } from "./moved.js";
import { cellOf, UNEDITED } from "./scoring.js";
import { ShapePlot } from "./shape_plot.js";
import { figure, rangeText, shareText, typedNumber } from "./words.js";

/**
 * @import { Selection } from "./actions.js"
 * @import { Attempt } from "./editor.js"
 * @import { Revision } from "./scoring.js"
 * @import { Bench } from "./workbench.js"
 */

/** @type {(bench: Bench, parts: [number, string][], attempt: Attempt) => HTMLElement} */
export function shapeEditor(bench, parts, attempt) {
  const [terms, outputs] = [choice(parts), choice(model.output.scales.entries())];
  const [from, to] = [choice([]), choice([])];
  const [key, readout] = [element("p", { className: "note" }), element("p", { role: "status" })];
  const plot = new ShapePlot(show);

  /** @returns {Selection} */
  function selection() {
    const [first, last] = [plot.anchor, plot.head].sort((a, b) => a - b);
    return { part: Number(terms.value), first, last, output: outputs.selectedIndex };
  }

  function show() {
    const [chosen, { revision }] = [selection(), bench.history];
    const shape = shapeOf(chosen.part);
    [from.selectedIndex, to.selectedIndex] = [chosen.first, chosen.last];
    plot.draw(revision, chosen, cellOf(shape, bench.row[shape.column]));
    key.textContent = keyText(chosen);
    const words = selectionText(revision, chosen);
    if (readout.textContent !== words) readout.textContent = words;
  }

  function open() {
    const { cells, regular } = shapeOf(Number(terms.value));
    for (const end of [from, to]) withOptions(end, cells.map(({ text }) => text).entries());
    [plot.anchor, plot.head] = [0, regular - 1];
    show();
  }

  /** @type {(first: number, last: number) => void} */
  function select(first, last) {
    [plot.anchor, plot.head] = [first, last];
    show();
  }

  terms.onchange = open;
  outputs.onchange = show;
  from.onchange = () => select(from.selectedIndex, Math.max(from.selectedIndex, to.selectedIndex));
  to.onchange = () => select(Math.min(from.selectedIndex, to.selectedIndex), to.selectedIndex);
  new ResizeObserver(() => {
    plot.pixels = plot.area.clientWidth;
    show();
  }).observe(plot.element);
  open();
  bench.onChange(show);
  const several = model.baseline.length > 1 ? [labelled("Score", outputs)] : [];
  return panel(
    "Change a shape",
    controls(labelled("Term", terms), ...several),
    plot.element,
    key,
    controls(labelled("From", from), labelled("To", to)),
    readout,
    ...actionControls(selection, attempt),
  );
}

/** @type {(selection: () => Selection, attempt: Attempt) => HTMLElement[]} */
function actionControls(selection, attempt) {
  const value = textField();
  const message = element("p", { role: "status" });
  /** @type {(text: string, action: typeof setEffect, given: () => number) => HTMLElement} */
  const offer = (text, action, given) =>
    button(text, () => attempt(message, (revision) => action(revision, selection(), given())));
  const typed = () => typedNumber(value.value);
  return [
    controls(
      labelled(model.output.good === null ? "Effect" : "Points", value),
      offer("Set to it", setEffect, typed),
      offer("Shift by it", shiftEffect, typed),
    ),
    controls(
      offer("Merge", merge, () => 0),
      offer("Make rising", makeMonotone, () => 1),
      offer("Make falling", makeMonotone, () => -1),
    ),
    message,
  ];
}

/** @param {Selection} selection */
function keyText({ part, output }) {
  const { cells, cuts } = shapeOf(part);
  const scale = cuts && !cells[0].trace ? " Bins are drawn equally wide." : "";
  return (
    `Effect on the ${model.output.scales[output]}. Solid: now. Dashed: before the edits. Grey: ` +
    `training rows. ▲: the case.${scale} Drag to select, or use Shift and the arrow keys.`
  );
}

/** @type {(revision: Revision, selection: Selection) => string} */
function selectionText(revision, selection) {
  const { part, first, last, output } = selection;
  if (revision.dropped.has(part)) return "This term has been dropped.";
  const cells = cellsOf(selection);
  const [old, now] = [UNEDITED, revision].map((state) => {
    const effects = cells.flatMap((cell) => effectsIn(state, part, cell, output));
    const ends = [...new Set([Math.min(...effects), Math.max(...effects)])];
    const factors = ends.map((end) => `×${figure(Math.exp(end))}`).join(" to ");
    const text = ends.map((end) => figure(end, true)).join(" to ");
    return model.output.multiplies ? `${text} (${factors})` : text;
  });
  const rows = `${shareText(shareIn(part, cells))} of the training rows`;
  const effect = `Effect: ${now}${old === now ? "" : `; was ${old}`}.`;
  return `Selected: ${rangeText(shapeOf(part), first, last)}, with ${rows}. ${effect}`;
}
