// Values as a reader types and sees them.

import { model, texts } from "./generated.js";

/** @import { Column, Shape } from "./generated.js" */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FOUR_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/**
 * Four significant digits, or all those before the point.
 * @type {(value: number, isSigned?: boolean) => string}
 */
export function figure(value, isSigned = false) {
  const size = Math.abs(value);
  const isPlain = size === 0 || (size >= 1e-4 && size < 1e12) || size === Infinity;
  const text = isPlain ? (size >= 1000 ? WHOLE : FOUR_DIGITS).format(size) : size.toExponential(2);
  return (value < 0 ? "−" : isSigned && value > 0 ? "+" : "") + text;
}

/**
 * Never rounded to certainty.
 * @param {number} share
 */
export function percent(share) {
  const edge = Math.min(share, 1 - share);
  if (edge > 0 && edge < 0.0005) return share < 0.5 ? "<0.1%" : ">99.9%";
  return `${(100 * share).toFixed(edge > 0 ? 1 : 0)}%`;
}

/** @param {import("./moved.js").Share} share */
export function shareText({ low, high, isExact }) {
  const [least, most] = [low, high].map((share) => percent(Number(share.toFixed(12))));
  const about = isExact ? "" : "about ";
  if (!low && high > 1 - 1e-9) return "up to all";
  if (least === most) return about + most;
  return low ? `between ${about}${least} and ${most}` : `at most ${about}${most}`;
}

/** @type {(column: Column, value: number) => string} */
export function valueText({ levels, kind, unit }, value) {
  if (levels) return levels[value];
  if (Number.isNaN(value)) return "";
  return kind === "date" ? texts.timeText(value) : String(value / unit[1]);
}

/**
 * The encoded value, or a RangeError.
 * @type {(column: Column, text: string) => number}
 */
export function typedValue({ levels, kind, unit, zoned }, text) {
  const value = text.trim().replace("−", "-") || null;
  if (levels) return Number(value);
  if (kind === "date") {
    const isBare = zoned && value && !/\d:\d\d.*[Z+-]/.test(value);
    const time = isBare ? `${value}${value.length > 10 ? "" : " 00:00"}Z` : value;
    return texts.readDate({ time }, "time", zoned);
  }
  const number = texts.readNumber({ value }, "value");
  return kind === "duration" ? Math.round(number * unit[1] * 1e6) / 1e6 : number;
}

/**
 * NaN for what is no number.
 * @param {string} text
 */
export function typedNumber(text) {
  // Number alone would read nothing as 0, and a slip such as 0x5 as 5.
  const isDecimal = /^[\d.e+−-]+$/i.test(text.trim());
  return isDecimal ? Number(text.replaceAll("−", "-")) : NaN;
}

/** @type {(shape: Shape, first: number, last: number) => string} */
export function rangeText({ cells, regular, column, cellOfCode }, first, last) {
  const chosen = cells.slice(first, last + 1).map(({ text }) => text);
  const end = Math.min(last, regular - 1);
  if (cellOfCode || end <= first) {
    return chosen.length > 4 ? `${chosen[0]}, and ${chosen.length - 1} more` : chosen.join(", or ");
  }
  const [{ at_least }, { below }] = [cells[first].where, cells[end].where];
  const { title } = model.columns[column];
  const from = at_least === undefined ? "" : `${at_least} <= `;
  const range = below === undefined ? `${title} >= ${at_least}` : `${from}${title} < ${below}`;
  const isAll = at_least === undefined && below === undefined;
  return [isAll ? `any ${title}` : range, ...chosen.slice(end - first + 1)].join(", or ");
}
