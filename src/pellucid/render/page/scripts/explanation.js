// Why a case gets its prediction: a waterfall of parts, or its path through a tree or rules.

import { table, tableLine } from "./controls.js";
import { element } from "./dom.js";
import { model } from "./generated.js";
import { patchAt, pathTo } from "./scoring.js";
import { figure, percent, valueText } from "./words.js";

/**
 * @import { Part, Row, Tree } from "./generated.js"
 * @import { Revision, Scored } from "./scoring.js"
 */

export const hasWaterfall = model.form === "terms" || (!!model.trees && !model.trees[0]?.path);

/** @type {(found: Scored, row: Row, output: number, revision: Revision) => HTMLElement} */
export function explanation(found, row, output, revision) {
  if (hasWaterfall) return waterfall(found, row, output, revision);
  return model.trees ? treePath(model.trees[0], found.leaves[0]) : rulePath(found, revision);
}

/** @type {(found: Scored, row: Row, output: number, revision: Revision) => HTMLElement} */
function waterfall({ baseline, effects, scores }, row, output, revision) {
  /** @param {number} part */
  const size = (part) => Math.abs(effects[part][output]);
  const acting = [...effects.keys()].filter(size).sort((a, b) => size(b) - size(a));
  const totals = [baseline[output]];
  for (const [at, part] of acting.entries()) totals.push(totals[at] + effects[part][output]);
  const [bar, text] = [barsFor(totals), formatFor(acting.map(size), totals)];
  const lines = acting.map((part, at) => {
    const { keeps = true, adds = 0 } = patchAt(revision, part, row)?.[output] ?? {};
    const name = partText(model.parts[part], row, !keeps || adds !== 0);
    const effect = effects[part][output];
    const shown =
      text(effect, true) + (model.output.multiplies ? ` (×${figure(Math.exp(effect))})` : "");
    return tableLine("", name, bar(totals[at], totals[at + 1]), shown, text(totals[at + 1]));
  });
  const idle = effects.length - acting.length;
  if (idle && model.form === "terms") {
    const words = idle > 1 ? `${idle} other parts add nothing` : "1 other part adds nothing";
    lines.push(tableLine("passed", words, "", "", ""));
  }
  /** @type {(name: string, total: number) => HTMLTableRowElement} */
  const end = (name, total) => tableLine("total", name, bar(total, total), "", text(total));
  const all = [
    end("Baseline", totals[0]),
    ...lines,
    end(model.output.scales[output], scores[output]),
  ];
  const titles = ["part", "", model.output.good === null ? "effect" : "points", "total"];
  const made = Object.assign(table(titles, all), { className: "waterfall" });
  made.createCaption().textContent = `The parts add up to the ${model.output.scales[output]}.`;
  return made;
}

/**
 * The same decimals throughout, so that the figures line up.
 * @type {(sizes: number[], totals: number[]) => (value: number, isSigned?: boolean) => string}
 */
function formatFor(sizes, totals) {
  const largest = sizes.find(Number.isFinite) ?? Math.abs(totals[0]);
  if (model.output.good !== null || !(largest > 1e-4 && largest < 1e3)) return figure;
  const decimals = Math.max(2 - Math.floor(Math.log10(largest)), 0);
  return (value, isSigned) =>
    Math.abs(value) < 1e6
      ? (value < 0 ? "−" : isSigned ? "+" : "") + Math.abs(value).toFixed(decimals)
      : figure(value, isSigned);
}

/** @type {(totals: number[]) => (from: number, to: number) => HTMLElement} */
function barsFor(totals) {
  const finite = totals.filter(Number.isFinite);
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  /** @param {number} value */
  const place = (value) => Math.min(Math.max((100 * (value - low)) / (high - low || 1), 0), 100);
  return (from, to) => {
    const style = `left:${place(Math.min(from, to))}%;width:${Math.abs(place(to) - place(from))}%`;
    const className = to > from ? "up" : to < from ? "down" : "level";
    return element("div", { className: "track" }, element("i", { className, style }));
  };
}

/** @type {(part: Part, row: Row, isEdited: boolean) => HTMLElement} */
function partText({ name, features, unmet }, row, isEdited) {
  const values = features.map((at) => {
    const column = model.columns[at];
    return `${valueText(column, row[at]) || "(missing)"} ${column.unit[0]}`.trim();
  });
  const detail = (unmet ? "" : values.join(", ")) + (isEdited ? " (edited)" : "");
  return element("span", {}, `${name} `, element("small", {}, detail));
}

/**
 * What a node or rule predicts.
 * @param {number[]} means
 */
function meansText(means) {
  const { classes } = model.output;
  if (!classes.length) return means.map((mean) => figure(mean)).join(", ");
  if (means.length === 1) return percent(means[0]);
  const likeliest = means.indexOf(Math.max(...means));
  return `${classes[likeliest]}, ${percent(means[likeliest])}`;
}

function meansTitle() {
  const { classes, target, hazard } = model.output;
  if (classes.length === 2) return `probability of ${classes[1]}`;
  if (classes.length) return "likeliest class";
  const given = model.offsets?.map((at) => model.columns[at].title).join(" and ");
  return (hazard ? "hazard ratio" : target) + (given ? `, before ${given}` : "");
}

/** @type {(tree: Tree, leaf: number) => HTMLElement} */
function treePath(tree, leaf) {
  const { texts, means, rows } = /** @type {NonNullable<Tree["path"]>} */ (tree.path);
  const lines = pathTo(tree, leaf).map((node) => {
    const step = (node ? "↳ " : "") + texts[node];
    const count = rows[node] ? figure(rows[node]) : "";
    return tableLine(node === leaf ? "total" : "", step, count, meansText(means[node]));
  });
  return table(["path", "training rows", meansTitle()], lines);
}

/** @type {(found: Scored, revision: Revision) => HTMLElement} */
function rulePath({ met }, { dropped }) {
  const last = model.parts.length - 1;
  const first = met.includes(true) ? met.indexOf(true) : last;
  const isVote = model.form === "votes";
  const read = model.parts.slice(0, isVote && first < last ? last : first + 1);
  const lines = read.map(({ name, values = [] }, at) => {
    const counts = at === first || met[at];
    const passed = dropped.has(at) ? "dropped" : "not met";
    const state = counts ? (isVote && at < last ? "votes" : "decides") : passed;
    const rule = at < last ? `${at + 1}. ${name}` : name;
    return tableLine(counts ? "total" : "passed", rule, state, meansText(values));
  });
  return table(["rule", "this case", meansTitle()], lines);
}
