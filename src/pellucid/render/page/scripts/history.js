// The reader's actions in order, with undo and redo.

import { model } from "./generated.js";
import { UNEDITED } from "./scoring.js";

/** @typedef {import("./actions.js").Outcome & {note: string}} Entry */

export class EditHistory {
  /** @type {Entry[]} */
  done = [];
  /** @type {Entry[]} */
  undone = [];
  saved = "";

  get revision() {
    return this.done.at(-1)?.revision ?? UNEDITED;
  }

  get isSaved() {
    return !this.done.length || this.saved === this.text();
  }

  /** @param {import("./actions.js").Outcome} outcome */
  add(outcome) {
    if ([...this.done, outcome].flatMap(({ edits }) => edits).length > model.limits.edits) {
      throw new RangeError("One list can hold no more edits. Save these, and apply them first.");
    }
    this.done.push({ ...outcome, note: "" });
    this.undone = [];
  }

  undo() {
    this.undone.push(...this.done.splice(-1));
  }

  redo() {
    this.done.push(...this.undone.splice(-1));
  }

  /** The file that `pellucid edit` takes, with a line for each edit. */
  text() {
    const lines = this.done.flatMap(({ edits, note }) =>
      edits.map((edit) => `  ${JSON.stringify({ ...edit, note: note.trim() || undefined })}`),
    );
    return `[\n${lines.join(",\n")}\n]\n`;
  }
}
