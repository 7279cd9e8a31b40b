"""A small model of each form, on a synthetic table that holds every combination of values."""

import functools
import itertools

import numpy as np
import pandas as pd

import pellucid
from pellucid import Rule, SetThreshold, Where

GRADES = ["low", "middle", "high"]
VALUES = {"a": range(7), "b": range(-2, 4), "grade": GRADES, "kind": ["p", "q", "r"]}
GRID = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
PLACES = GRID.assign(grade=GRID["grade"].map(GRADES.index) / 2, a=GRID["a"] / 6, b=GRID["b"] / 5)
ORDERED = {"feature_types": {"grade": GRADES}}


def table(seed, classes):
    """Each combination, with a random target that has interactions."""
    rng, codes = np.random.default_rng(seed), {name: pd.factorize(GRID[name])[0] for name in GRID}
    pairs = itertools.combinations(codes.values(), 2)
    y = sum(rng.normal(size=7).cumsum()[one] * rng.normal(size=7)[other] for one, other in pairs)
    y = (y - y.mean()) / y.std() + rng.normal(0, 0.2, len(y))
    return GRID, pd.qcut(y, classes, labels=False) if classes else y


def fitted(name, seed, classes=2, **parameters):
    return getattr(pellucid, name)(**ORDERED, **parameters).fit(*table(seed, classes)).model_


def by_rules(seed, conflict):
    rules = [
        Rule([Where("a", at_least=3), Where("kind", among=["p", "q"])], then=1),
        Rule([Where("b", below=1), Where("a", below=5)], then=0),
        Rule([Where("grade", among=["high"])], then=1),
    ]
    return pellucid.rule_model(rules, *table(seed, 2), conflict=conflict, **ORDERED)


MODELS = {
    "tables": lambda seed: fitted("EBMClassifier", seed, outer_bags=2),
    "scorecard": lambda seed: fitted("EBMClassifier", seed, outer_bags=2).scorecard(pdo=2),
    "curves": lambda seed: fitted("GAMRegressor", seed, 0, interactions=[("a", "b")]),
    "lines": lambda seed: fitted("LassoClassifier", seed, 3, alpha=0.01),
    "rule terms": lambda seed: fitted("RuleFitRegressor", seed, 0, max_rules=12),
    "tree": lambda seed: fitted("TreeClassifier", seed, 3, ccp_alpha=0),
    "threshold": lambda seed: fitted("TreeClassifier", seed, ccp_alpha=0).edit(SetThreshold(0.8)),
    "tied forest": lambda seed: fitted("ForestClassifier", seed, n_estimators=2),
    "boosting": lambda seed: fitted("BoostingClassifier", seed, 3, n_estimators=8),
    "grades": lambda seed: fitted("GAMClassifier", seed, 4, objective="ordinal"),
    "list": lambda seed: fitted("SequentialCoveringClassifier", seed, 3),
    "vote": lambda seed: by_rules(seed, "vote"),
}


@functools.cache
def small_model(name):
    return MODELS[name](list(MODELS).index(name))


def size(row, others):
    """How many columns differ, and the sum of their moves."""
    moves = (others[["a", "b", "grade"]] - row[["a", "b", "grade"]].astype(float)).abs()
    moves["kind"] = others["kind"] != row["kind"]
    return list(zip((moves > 0).sum(axis=1), moves.astype(float).sum(axis=1).round(9), strict=True))


def changed(X, found):
    rows = X.astype(object).reset_index(drop=True)
    for line in found.dropna(subset="column").itertuples():
        assert pd.isna(line.value) or rows.loc[line.row, line.column] == line.value
        rows.loc[line.row, line.column] = line.to
    return rows
