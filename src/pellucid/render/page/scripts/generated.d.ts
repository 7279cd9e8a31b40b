// The module that export/workbench writes for each model. Words in it are ready to show.

import type * as helpers from "../../../export/javascript_helpers.js";

/** A value for each column: a number or NaN, seconds for a time, or the position of a level. */
export type Row = number[];

export interface Column {
  name: string;
  title: string;
  kind: "numeric" | "date" | "duration" | "boolean" | "categorical" | "ordinal";
  isAsked: boolean;
  start: number;
  /** They end with one for gaps and, except for a flag, one for any other level. */
  levels: string[] | null;
  span: [number, number] | null;
  special: number[];
  zoned: boolean;
  /** In which a duration is typed, and its seconds. */
  unit: [string, number];
}

export interface Where {
  column?: string;
  at_least?: number | string;
  below?: number | string;
  among?: (number | string)[];
  not_among?: (number | string)[];
  missing?: boolean;
}

/** As `pellucid edit` takes it. */
export type Edit = { type: string } & Record<string, unknown>;

/** A bin of a shape, or a stretch of a curve. */
export interface Cell {
  text: string;
  where: Where;
  /** For each output. Of a curve, it is the mean over the cell's rows. */
  score: number[];
  trace?: number[][];
  weight: number;
  share: number | null;
  isExact: boolean;
  width: number;
}

export interface Shape {
  column: number;
  /** The first `regular` ones are intervals, or groups of levels. */
  cells: Cell[];
  regular: number;
  /** The cells that have an order, in it. */
  order: number[];
  cuts?: number[];
  special?: number[];
  cycle: [number, number] | null;
  cellOfCode?: number[];
}

/** A term, a rule, or a column of trees. */
export interface Part {
  name: string;
  features: number[];
  shape?: Shape;
  drop?: Edit;
  /** What the intercept gains if it is dropped. */
  shift?: number[];
  /** At most, of the training rows that it acts on. */
  share?: number;
  /** A rule's effect where it is not met, which is shown as part of the baseline. */
  unmet?: number[];
  /** What a rule predicts. */
  values?: number[];
}

export interface Constraint {
  column: number;
  direction: number;
  /** The column's shape, and the other terms that use it. */
  part: number | null;
  others: number[];
  /** From one value to the next: the least by which each other term goes the right way. */
  steps: { others: number[]; cells?: number[]; effects?: number[][] }[];
}

export interface Tree {
  left: number[];
  feature: number[];
  /** Node after node, for the outputs from `output` on. */
  values: number[];
  output: number;
  path?: { texts: string[]; means: number[][]; rows: number[] };
}

export interface Hazard {
  curves: { stratum: number; times: number[]; cumulative: number[] }[];
  event: string;
  in_days: boolean;
  /** The column whose levels each have a curve; or else each leaf may have one. */
  strata: number | null;
  isByLeaf: boolean;
}

export interface Threshold {
  value: number;
  limits: [number, number];
  /** The lowest and highest probability or points of some training rows, and their share. */
  bands: [number, number, number][];
  isExact: boolean;
}

/** What the search for the least change needs. A model of several quantiles has none. */
export interface Counterfactuals {
  moves: import("./least.js").Moves[];
  /** Those that have an effect, with the bin of each of a column's `values` if that is fixed. */
  terms: { place: number; sides: { at: number; bins: number[] | null }[] }[];
  note: string;
}

export interface Model {
  form: "terms" | "rules" | "votes" | "trees";
  columns: Column[];
  parts: Part[];
  baseline: number[];
  trees?: Tree[];
  offsets?: number[];
  output: {
    target: string;
    classes: string[];
    quantiles: number[];
    /** For each output, how an edit names it, and what its score is. */
    toward: (string | null)[];
    scales: string[];
    multiplies: boolean;
    /** Whether its quantiles or survival are right only if its scores keep their spread. */
    dependsOnSpread: boolean;
    /** For a scorecard, the class that points speak for. */
    good: number | null;
    hazard: Hazard | null;
  };
  threshold: Threshold | null;
  constraints: Constraint[];
  counterfactuals: Counterfactuals | null;
  limits: { effect: number; edits: number };
}

export interface Hooks {
  effect(part: number, output: number, effect: number): number;
  rule(part: number, isMet: boolean): boolean;
}

export interface Prediction {
  scores: number[];
  /** Each class's probability, each quantile, or the mean. */
  means: number[];
  /** The predicted class's position, or -1. */
  chosen: number;
  leaves: number[];
  offsets: number[];
}

export const model: Model;
export function predict(row: Row, revise: Hooks): Prediction;
export const texts: Pick<typeof helpers, "readNumber" | "readDate" | "timeText">;
