// Works the page's pure modules as its panels do. The tests bundle it with them.

import { drop, makeMonotone, merge, setEffect, setThreshold, shiftEffect } from "./actions.js";
import { model } from "./generated.js";
import { EditHistory } from "./history.js";
import { decisionsMoved, scoresMoved } from "./moved.js";
import { scored, survival } from "./scoring.js";

const ACTIONS = { drop, makeMonotone, merge, setEffect, setThreshold, shiftEffect };

export function work(actions, rows, horizon) {
  const history = new EditHistory();
  const refusals = actions.map(([name, ...given]) => {
    try {
      if (name in ACTIONS) history.add(ACTIONS[name](history.revision, ...given));
      else history[name]();
      return "";
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      return error.message;
    }
  });
  const { revision } = history;
  const found = rows.map((row) => scored(row, revision));
  const { hazard } = model.output;
  return {
    found,
    refusals,
    edits: history.text(),
    moved: scoresMoved(revision),
    decisions: revision.threshold === null ? null : decisionsMoved(revision.threshold),
    survival: hazard && rows.map((row, at) => survival(hazard, row, found[at], horizon)),
  };
}
