// A row's prediction and its parts, under the edits so far.

import { model, predict } from "./generated.js";

/**
 * @import { Hazard, Prediction, Row, Shape, Tree } from "./generated.js"
 * @typedef {{keeps: boolean, adds: number}} Patch what becomes of a cell's fitted effect
 * @typedef {object} Revision what all edits so far come to
 * @property {Map<number, Patch[][]>} patches by part, cell and output
 * @property {Map<number, number[]>} dropped parts, each with what the intercept gained
 * @property {number | null} threshold
 * @typedef {Prediction & {baseline: number[], effects: number[][], met: boolean[]}} Scored
 */

/** @type {Revision} */
export const UNEDITED = { patches: new Map(), dropped: new Map(), threshold: null };

/** @type {(effect: number, patch: Patch | undefined) => number} */
export function patched(effect, patch) {
  return patch ? (patch.keeps ? effect : 0) + patch.adds : effect;
}

/** @type {(shape: Shape, value: number) => number} */
export function cellOf({ cellOfCode, cuts = [], special = [], cycle, regular }, value) {
  if (cellOfCode) return cellOfCode[value];
  const seen = cycle && !special.includes(value) ? wrapped(value, ...cycle) : value;
  if (Number.isNaN(seen)) return regular + special.length;
  if (special.includes(seen)) return regular + special.indexOf(seen);
  return cuts.findLastIndex((cut) => cut <= seen) + 1;
}

/** @type {(value: number, start: number, end: number) => number} */
function wrapped(value, start, end) {
  if (start <= value && value < end) return value;
  const rest = (value - start) % (end - start);
  return start + (rest < 0 ? rest + (end - start) : rest);
}

/** @type {(revision: Revision, part: number, row: Row) => Patch[] | undefined} */
export function patchAt({ patches }, part, row) {
  const { shape } = model.parts[part];
  return shape && patches.get(part)?.[cellOf(shape, row[shape.column])];
}

/** @type {(row: Row, revision: Revision) => Scored} */
export function scored(row, revision) {
  const { dropped, threshold } = revision;
  const baseline = [...model.baseline];
  const effects = model.parts.map(() => baseline.map(() => 0));
  const met = model.parts.map(() => false);
  const found = predict(row, {
    effect(part, output, fitted) {
      const shift = dropped.get(part)?.[output];
      const effect = shift ?? patched(fitted, patchAt(revision, part, row)?.[output]);
      const common = shift ?? model.parts[part].unmet?.[output] ?? 0;
      baseline[output] += common;
      effects[part][output] = effect - common;
      return effect;
    },
    rule(part, isMet) {
      met[part] = isMet && !dropped.has(part);
      return met[part];
    },
  });
  for (const [at, leaf] of found.leaves.entries()) credit(effects, model.trees?.[at], leaf);
  for (const [at, part] of model.offsets?.entries() ?? []) effects[part].fill(found.offsets[at]);
  const compared = model.output.good === null ? found.means[1] : found.scores[0];
  const chosen = threshold === null ? found.chosen : decided(compared, threshold);
  return { ...found, chosen, baseline, effects, met };
}

/**
 * The class for a probability, or for a scorecard's points.
 * @type {(value: number, threshold: number) => number}
 */
export function decided(value, threshold) {
  const { good } = model.output;
  if (good === null) return Number(value > threshold);
  return value >= threshold ? good : 1 - good;
}

/**
 * The nodes from the root to a leaf. Children come after their parent, side by side.
 * @type {(tree: Tree, leaf: number) => number[]}
 */
export function pathTo({ left }, leaf) {
  const path = [leaf];
  for (let node = leaf - 1; node >= 0; node--) {
    if (left[node] && [0, 1].includes(path[0] - left[node])) path.unshift(node);
  }
  return path;
}

/**
 * Each step down a tree credits its change in value to the column that it tested.
 * @type {(effects: number[][], tree: Tree | undefined, leaf: number) => void}
 */
function credit(effects, tree, leaf) {
  if (!tree) return;
  const path = pathTo(tree, leaf);
  const width = tree.values.length / tree.left.length;
  for (const [depth, node] of path.slice(1).entries()) {
    const parent = path[depth];
    for (let at = 0; at < width; at++) {
      const step = tree.values[node * width + at] - tree.values[parent * width + at];
      effects[tree.feature[parent]][tree.output + at] += step;
    }
  }
}

/**
 * The chance of lasting beyond a time, or NaN where the model does not know it.
 * @type {(hazard: Hazard, row: Row, found: Prediction, time: number) => number}
 */
export function survival({ curves, strata, isByLeaf }, row, { means: [ratio], leaves }, time) {
  const own = isByLeaf ? leaves[0] : strata === null ? 0 : row[strata];
  const curve = curves.find(({ stratum }) => stratum === own);
  const next = curve?.times.findIndex((known) => known >= time) ?? -1;
  if (!curve || next < 0 || time < curve.times[0]) return NaN;
  const { times, cumulative } = curve;
  const short = next && (times[next] - time) / (times[next] - times[next - 1]);
  const total = cumulative[next] - (short && short * (cumulative[next] - cumulative[next - 1]));
  return total ? Math.exp(-ratio * total) : 1;
}
