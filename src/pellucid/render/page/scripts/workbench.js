// Starts the panels on which a reader tries cases and edits, and holds what they share.

import { counterfactual } from "./counterfactual.js";
import { editor } from "./editor.js";
import { model } from "./generated.js";
import { EditHistory } from "./history.js";
import { scored } from "./scoring.js";
import { whatIf } from "./what_if.js";

export class Bench {
  row = model.columns.map(({ start }) => start);
  /** The columns whose fields cannot be read, and whose values in `row` are therefore stale. */
  unread = new Set();
  history = new EditHistory();
  /** @type {(() => void)[]} */
  #listeners = [];

  /** @param {import("./generated.js").Row} row */
  score(row) {
    return scored(row, this.history.revision);
  }

  /** @type {(column: number, value: number) => void} */
  setValue(column, value) {
    this.row[column] = value;
    this.unread.delete(column);
    this.changed();
  }

  /**
   * It is called now, and whenever the case or the edits change.
   * @param {() => void} listener
   */
  onChange(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /**
   * It is called now, and whenever the edits change.
   * @param {() => void} listener
   */
  onEdit(listener) {
    /** @type {unknown} */
    let seen;
    this.onChange(() => {
      if (seen !== this.history.revision) listener();
      seen = this.history.revision;
    });
  }

  changed() {
    for (const listener of this.#listeners) listener();
  }
}

const bench = new Bench();
for (const start of [whatIf, counterfactual, editor]) start(bench);
