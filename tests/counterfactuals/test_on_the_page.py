"""The page's own search, run on Node and held to Python's, also after edits."""

import json

import numpy as np
import pytest

from pellucid.export.workbench.page import workbench
from pellucid.render.page.bundle import bundled
from pellucid.scoring import input_columns
from tests.counterfactuals.small_models import GRID, MODELS, PLACES, changed, size, small_model
from tests.random_models import random_model, random_rows

DRIVER = """
import { drop, setThreshold, shiftEffect } from "./actions.js";
import { searchFor } from "./goal.js";
import { EditHistory } from "./history.js";

export function ask(actions, questions, directions) {
  const history = new EditHistory();
  for (const [name, ...given] of actions) {
    history.add({ drop, setThreshold, shiftEffect }[name](history.revision, ...given));
  }
  const answers = questions.map(([row, goal]) => {
    const search = searchFor(row, history.revision, goal, new Map(directions));
    for (let step = search.next(); ; step = search.next()) if (step.done) return step.value;
  });
  return [answers, history.text()];
}
"""
SHIFT = ["shiftEffect", {"part": 0, "first": 0, "last": 0, "output": 0}, 2]
EDITS = {
    "tables": [SHIFT, ["drop", 1], ["setThreshold", 0.7]],
    "scorecard": [SHIFT, ["setThreshold", 588]],
    "curves": [SHIFT],
    "list": [["drop", 0]],
}


def on_the_page(node, model, X, actions, goal, directions):
    """Each row's answer, and the model with the page's edits."""
    modules = {"generated.js": workbench(model._fitted, True).module, "driver.js": DRIVER}
    source = bundled(["driver.js"], modules) + 'export const { ask } = modules["driver.js"];'
    rows = zip(*(one.tolist() for one in input_columns(model._fitted, X)), strict=True)
    given = [actions, [[row, goal] for row in rows], list(directions.items())]
    [[answers, edits]] = node.call(source, "ask", [given])
    return answers, model.edit(*json.loads(edits)) if actions else model


def goals(model, X):
    """The same one for the page and for Python."""
    if model.classes is not None:
        return {"classes": [0]}, {"toward": model._fitted.output.classes[0]}
    low, high = np.quantile(model.predict(X), [0.7, 0.8]).tolist()
    return {"least": low, "most": high}, {"at_least": low, "at_most": high}


@pytest.mark.parametrize("name", MODELS)
def test_its_changes_are_as_small_as_pythons(name, node):
    model, X = small_model(name), GRID[::23]
    own, goal = goals(model, GRID)
    answers, edited = on_the_page(node, model, X, EDITS.get(name, []), own, {0: 1, 1: None})
    found = edited.counterfactuals(X, frozen="b", directions={"a": 1}, **goal)
    assert [one["status"] for one in answers] == found.groupby("row")["status"].first().tolist()
    places = changed(X, found).merge(GRID.astype(object).reset_index(), "left")["index"]
    for row, place, answer in zip(X.index, places, answers, strict=True):
        [(count, total)] = size(PLACES.loc[row], PLACES.loc[[place]])
        assert len(answer["moves"]) == count
        assert sum(move["size"] for move in answer["moves"]) == pytest.approx(total, abs=1e-5)


@pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")
@pytest.mark.parametrize("seed", [0, 1])
def test_it_agrees_on_rows_with_gaps_codes_dates_and_unseen_levels(seed, node):
    model, X = random_model(seed, "points"), random_rows(20)
    own, goal = goals(model, X)
    answers, _ = on_the_page(node, model, X, [], own, {})
    by_row = model.counterfactuals(X, **goal).groupby("row")
    assert [one["status"] for one in answers] == by_row["status"].first().tolist()
    assert [len(one["moves"]) for one in answers] == by_row["column"].count().tolist()
