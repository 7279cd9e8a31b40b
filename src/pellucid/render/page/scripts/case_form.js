// A field for each column of the case.

import { choice, labelled, textField } from "./controls.js";
import { element } from "./dom.js";
import { model } from "./generated.js";
import { typedValue, valueText } from "./words.js";

/**
 * @import { Column } from "./generated.js"
 * @import { Bench } from "./workbench.js"
 */

const MONTH = 30 * 86_400; // over a longer range, the time of day is only noise

/** @param {Bench} bench */
export function caseFields(bench) {
  const asked = [...model.columns.keys()].filter((at) => model.columns[at].isAsked);
  return element("div", { className: "fields" }, ...asked.map((at) => field(bench, at)));
}

/** @type {(bench: Bench, at: number) => HTMLElement} */
function field(bench, at) {
  const column = model.columns[at];
  const control = column.levels ? choice(column.levels.entries()) : textField();
  const hint = element("small", { id: `hint-${at}` });
  control.setAttribute("aria-describedby", hint.id);
  let shown = -Infinity;
  control.addEventListener("input", () => {
    try {
      shown = typedValue(column, control.value);
    } catch {
      shown = bench.row[at];
      bench.unread.add(at);
      return bench.changed();
    }
    bench.setValue(at, shown);
  });
  bench.onChange(() => {
    const [value, isUnread] = [bench.row[at], bench.unread.has(at)];
    // What the reader typed stays as typed, unless the value was set from elsewhere.
    if (
      !Object.is(value, shown) ||
      (control.ariaInvalid && !isUnread && document.activeElement !== control)
    ) {
      control.value = column.levels ? String(value) : valueText(column, value);
      shown = value;
    }
    const warning = isUnread ? `Type ${example(column)}.` : warningFor(column, value);
    control.ariaInvalid = isUnread ? "true" : null;
    hint.className = warning ? "warning" : "";
    hint.textContent = warning || hintFor(column, value);
  });
  const unit = column.zoned ? "UTC" : column.unit[0];
  return element("div", {}, labelled(column.title + (unit && ` (${unit})`), control), hint);
}

/** @param {Column} column */
const example = ({ kind }) => (kind === "date" ? "a date as 2024-03-31" : "a number as 1234.5");

/** @param {Column} column */
function spanText(column) {
  const { span, kind } = column;
  const isInDays = kind === "date" && span && span[1] - span[0] > MONTH;
  return (
    span?.map((end) => valueText(column, end).slice(0, isInDays ? 10 : undefined)).join(" to ") ??
    ""
  );
}

/** @type {(column: Column, value: number) => string} */
export function warningFor(column, value) {
  const { span, special } = column;
  const isOutside = span && (value < span[0] || value > span[1]) && !special.includes(value);
  return isOutside ? `Outside the training range, ${spanText(column)}` : "";
}

/** @type {(column: Column, value: number) => string} */
function hintFor(column, value) {
  if (Number.isNaN(value)) return "Missing";
  return column.special.includes(value) ? "A special value" : spanText(column);
}
