// The panel that finds the least change to the case that gives another decision.

import {
  button,
  choice,
  controls,
  labelled,
  panel,
  table,
  tableLine,
  textField,
} from "./controls.js";
import { element, one } from "./dom.js";
import { model } from "./generated.js";
import { searchFor } from "./goal.js";
import { verdict } from "./verdict.js";
import { typedNumber, valueText } from "./words.js";

/**
 * @import { Goal } from "./goal.js"
 * @import { Answer } from "./least.js"
 * @import { Bench } from "./workbench.js"
 */

const MILLISECONDS_AT_ONCE = 12;
const LIMITS = ["change", "not change", "only rise", "only fall"];
const DIRECTIONS = [0, null, 1, -1];
const CAVEAT =
  "This is about the model's decision, and not about causes. The least change has the fewest " +
  "columns, and then the smallest moves as shares of their training ranges.";
/** @type {Record<string, string>} */
const STATUSES = {
  least: "This is the least change:",
  "not proved least": "This change is enough, but the search was cut short, so less may do:",
  already: "The case already meets this goal.",
  none: "No allowed change of up to three columns is enough.",
  "cut short": "The search was cut short before it found a change. Try freezing some columns.",
};

/** @param {Bench} bench */
export function counterfactual(bench) {
  if (!model.counterfactuals) return;
  const { classes } = model.output;
  const goal = classes.length ? classGoal(bench) : quantityGoal();
  const limits = columnLimits();
  const answer = element("div", { className: "answer", role: "status" });
  const note = element("p", { className: "note" }, CAVEAT + model.counterfactuals.note);
  const title = `What would change the ${classes.length ? "decision" : "prediction"}?`;
  const whole = panel(title, goal.fields, limits.fields, answer, note);
  whole.id = "counterfactual";
  one("#what-if .result").prepend(whole);

  let timer = 0;
  /** @param {string} words */
  const say = (words) => answer.replaceChildren(element("p", {}, words));
  /** @param {Generator<void, Answer>} search */
  const goOn = (search) => {
    for (const stop = performance.now() + MILLISECONDS_AT_ONCE; performance.now() < stop; ) {
      const step = search.next();
      if (step.done) return answer.replaceChildren(...shown(bench, step.value));
    }
    if (answer.textContent !== "Searching…") say("Searching…");
    timer = setTimeout(() => goOn(search));
  };
  const start = () => {
    clearTimeout(timer);
    try {
      if (bench.unread.size) throw new RangeError("Correct the case first.");
      goOn(searchFor([...bench.row], bench.history.revision, goal.read(), limits.read()));
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      say(error.message);
    }
  };
  whole.addEventListener("input", start);
  bench.onChange(start);
}

/** @type {(bench: Bench) => {fields: HTMLElement, read: () => Goal}} */
function classGoal(bench) {
  const { classes } = model.output;
  const toward = choice([[-1, "another decision"], ...classes.entries()]);
  const read = () => {
    const [wanted, { chosen }] = [Number(toward.value), bench.score(bench.row)];
    return { classes: wanted < 0 ? [...classes.keys()].filter((at) => at !== chosen) : [wanted] };
  };
  return { fields: controls(labelled("Goal", toward)), read };
}

/** @type {() => {fields: HTMLElement, read: () => Goal}} */
function quantityGoal() {
  const [low, high] = [textField(), textField()];
  const read = () => {
    const least = low.value.trim() ? typedNumber(low.value) : -Infinity;
    const most = high.value.trim() ? typedNumber(high.value) : Infinity;
    if (least > most) throw new RangeError("“At least” must not be above “At most”.");
    if (least <= most && [least, most].some(Number.isFinite)) return { least, most };
    const name = model.output.hazard ? "the hazard ratio" : model.output.target;
    throw new RangeError(`Type a goal for ${name}, as a number such as 1234.5.`);
  };
  return { fields: controls(labelled("At least", low), labelled("At most", high)), read };
}

function columnLimits() {
  const columns = (model.counterfactuals?.moves ?? []).map(({ at, width }) => {
    return { at, control: choice(LIMITS.slice(0, width === null ? 2 : 4).entries()) };
  });
  const labels = columns.map(({ at, control }) =>
    labelled(`${model.columns[at].title} may`, control),
  );
  const summary = element("summary");
  const read = () => {
    const count = columns.filter(({ control }) => control.selectedIndex).length;
    summary.textContent = `Frozen and one-way columns (${count || "none"})`;
    return new Map(columns.map(({ at, control }) => [at, DIRECTIONS[control.selectedIndex]]));
  };
  read();
  const list = element("div", { className: "fields" }, ...labels);
  return { fields: element("details", { oninput: read }, summary, list), read };
}

/** @type {(bench: Bench, answer: Answer) => HTMLElement[]} */
function shown(bench, { status, moves }) {
  const words = element("p", {}, STATUSES[status]);
  if (!moves.length) return [words];
  const row = [...bench.row];
  const lines = moves.map(({ at, value }) => {
    const column = model.columns[at];
    row[at] = value;
    const now = valueText(column, bench.row[at]) || "(missing)";
    return tableLine("", column.title, now, valueText(column, value));
  });
  const figures = verdict(bench.score(row), row, NaN).slice(model.output.hazard ? -1 : 0);
  const outcome = figures.map(([title, text]) => `${title}: ${text}`).join("; ");
  const take = button("Make this change", () => {
    bench.row = row;
    bench.changed();
    one("#counterfactual :is(select, input)").focus(); // the button is gone by now
  });
  return [
    words,
    table(["column", "now", "change to"], lines),
    element("p", {}, `After it: ${outcome}.`),
    controls(take),
  ];
}
