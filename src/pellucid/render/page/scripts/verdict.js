// A prediction in words.

import { model } from "./generated.js";
import { survival } from "./scoring.js";
import { figure, percent } from "./words.js";

/**
 * @import { Row } from "./generated.js"
 * @import { Scored } from "./scoring.js"
 */

const MOST_CLASSES = 8; // whose probabilities are shown

/**
 * Titles and their figures, with the main one first. `shown` chooses among many classes.
 * @type {(found: Scored, row: Row, horizon: number, shown?: Scored) => [string, string][]}
 */
export function verdict(found, row, horizon, shown) {
  const { scores, means, chosen } = found;
  const { target, classes, quantiles, good, hazard } = model.output;
  /** @type {[string, string][]} */
  const lines = good === null ? [] : [["Points", figure(scores[0])]];
  if (hazard?.curves.length) {
    const chance = survival(hazard, row, found, horizon);
    const until = Number.isNaN(horizon) ? "that time" : horizon + (hazard.in_days ? " days" : "");
    const title = `Chance of no ${hazard.event} by ${until}`;
    lines.push([title, Number.isNaN(chance) ? "not known" : percent(chance)]);
  }
  if (hazard) return [...lines, ["Hazard ratio", figure(means[0])]];
  if (quantiles.length) {
    return quantiles.map((level, at) => [`${level} quantile of ${target}`, figure(means[at])]);
  }
  if (!classes.length) return [[`Predicted ${target}`, figure(means[0])]];
  const order = shown?.means ?? means;
  const likeliest = [...classes.keys()].sort((a, b) => order[b] - order[a]).slice(0, MOST_CLASSES);
  /** @type {[string, string][]} */
  const chances = (classes.length > 2 ? likeliest.sort((a, b) => a - b) : [1]).map((at) => [
    `Probability of ${classes[at]}`,
    percent(means[at]),
  ]);
  return [...lines, ...chances, [`Predicted ${target}`, classes[chosen]]];
}

/**
 * Where a model of two classes draws the line.
 * @param {number} threshold
 */
export function thresholdText(threshold) {
  const { classes, good } = model.output;
  return good === null
    ? `“${classes[1]}” is predicted above a probability of ${threshold}.`
    : `“${classes[good]}” is predicted from ${threshold} points up.`;
}
