// What a reader's action does to the model, and the edits by which Python does the same.
// An action that Python would refuse, or that changes nothing, throws a RangeError.

import { model } from "./generated.js";
import { patched } from "./scoring.js";
import { rangeText } from "./words.js";

/**
 * @import { Constraint, Edit, Shape, Where } from "./generated.js"
 * @import { Patch, Revision } from "./scoring.js"
 * @typedef {{part: number, first: number, last: number, output: number}} Selection
 * @typedef {{words: string, edits: Edit[], revision: Revision}} Outcome
 * @typedef {{cells: number[], output: number, patch: Patch}} Change
 */

const ROUNDING = 1e-9; // of the largest effect, as in Python

/** @param {number} part */
export const shapeOf = (part) => /** @type {Shape} */ (model.parts[part].shape);

/** @param {Selection} selection */
export const cellsOf = ({ first, last }) =>
  Array.from({ length: last - first + 1 }, (_, at) => first + at);

/**
 * A cell's effect as it stands: for a curve, at several points.
 * @type {(revision: Revision, part: number, cell: number, output: number) => number[]}
 */
export function effectsIn(revision, part, cell, output) {
  const { trace, score } = shapeOf(part).cells[cell];
  const patch = revision.patches.get(part)?.[cell][output];
  return (trace ?? [score]).map((point) => patched(point[output], patch));
}

/** @type {(revision: Revision, selection: Selection, value: number) => Outcome} */
export function setEffect(revision, selection, value) {
  const change = constant(cellsOf(selection), selection.output, checked(value));
  return reshaped(revision, selection, [change], `Set the effect to ${value}`);
}

/** @type {(revision: Revision, selection: Selection, value: number) => Outcome} */
export function shiftEffect(revision, selection, value) {
  const patch = { keeps: true, adds: checked(value) };
  const change = { cells: cellsOf(selection), output: selection.output, patch };
  return reshaped(revision, selection, [change], `Shifted the effect by ${value}`);
}

/** @type {(revision: Revision, selection: Selection) => Outcome} */
export function merge(revision, selection) {
  const cells = cellsOf(selection);
  const changes = model.baseline.map((_, output) => {
    const blocks = cells.map((cell) => blockOf(revision, selection.part, cell, output));
    return constant(cells, output, whole(blocks.reduce(pooled).effect));
  });
  const outcome = reshaped(revision, { ...selection, output: -1 }, changes, "Merged the bins");
  const shape = shapeOf(selection.part);
  const regular = cells.filter((cell) => cell < shape.regular);
  // With one effect already, Python has nothing to estimate, and only joins the bins; unless it
  // would make up for lost spread.
  if (regular.length > 1 && !model.output.dependsOnSpread) {
    outcome.edits.push({ type: "MergeBins", where: places(shape, regular)[0] });
  }
  return outcome;
}

/**
 * With the least weighted squared change, by pooling neighbours that are out of order.
 * @type {(revision: Revision, selection: Selection, direction: number) => Outcome}
 */
export function makeMonotone(revision, selection, direction) {
  const { part, first, last, output } = selection;
  const cells = shapeOf(part).order.filter((cell) => first <= cell && cell <= last);
  const way = direction > 0 ? "rise" : "fall";
  const points = cells.flatMap((cell) => effectsIn(revision, part, cell, output));
  if (points.length < 2) throw new RangeError("Select several bins that have an order.");
  if (points.every((point, at) => !at || direction * (point - points[at - 1]) >= 0)) {
    throw new RangeError(`The effect already never ${direction > 0 ? "falls" : "rises"} here.`);
  }
  /** @type {Block[]} */
  const blocks = [];
  for (const cell of cells) {
    let block = blockOf(revision, part, cell, output);
    while (blocks.length && direction * (block.effect - blocks[blocks.length - 1].effect) < 0) {
      block = pooled(/** @type {Block} */ (blocks.pop()), block);
    }
    blocks.push(block);
  }
  const changes = blocks.map((block) => constant(block.cells, output, whole(block.effect)));
  return reshaped(revision, selection, changes, `Made the effect only ${way}`);
}

/** @typedef {{cells: number[], weight: number, effect: number}} Block */

/** @type {(revision: Revision, part: number, cell: number, output: number) => Block} */
function blockOf(revision, part, cell, output) {
  const { score, weight } = shapeOf(part).cells[cell];
  const effect = patched(score[output], revision.patches.get(part)?.[cell][output]);
  return { cells: [cell], weight: weight || 1e-12, effect }; // an empty cell follows the others
}

/** @type {(a: Block, b: Block) => Block} */
function pooled(a, b) {
  const weight = a.weight + b.weight;
  const effect = a.effect + (b.effect - a.effect) * (b.weight / weight);
  return { cells: [...a.cells, ...b.cells], weight, effect };
}

/** @type {(cells: number[], output: number, effect: number) => Change} */
const constant = (cells, output, adds) => ({ cells, output, patch: { keeps: false, adds } });

/** @param {number} effect */
const whole = (effect) => (model.output.good === null ? effect : Math.round(effect));

/** @param {number} value */
function checked(value) {
  if (!(Math.abs(value) <= model.limits.effect)) {
    throw new RangeError(`Type a number within ±${model.limits.effect.toExponential()}.`);
  }
  if (whole(value) !== value) throw new RangeError("A scorecard's effects are whole points.");
  return value;
}

/** @type {(revision: Revision, selection: Selection, changes: Change[], verb: string) => Outcome} */
function reshaped(revision, selection, changes, verb) {
  const [{ part }, shape] = [selection, shapeOf(selection.part)];
  if (revision.dropped.has(part)) throw new RangeError("This term has been dropped.");
  const kept = () => model.baseline.map(() => ({ keeps: true, adds: 0 }));
  const patches = structuredClone(revision.patches.get(part) ?? shape.cells.map(kept));
  const after = { ...revision, patches: new Map(revision.patches).set(part, patches) };
  const edits = changes.flatMap(({ cells, output, patch }) => {
    /** @param {Revision} state */
    const effects = (state) => cells.flatMap((cell) => effectsIn(state, part, cell, output));
    for (const cell of cells) {
      const old = patches[cell][output];
      patches[cell][output] = patch.keeps ? { ...old, adds: old.adds + patch.adds } : patch;
    }
    if (String(effects(after).map(checked)) === String(effects(revision))) return [];
    const what = patch.keeps
      ? { type: "ShiftEffect", by: patch.adds }
      : { type: "SetEffect", to: patch.adds };
    const toward = model.output.toward[output] ?? undefined;
    return places(shape, cells).map((where) => ({ ...what, where, toward }));
  });
  if (!edits.length) throw new RangeError("That changes nothing.");
  const toward = model.output.toward[selection.output];
  const range = rangeText(shape, selection.first, selection.last);
  return allowed({
    words: `${verb}${toward ? ` for ${toward}` : ""}: ${range}`,
    edits,
    revision: after,
  });
}

/**
 * The conditions that name these cells: one for their intervals or levels, and one for each other.
 * @type {(shape: Shape, cells: number[]) => Where[]}
 */
function places(shape, cells) {
  /** @param {boolean} isRegular */
  const wheres = (isRegular) =>
    cells.filter((at) => at < shape.regular === isRegular).map((at) => shape.cells[at].where);
  const [regular, column] = [wheres(true), model.columns[shape.column].name];
  const joined = regular.length ? [spanning(regular)] : [];
  return [...joined, ...wheres(false)].map((where) => ({ column, ...where }));
}

/** @type {(wheres: Where[]) => Where} */
function spanning(wheres) {
  if (wheres[0].among) return { among: wheres.flatMap((where) => where.among ?? []) };
  const [{ at_least }, { below }] = [wheres[0], wheres[wheres.length - 1]];
  const codes = wheres.flatMap((where) => where.not_among ?? []);
  const missing = at_least === undefined && below === undefined ? false : undefined;
  return { at_least, below, not_among: codes.length ? codes : undefined, missing };
}

/**
 * Whoever drops a column's shape means all of the column, so its pairs and rules go too.
 * @type {(revision: Revision, part: number) => Outcome}
 */
export function drop(revision, part) {
  const { drop: edit, features, name } = model.parts[part];
  if (!edit || revision.dropped.has(part)) throw new RangeError("This has been dropped.");
  const [isTerm, isColumn] = [edit.type === "DropTerm", typeof edit.term === "string"];
  const gone = [...model.parts.keys()].filter(
    (at) =>
      !revision.dropped.has(at) &&
      (isColumn ? model.parts[at].features.includes(features[0]) : at === part),
  );
  const none = model.baseline.map(() => 0);
  const shifts = gone.map((at) => (isTerm && model.parts[at].shift) || none);
  const total = none.map((_, output) => shifts.reduce((sum, shift) => sum + shift[output], 0));
  const dropped = new Map(revision.dropped);
  for (const [at, shift] of shifts.entries()) dropped.set(gone[at], shift);
  const others = gone.filter((at) => at !== part).map((at) => model.parts[at].name);
  return allowed({
    words: `Dropped ${name}${others.length ? `, and with it ${others.join("; ")}` : ""}`,
    edits: [isTerm ? { ...edit, intercept_shift: total } : edit],
    revision: { ...revision, dropped },
  });
}

/** @type {(revision: Revision, value: number) => Outcome} */
export function setThreshold(revision, value) {
  const [low, high] = model.threshold?.limits ?? [];
  const hasPoints = model.output.good !== null;
  if (!(Number(low) < value && value < Number(high) && whole(value) === value)) {
    const points = `whole points from ${Math.floor(Number(low)) + 1} to ${Math.ceil(Number(high)) - 1}`;
    throw new RangeError(`Type ${hasPoints ? points : "a probability between 0 and 1"}.`);
  }
  if (value === (revision.threshold ?? model.threshold?.value)) {
    throw new RangeError("That changes nothing.");
  }
  return {
    words: `Moved the ${hasPoints ? "cut-off" : "threshold"} to ${value}`,
    edits: [{ type: "SetThreshold", [hasPoints ? "points" : "probability"]: value }],
    revision: { ...revision, threshold: value },
  };
}

/** @param {Outcome} outcome */
function allowed(outcome) {
  const broken = model.constraints.find((one) => isBroken(one, outcome.revision));
  if (!broken) return outcome;
  const [wanted, wrong] = broken.direction > 0 ? ["rise", "fall"] : ["fall", "rise"];
  const { title } = model.columns[broken.column];
  throw new RangeError(
    `The effect of ${title} is declared only to ${wanted}, and this would make it ${wrong}.`,
  );
}

/** @type {(constraint: Constraint, revision: Revision) => boolean} */
function isBroken({ part, others, direction, steps }, { patches, dropped }) {
  const own = part === null || dropped.has(part) ? null : part;
  if (![part ?? -1, ...others].some((at) => dropped.has(at) || patches.has(at))) return false;
  /** @type {(cell: number, effects: number[]) => number[]} */
  const edited = (cell, effects) =>
    effects.map((effect, output) => patched(effect, patches.get(own ?? -1)?.[cell][output]));
  const scores =
    own === null ? [] : shapeOf(own).cells.flatMap(({ score }, at) => edited(at, score));
  const slack = ROUNDING * scores.reduce((most, score) => Math.max(most, Math.abs(score)), 0);
  return steps.some(({ others: least, cells = [], effects = [] }) => {
    const rest = least.reduce((sum, step, at) => (dropped.has(others[at]) ? sum : sum + step), 0);
    if (own === null) return rest < 0;
    const [from, to] = cells.map((cell, side) => edited(cell, effects[side]));
    return to.some((effect, output) => direction * (effect - from[output]) + rest + slack < 0);
  });
}
