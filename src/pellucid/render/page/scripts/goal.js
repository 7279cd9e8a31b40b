// Puts a reader's goal and limits to the search, for the model as it is now edited.

import { model } from "./generated.js";
import { choicesOf, leastChange } from "./least.js";
import { scored } from "./scoring.js";

/**
 * @import { Prediction, Row } from "./generated.js"
 * @import { Revision } from "./scoring.js"
 * @typedef {{classes: number[]} | {least: number, most: number}} Goal any of these, or a quantity
 */

const FARTHEST = 1e300;
// Each step scores a row, which takes longer through many trees.
const mostSteps = 2_000_000 / Math.max(20, model.trees?.length ?? 0);

const moves = model.counterfactuals?.moves ?? [];
const parts = (model.counterfactuals?.terms ?? []).map(({ place, sides }) => ({
  place,
  sides: sides.map(({ at, bins }) => {
    const values = moves.find((one) => one.at === at)?.values ?? [];
    return { at, bins: bins && new Map(values.map((value, place) => [value, bins[place]])) };
  }),
}));

/**
 * @param {Row} row
 * @param {Revision} revision
 * @param {Goal} goal
 * @param {Map<number, number | null>} directions by column; null freezes it
 */
export function searchFor(row, revision, goal, directions) {
  const choices = moves.map((one) => {
    const direction = directions.get(one.at);
    return direction === null ? [] : choicesOf(one, row[one.at], direction ?? 0);
  });
  /** @param {Row} changed */
  const score = (changed) => scored(changed, revision);
  /** @param {Row} changed */
  const serves = (changed) => {
    const decision = decisionOf(score(changed));
    return overlaps(goal, decision, decision);
  };
  const mayServe = bound(row, revision, goal);
  return leastChange({ row, choices, parts, score, serves, mayServe, mostSteps });
}

/** @param {Prediction} found */
const decisionOf = ({ chosen, means }) => (chosen < 0 ? means[0] : chosen);

/** @type {(goal: Goal, low: number, high: number) => boolean} */
function overlaps(goal, low, high) {
  if ("classes" in goal) return goal.classes.some((one) => low <= one && one <= high);
  return low <= goal.most && high >= goal.least;
}

/**
 * Tells whether some scores between two limits meet the goal.
 * @type {(row: Row, revision: Revision, goal: Goal) => (low: number[], high: number[]) => boolean}
 */
function bound(row, revision, goal) {
  if (!parts.length) return () => true;
  if ("classes" in goal && model.baseline.length > 1) {
    return (low, high) => goal.classes.some((one) => high[one] >= Math.max(...low));
  }
  // Decisions follow one score in order. To learn that of any score, a term is set to give it.
  /** @param {number} effect */
  const withEffect = (effect) =>
    scored(row, { ...revision, dropped: new Map([[parts[0].place, [effect]]]) });
  const [rest] = withEffect(0).scores;
  return (low, high) => {
    const ends = [Math.max(low[0], -FARTHEST), Math.min(high[0], FARTHEST)];
    const decisions = ends.map((end) => decisionOf(withEffect(end - rest)));
    return overlaps(goal, Math.min(...decisions), Math.max(...decisions));
  };
}
