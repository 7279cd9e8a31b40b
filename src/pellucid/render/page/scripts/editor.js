// The section on which a reader edits the model, and saves the edits.

import { drop, setThreshold } from "./actions.js";
import { button, choice, controls, labelled, panel, textField } from "./controls.js";
import { element } from "./dom.js";
import { model } from "./generated.js";
import { decisionsMoved, scoresMoved } from "./moved.js";
import { shapeEditor } from "./shape_editor.js";
import { showVerdict } from "./what_if.js";
import { shareText, typedNumber } from "./words.js";

/**
 * @import { Outcome } from "./actions.js"
 * @import { Part } from "./generated.js"
 * @import { Entry } from "./history.js"
 * @import { Revision } from "./scoring.js"
 * @import { Bench } from "./workbench.js"
 * @typedef {(message: HTMLElement, action: (revision: Revision) => Outcome) => void} Attempt
 */

const FILE = "edits.json";

/** @param {Bench} bench */
export function editor(bench) {
  const section = document.querySelector("#editor");
  if (!section) return;
  const attempt = attempting(bench);
  const [shapes, droppable] = [partsWith("shape"), partsWith("drop")];
  const tools = [
    shapes.length ? shapeEditor(bench, shapes, attempt) : "",
    droppable.length ? dropPanel(bench, droppable, attempt) : "",
    model.threshold ? thresholdPanel(bench, attempt) : "",
  ];
  const headline = element("div", { className: "headline" });
  const record = element("div", {}, historyPanel(bench), panel("The case in What if", headline));
  section.append(element("div", { className: "bench" }, element("div", {}, ...tools), record));
  bench.onChange(() => {
    showVerdict(bench, headline);
    document.body.classList.toggle("edited", bench.history.done.length > 0);
  });
  addEventListener("beforeunload", (event) => bench.history.isSaved || event.preventDefault());
}

/** @type {(offer: keyof Part) => [number, string][]} */
function partsWith(offer) {
  const parts = [...model.parts.entries()].filter(([, part]) => part[offer]);
  return parts.map(([at, { name, values }]) => [at, values ? `${at + 1}. ${name}` : name]);
}

/** @type {(bench: Bench) => Attempt} */
function attempting(bench) {
  /** @type {HTMLElement | undefined} */
  let last;
  bench.onChange(() => last?.replaceChildren());
  return (message, action) => {
    last?.replaceChildren();
    last = message;
    try {
      const outcome = action(bench.history.revision);
      bench.history.add(outcome);
      bench.changed();
      Object.assign(message, { className: "note", textContent: `${outcome.words}.` });
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      Object.assign(message, { className: "warning", textContent: `Not done. ${error.message}` });
    }
  };
}

/** @type {(bench: Bench, parts: [number, string][], attempt: Attempt) => HTMLElement} */
function dropPanel(bench, parts, attempt) {
  const [which, message] = [choice(parts), element("p", { role: "status" })];
  const act = () => attempt(message, (revision) => drop(revision, Number(which.value)));
  bench.onEdit(() => {
    for (const [at, [part, name]] of parts.entries()) {
      const text = name + (bench.history.revision.dropped.has(part) ? " (dropped)" : "");
      if (which.options[at].textContent !== text) which.options[at].textContent = text;
    }
  });
  const noun = model.form === "terms" ? "term" : "rule";
  const note =
    "A column takes with it every term that uses it. The baseline moves by an estimate of what keeps the mean prediction.";
  return panel(
    `Drop a ${noun}`,
    controls(labelled(`The ${noun}`, which), button("Drop", act)),
    noun === "term" ? element("p", { className: "note" }, note) : "",
    message,
  );
}

/** @type {(bench: Bench, attempt: Attempt) => HTMLElement} */
function thresholdPanel(bench, attempt) {
  const [value, message] = [textField(), element("p", { role: "status" })];
  const act = () =>
    attempt(message, (revision) => setThreshold(revision, typedNumber(value.value)));
  value.onkeydown = ({ key }) => void (key === "Enter" && act());
  bench.onEdit(() => {
    value.value = String(bench.history.revision.threshold ?? model.threshold?.value);
  });
  const { classes, good } = model.output;
  const title =
    good === null
      ? `Predict “${classes[1]}” above a probability of`
      : `Predict “${classes[good]}” from these points up`;
  const heading = `Move the ${good === null ? "threshold" : "cut-off"}`;
  return panel(heading, controls(labelled(title, value), button("Move", act)), message);
}

/** @param {Bench} bench */
function historyPanel(bench) {
  const { history } = bench;
  const [list, moved] = [element("ol"), element("div", { className: "moved" })];
  const state = element("p", { className: "note" });
  const undo = button("Undo", () => step("undo"));
  const redo = button("Redo", () => step("redo"));
  const save = button("Save the edits", () => {
    if (!history.done.length) return;
    history.saved = history.text();
    const href = URL.createObjectURL(new Blob([history.saved], { type: "application/json" }));
    element("a", { href, download: FILE }).click();
    showState();
  });
  save.className = "main";

  /** @param {"undo" | "redo"} way */
  function step(way) {
    history[way]();
    bench.changed();
  }

  function showState() {
    const command = element("code", {}, `pellucid edit model.json ${FILE} --out edited.json`);
    const words = [history.isSaved ? "Saved. " : "Not saved yet. ", "To apply them, run ", command];
    state.replaceChildren(...(history.done.length ? words : ["None yet."]));
    // A button that is truly disabled would drop the keyboard's focus.
    undo.ariaDisabled = save.ariaDisabled = String(!history.done.length);
    redo.ariaDisabled = String(!history.undone.length);
  }

  addEventListener("keydown", ({ key, ctrlKey, metaKey, shiftKey, target }) => {
    const isOurs = /** @type {Element} */ (target).matches("#editor :not(input)");
    if (isOurs && (ctrlKey || metaKey) && key.toLowerCase() === "z")
      step(shiftKey ? "redo" : "undo");
  });
  bench.onEdit(() => {
    list.replaceChildren(...history.done.map((entry) => entryItem(entry, showState)));
    moved.replaceChildren(...movedLines(history.revision).map((line) => element("p", {}, line)));
    showState();
  });
  return panel("Your edits", list, moved, controls(undo, redo, save), state);
}

/** @type {(entry: Entry, onNote: () => void) => HTMLElement} */
function entryItem(entry, onNote) {
  const note = element("input", { value: entry.note, placeholder: "Add a note: why?" });
  note.ariaLabel = `Note on: ${entry.words}`;
  note.oninput = () => {
    entry.note = note.value;
    onNote();
  };
  return element("li", {}, entry.words, note);
}

/** @param {Revision} revision */
function movedLines(revision) {
  const lines = [];
  const isRescored = revision.patches.size + revision.dropped.size > 0;
  if (isRescored) {
    lines.push(`The score moves for ${shareText(scoresMoved(revision))} of the training rows.`);
  }
  if (isRescored && model.output.dependsOnSpread) {
    const what = model.output.hazard ? "chances of survival" : "quantiles";
    lines.push(`After large edits, recalibrate the model, so that its ${what} still hold.`);
  }
  if (revision.threshold !== null) {
    const share = shareText(decisionsMoved(revision.threshold));
    const subject = isRescored ? "By itself, the new line" : "The new line";
    lines.push(`${subject} changes the decision for ${share} of the training rows.`);
  }
  return lines;
}
