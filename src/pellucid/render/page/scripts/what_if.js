// The panel on which a reader types in a case, and sees its prediction.

import { caseFields, warningFor } from "./case_form.js";
import { button, choice, controls, labelled, panel, textField } from "./controls.js";
import { element, one } from "./dom.js";
import { explanation, hasWaterfall } from "./explanation.js";
import { model } from "./generated.js";
import { scored, UNEDITED } from "./scoring.js";
import { thresholdText, verdict } from "./verdict.js";
import { typedNumber } from "./words.js";

/** @import { Bench } from "./workbench.js" */

const horizon = textField(startingHorizon());

/** @param {Bench} bench */
export function whatIf(bench) {
  const headline = element("div", { className: "headline", role: "status" });
  const why = element("div", { className: "why" });
  const outputs = choice(model.output.scales.entries());
  const hasOutputs = hasWaterfall && model.baseline.length > 1;
  const { hazard } = model.output;
  const time = labelled(`Horizon${hazard?.in_days ? " (days)" : ""}`, horizon);
  const reset = button("Back to the typical case", () => {
    bench.row = model.columns.map(({ start }) => start);
    bench.unread.clear();
    bench.changed();
  });
  const form = panel(
    "The case",
    caseFields(bench),
    controls(...(hazard?.curves.length ? [time] : []), reset),
  );
  const result = element("div", { className: "result" });
  result.append(panel("Why", ...(hasOutputs ? [controls(labelled("Explain", outputs))] : []), why));
  const asked = element("div", { className: "asked" }, form, headline);
  one("#what-if").append(element("div", { className: "bench" }, asked, result));

  if (hasOutputs) outputs.selectedIndex = startingOutput(bench);
  for (const control of [horizon, outputs])
    control.addEventListener("input", () => bench.changed());
  bench.onChange(() => {
    const found = showVerdict(bench, headline);
    const { revision } = bench.history;
    why.replaceChildren(
      found ? explanation(found, bench.row, outputs.selectedIndex, revision) : "",
    );
  });
}

function startingHorizon() {
  const times = model.output.hazard?.curves[0]?.times;
  if (!times) return "";
  const [first, last] = [times[0], times[times.length - 1]];
  const round = [1, 2, 3].map((digits) => Number(((first + last) / 2).toPrecision(digits)));
  return String(round.find((time) => first < time && time < last) ?? last);
}

/** @param {Bench} bench */
function startingOutput(bench) {
  const { chosen } = bench.score(bench.row);
  return chosen < 0 ? Math.floor(model.baseline.length / 2) : chosen;
}

/**
 * The case's prediction, beside the one that it had before any edits.
 * @type {(bench: Bench, place: HTMLElement) => import("./scoring.js").Scored | null}
 */
export function showVerdict(bench, place) {
  const { row, unread, history } = bench;
  try {
    const [at] = unread;
    if (unread.size)
      throw new RangeError(`Correct ${model.columns[at].title} to see a prediction.`);
    const [found, time] = [bench.score(row), typedNumber(horizon.value)];
    const old = history.done.length ? verdict(scored(row, UNEDITED), row, time, found) : [];
    const figures = verdict(found, row, time).map(([title, text], line) => {
      const was =
        old[line] && (old[line][1] === text ? "as before the edits" : `was ${old[line][1]}`);
      const parts = [element("span", {}, title), element("strong", {}, text)];
      return element("div", {}, ...parts, element("small", {}, was ?? ""));
    });
    place.replaceChildren(...figures, ...remarks(bench));
    return found;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    place.replaceChildren(element("p", { className: "warning" }, error.message));
    return null;
  }
}

/** @param {Bench} bench */
function remarks({ row, history }) {
  const threshold = history.revision.threshold ?? model.threshold?.value;
  const outside = model.columns.filter((column, at) => warningFor(column, row[at]));
  const warning = `Outside the training range: ${outside.map(({ title }) => title).join(", ")}`;
  return [
    threshold === undefined ? "" : element("p", {}, thresholdText(threshold)),
    outside.length ? element("p", { className: "warning" }, warning) : "",
  ];
}
