// The share of training rows that the edits move, as far as the model's counts tell.

import { effectsIn, shapeOf } from "./actions.js";
import { model } from "./generated.js";
import { decided, UNEDITED } from "./scoring.js";

/**
 * @import { Revision } from "./scoring.js"
 * @typedef {{low: number, high: number, isExact: boolean}} Share bounds, which may be estimates
 */

/** @type {(part: number, cells: number[]) => Share} */
export function shareIn(part, cells) {
  const chosen = cells.map((at) => shapeOf(part).cells[at]);
  if (chosen.some(({ share }) => share === null)) return { low: 0, high: 1, isExact: true };
  const total = chosen.reduce((sum, { share }) => sum + Number(share), 0);
  return { low: total, high: total, isExact: chosen.every(({ isExact }) => isExact) };
}

/** @type {(revision: Revision, part: number) => number[]} */
export function changedCells(revision, part) {
  /** @type {(state: Revision, cell: number) => string} */
  const effects = (state, cell) =>
    String(model.baseline.map((_, output) => effectsIn(state, part, cell, output)));
  const cells = [...shapeOf(part).cells.keys()];
  return cells.filter((cell) => effects(revision, cell) !== effects(UNEDITED, cell));
}

/**
 * Counts are kept term by term, so of several terms only a bound is known.
 * @type {(revision: Revision) => Share}
 */
export function scoresMoved(revision) {
  const shares = [...revision.patches.keys()]
    .filter((part) => !revision.dropped.has(part))
    .map((part) => shareIn(part, changedCells(revision, part)));
  for (const [part, shift] of revision.dropped) {
    const high = shift.some(Boolean) ? 1 : (model.parts[part].share ?? 1);
    shares.push({ low: 0, high, isExact: true });
  }
  const high = shares.reduce((sum, share) => sum + share.high, 0);
  // Two changes may cancel, so only the rows that one alone reaches are sure to move.
  const low = Math.max(0, ...shares.map((share) => share.low - (high - share.high)));
  return { low, high: Math.min(high, 1), isExact: shares.every(({ isExact }) => isExact) };
}

/**
 * By the threshold alone.
 * @type {(threshold: number) => Share}
 */
export function decisionsMoved(threshold) {
  const { bands = [], value = 0, isExact = true } = model.threshold ?? {};
  const share = { low: 0, high: bands.length ? 0 : 1, isExact: isExact || !bands.length };
  const [least, most] = [Math.min(value, threshold), Math.max(value, threshold)];
  for (const [low, high, rows] of bands) {
    /** @param {number} end */
    const flips = (end) => decided(end, value) !== decided(end, threshold);
    if (flips(low) && flips(high)) share.low += rows;
    if (flips(low) || flips(high) || (low <= least && least < most && most <= high)) {
      share.high += rows;
    }
  }
  return share;
}
