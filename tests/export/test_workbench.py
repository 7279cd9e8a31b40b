"""The page's scoring and editing, run on Node and held to Python's."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import ParameterError, ShiftEffect
from pellucid.evaluation.survival.horizon import risks_by
from pellucid.export.workbench.page import page_data, workbench
from pellucid.inspection.survival import survival_schema
from pellucid.render.page.bundle import bundled
from pellucid.scoring import input_columns
from tests.export.zoo import RECIPES, specimen, table

DRIVER = Path(__file__).parents[1].joinpath("render/page_driver.js").read_text("utf-8")


class Page:
    def __init__(self, node, model):
        modules = {"generated.js": workbench(model._fitted, True).module, "driver.js": DRIVER}
        script = bundled(["driver.js"], modules)
        self.source = f'{script}export const {{ work }} = modules["driver.js"];'
        self.node, self.model, self.data = node, model, page_data(model._fitted)

    def work(self, actions, X, horizon=0):
        columns = input_columns(self.model._fitted, X, needed=survival_schema(self.model._fitted))
        rows = list(zip(*(one.tolist() for one in columns), strict=True))
        [done] = self.node.call(self.source, "work", [[actions, rows, horizon]])
        found = {key: np.array([one[key] for one in done["found"]]) for key in done["found"][0]}
        edits = json.loads(done["edits"])
        return done | found | {"model": self.model.edit(*edits) if edits else self.model}

    def random_action(self, rng):
        parts, has_points = self.data["parts"], self.data["output"]["good"] is not None
        shapes = [at for at, part in enumerate(parts) if "shape" in part][:: rng.choice([1, 4])]
        droppable = [at for at, part in enumerate(parts) if "drop" in part]
        if shapes and rng.random() < 0.75:
            part = int(rng.choice(shapes))
            first, last = sorted(rng.integers(len(parts[part]["shape"]["cells"]), size=2).tolist())
            output = int(rng.integers(len(self.data["baseline"])))
            selection = {"part": part, "first": first, "last": last, "output": output}
            name = str(rng.choice(["setEffect", "shiftEffect", "merge", "makeMonotone"]))
            value = round(rng.normal() * 9) if has_points else rng.normal()
            return [name, selection, int(rng.choice([1, -1])) if name == "makeMonotone" else value]
        if droppable and rng.random() < 0.5:
            return ["drop", int(rng.choice(droppable))]
        if (threshold := self.data["threshold"]) and rng.random() < 0.6:
            points = threshold["value"] + int(rng.integers(-2, 3))
            return ["setThreshold", points if has_points else rng.random()]
        return [str(rng.choice(["undo", "redo"]))]


def assert_scores_as_python(done, X):
    model = done["model"]
    with np.errstate(over="ignore"):
        assert_allclose(done["scores"], model.predict_score(X), rtol=1e-9, atol=1e-9)
        if model.classes is None:
            return assert_allclose(done["means"].squeeze(), model.predict(X), 1e-9, 1e-9)
    output = model._fitted.output
    assert_allclose(done["means"][:, output.public_order], model.predict_proba(X), atol=1e-9)
    assert output.classes[done["chosen"]].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("name", RECIPES)
def test_the_page_scores_and_explains_as_python_and_its_edits_give_what_it_showed(name, node):
    model, X = specimen(name)
    page, rng = Page(node, model), np.random.default_rng(0)
    done, explained = page.work([], X), model.explain(X)
    assert_scores_as_python(done, X)
    if page.data["form"] in ("terms", "trees"):
        assert_allclose(done["effects"], explained.contributions, rtol=1e-9, atol=1e-9)
        assert_allclose(done["baseline"][0], explained.baseline, atol=1e-9)
    assert_scores_as_python(page.work([page.random_action(rng) for _ in range(14)], X), X)


@pytest.fixture(scope="module")
def plain():
    X, signal = table()
    X = X[["amount", "arrears", "size", "owner"]]
    return X, signal > 0


@pytest.mark.parametrize("kind", [pellucid.EBMClassifier, pellucid.GAMClassifier])
def test_the_page_refuses_just_what_breaks_a_constraint_in_python(kind, plain, node):
    X, y = plain
    options = {"max_bins": 8, "outer_bags": 2} if kind is pellucid.EBMClassifier else {}
    rising = {"amount": 1, "size": 1}
    pairs = [("amount", "owner")] if options else []
    model = kind(monotone_constraints=rising, interactions=pairs, **options).fit(X, y).model_
    page, rng, refused = Page(node, model), np.random.default_rng(0), []
    cells = page.data["parts"][0]["shape"]["cells"][:-1]
    for _ in range(16):
        first, by = (
            int(rng.integers(1, len(cells))),
            rng.normal(0, 0.1 if kind is pellucid.GAMClassifier else 0.6),
        )
        selection = {"part": 0, "first": first, "last": len(cells) - 1, "output": 0}
        [refusal] = page.work([["shiftEffect", selection, by]], X[:1])["refusals"]
        if refusal:
            where = pellucid.Where("amount", at_least=cells[first]["where"]["at_least"])
            with pytest.raises(ParameterError, match="declared only to rise"):
                model.edit(ShiftEffect(where, by))
        refused.append("declared only to rise" in refusal)
    assert any(refused) and not all(refused)
    assert_scores_as_python(page.work([page.random_action(rng) for _ in range(40)], X), X)


def test_shares_that_moved_are_those_of_the_training_rows(plain, node):
    X, y = plain
    model = pellucid.EBMClassifier(max_bins=8, outer_bags=2, interactions=0).fit(X, y).model_
    page = Page(node, model)
    shifts = [["shiftEffect", {"part": at, "first": 1, "last": 2, "output": 0}, 1] for at in (0, 1)]
    for count in 1, 2:
        done = page.work(shifts[:count], X)
        share = np.mean(np.abs(done["scores"] - model.predict_score(X)) > 1e-9)
        low, high = done["moved"]["low"], done["moved"]["high"]
        assert low - 1e-12 <= share <= high + 1e-12 < 1 and (low == high) == (count == 1)
    card = model.scorecard()
    done = Page(node, card).work([["setThreshold", card._fitted.output.cutoff + 15]], X)
    share = np.mean(done["model"].predict(X) != card.predict(X))
    assert 0 < done["decisions"]["low"] < share < done["decisions"]["high"] < 0.5
    tree = pellucid.TreeClassifier(max_leaf_nodes=6).fit(X, y).model_
    done = Page(node, tree).work([["setThreshold", 0.8]], X)
    share = np.mean(done["model"].predict(X) != tree.predict(X))
    assert done["decisions"]["low"] == done["decisions"]["high"] == pytest.approx(share) != 0


def test_making_a_range_monotone_is_pythons_isotonic_fit(plain, node):
    X, y = plain
    model = pellucid.EBMClassifier(max_bins=16, outer_bags=2, interactions=0).fit(X, y).model_
    page = Page(node, model)
    last = page.data["parts"][1]["shape"]["regular"] - 1
    done = page.work([["makeMonotone", {"part": 1, "first": 0, "last": last, "output": 0}, 1]], X)
    assert done["refusals"] == [""]
    wanted = model.edit(pellucid.MakeMonotone("arrears", 1))
    assert_allclose(done["scores"], wanted.predict_score(X), atol=1e-9)


def test_survival_quantiles_and_grades(plain, node, rng):
    X = plain[0][["amount", "size"]].dropna()
    times = rng.exponential(np.exp(-X["amount"] / 5))
    y = pd.DataFrame({"time": times, "event": rng.random(len(X)) < 0.8})
    small = {"max_bins": 6, "outer_bags": 2, "interactions": 0}
    ebm = pellucid.EBMRegressor(objective="cox", strata="size", **small)
    for learner, horizon in (ebm, 0.37), (pellucid.TreeRegressor(objective="cox"), 0.37):
        page = Page(node, learner.fit(X, y).model_)
        done = page.work([page.random_action(rng) for _ in range(4)], X, horizon)
        assert_allclose(done["survival"], done["model"].predict_survival(X, [horizon]).squeeze())
    spread = pellucid.EBMRegressor(objective="quantile", quantile=[0.1, 0.5, 0.9], **small)
    graded = pellucid.EBMClassifier(objective="ordinal", **small)
    for learner in spread.fit(X, times), graded.fit(X, np.digitize(times, [0.3, 1])):
        page = Page(node, learner.model_)
        assert_scores_as_python(page.work([page.random_action(rng) for _ in range(9)], X), X)


@pytest.mark.parametrize("objective", ["cox", "quantile"])
def test_drops_and_merges_give_what_was_shown_where_spread_matters(objective, plain, node, rng):
    X = plain[0][["amount", "size", "owner"]].dropna()
    y = rng.exponential(np.exp(-X["amount"] / 5))
    options = {"quantile": [0.1, 0.5, 0.9]}
    if objective == "cox":
        y, options = pd.DataFrame({"time": y, "event": rng.random(len(X)) < 0.8}), {}
    small = {"max_bins": 6, "outer_bags": 2, "interactions": 0}
    page = Page(
        node, pellucid.EBMRegressor(objective=objective, **small, **options).fit(X, y).model_
    )
    for action in ["drop", 0], ["merge", {"part": 0, "first": 0, "last": 4, "output": 0}]:
        done = page.work([action], X, 0.37)
        assert done["refusals"] == [""]
        assert_scores_as_python(done, X)
        if objective == "cox":
            assert_allclose(done["survival"], done["model"].predict_survival(X, [0.37]).squeeze())


def test_survival_is_unknown_in_a_stratum_that_nobody_had_entered(node, rng):
    X = pd.DataFrame({"x": rng.normal(size=400), "site": ["early", "late"] * 200})
    X["entry"] = np.where(X["site"] == "late", 45.0, 40.0)
    y = pd.DataFrame({"time": X["entry"] + rng.exponential(10, 400), "event": True})
    learner = pellucid.LassoRegressor(objective="cox", strata="site", entry="entry", alpha=0)
    model = learner.fit(X, y).model_
    with pytest.warns(pellucid.OutOfRangeWarning, match="too late"):
        found = model.predict_survival(X[:2], [43, 50])
    assert np.isnan(found).tolist() == [[False, False], [True, False]]
    assert_allclose(Page(node, model).work([], X[:2], 43)["survival"], found[:, 0])
    # Rows of that stratum are still judged at a later horizon, from the first entry on.
    columns = input_columns(model._fitted, X, needed=survival_schema(model._fitted))
    risks = risks_by(model._fitted, columns, 40.0, np.array([43.0, 50.0]))
    assert_allclose(risks[1], [0, 1 - found[1, 1]])


def test_no_two_choices_of_a_level_look_alike():
    levels = ["a b", "a  b", " a b", "a b ", "(missing)", "(any other level)"]
    X = pd.DataFrame({"kind": levels * 20})
    model = pellucid.TreeRegressor().fit(X, np.arange(120.0) % 6).model_
    [column] = page_data(model._fitted)["columns"]
    shown = {re.sub(" +", " ", one).strip(" ") for one in column["levels"]}
    assert len(shown) == len(levels) + 2 and "a b" in shown


def test_leaves_of_few_rows_stay_off_the_page_unless_they_are_asked_for():
    fitted = specimen("scikit-learn")[0]._fitted
    left_out = workbench(fitted, None)
    assert not left_out.module and "fewer than 5 rows" in left_out.sections[0].words[0]
    assert workbench(fitted, True).module and not workbench(fitted, False).sections
