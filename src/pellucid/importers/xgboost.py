"""XGBoost's boosters, and the scikit-learn estimators around them."""

import json
import math
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from pellucid.data.schema import Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Combine, Trees
from pellucid.importers.common import (
    Categories,
    ForeignTree,
    Import,
    last_left_as_float32,
    readings_of,
    refusal,
    schema_of,
    unfitted,
)
from pellucid.importers.linear import line
from pellucid.losses.base import Loss
from pellucid.losses.classes import LogLoss, MultinomialLoss
from pellucid.losses.deviances import Gamma, Poisson, SquaredError, Tweedie
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss
from pellucid.losses.robust import PseudoHuber, Quantile
from pellucid.runtime.arrays import Array, Floats

Json = dict[str, Any]

_OBJECTIVES: dict[str, tuple[Any, str | None]] = {  # each with the option that holds its parameter
    "reg:squarederror": (SquaredError, None),
    "reg:absoluteerror": (Quantile, None),
    "reg:quantileerror": (Quantile, "quantile_alpha"),
    "reg:pseudohubererror": (PseudoHuber, "huber_slope"),
    "count:poisson": (Poisson, None),
    "reg:gamma": (Gamma, None),
    "reg:tweedie": (Tweedie, "tweedie_variance_power"),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], (LogLoss, None)),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], (MultinomialLoss, None)),
}
_INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 9))


def import_xgboost(peer: Any) -> Import:
    booster = peer.get_booster() if hasattr(peer, "get_booster") else peer
    if not _has_rounds(booster):
        raise unfitted(peer)
    learner = json.loads(booster.save_raw("json"))["learner"]
    sizes = learner["learner_model_param"]
    outputs = max(int(sizes["num_class"]), 1)
    loss = _loss(peer, learner, outputs, peer is not booster)
    categories = _categories(peer, learner)
    names, count = learner["feature_names"] or None, int(sizes["num_feature"])
    schema = schema_of(peer, names, count, categories, exact_float32=False)
    # What each of its outputs adds to ours. Of two classes, we score the difference.
    mixing = np.array([[-1.0], [1.0]]) if outputs == 2 else np.eye(outputs)
    missing = _missing(peer, categories)
    form: Additive | Trees
    if learner["gradient_booster"]["name"] == "gblinear":
        form, rows = _lines(booster, learner, mixing, missing), 0
    else:
        trees = _trees(peer, learner, schema, mixing)
        intercept = _margin(sizes["base_score"], loss.link, outputs) @ mixing
        form = Trees(readings_of(schema, missing), trees, Combine.SUM, intercept)
        rows = trees[0].rows[0]
    classes = np.arange(max(outputs, 2)) if loss.link.has_classes else None
    predict = partial(_means, booster, outputs) if peer is booster else None
    return Import(peer, schema, form, loss, classes, rows, categories, predict, np.float32)


def _has_rounds(booster: Any) -> bool:
    try:
        return bool(booster.num_boosted_rounds())
    except ValueError:  # an empty one cannot even say
        return False


def _means(booster: Any, outputs: int, table: Any) -> Array:
    rows = import_module("xgboost").DMatrix(table, enable_categorical=True)
    if outputs > 1:  # one of these objectives predicts only labels
        return special.softmax(booster.predict(rows, output_margin=True), axis=1)
    return booster.predict(rows)


def _loss(peer: Any, learner: Json, outputs: int, is_estimator: bool) -> Loss:
    objective = learner["objective"]["name"]
    if callable(getattr(peer, "objective", None)):
        raise refusal(peer, "it has a custom objective")
    if objective not in _OBJECTIVES:
        raise refusal(peer, f"its objective is {objective!r}")
    if int(learner["learner_model_param"].get("num_target", 1)) > 1:
        raise refusal(peer, "it has several targets or quantiles")
    loss, option = _OBJECTIVES[objective]
    if is_estimator and loss.link.has_classes != hasattr(peer, "predict_proba"):
        raise refusal(
            peer, f"its objective {objective!r} is not for this task. Give its get_booster()"
        )
    if option is None:
        return usual_loss(loss.link, max(outputs, 2)) if loss.link.has_classes else loss()
    [stated] = (one[option] for one in learner["objective"].values() if isinstance(one, dict))
    return loss(float(str(_numbers(stated)[0])))


def _numbers(text: str) -> Array:
    """An option holds one float32, or a list of them."""
    return np.array(text.strip("[]()").split(","), np.float32)


def _margin(base_score: str, link: Link, outputs: int) -> Floats:
    """It states the base as a mean, except for many classes."""
    base = np.broadcast_to(_numbers(base_score).astype(np.float64), outputs)
    if link.has_classes and outputs == 1:  # by its own steps, whose rounding matters near one
        return -np.log((1 / base.astype(np.float32) - 1).astype(np.float64))
    return np.log(base) if link.multiplies else base


def _missing(peer: Any, categories: Categories) -> tuple[float, ...]:
    """The value that an estimator takes for a gap, besides NaN."""
    value = getattr(peer, "missing", None)
    if value is None or math.isnan(value):
        return ()
    if math.isinf(value):
        raise refusal(peer, "it treats infinity as a gap (missing)")
    if any(value in range(len(own)) for own in categories.values()):
        raise refusal(peer, f"it takes the category with the code {value:g} for a gap (missing)")
    return (float(str(value)),)


def _model(learner: Json) -> Json:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]  # dart wraps the usual trees


def _categories(peer: Any, learner: Json) -> Categories:
    columns = [at for at, kind in enumerate(learner["feature_types"]) if kind == "c"]
    if kept := _model(learner).get("cats", {}).get("enc"):
        return {at: _named_levels(peer, kept[at]) for at in columns}
    if columns and learner["feature_names"]:
        raise refusal(
            peer,
            "it has only the codes of its categories, and not their names. Fit it on a frame, "
            "with XGBoost 3.1 or later",
        )
    highest = dict.fromkeys(columns, 0)  # in an array, the codes are the levels
    for tree in _model(learner).get("trees", ()):
        for node, codes in _sent_right(tree).items():
            at = tree["split_indices"][node]
            highest[at] = max(highest.get(at, 0), *codes)
    return {at: np.arange(code + 1) for at, code in highest.items()}


def _named_levels(peer: Any, kept: Json) -> Any:
    if "offsets" not in kept:
        return np.array(kept["values"]).astype(_INTEGER_TYPES[kept["type"]])
    text = np.array(kept["values"]).astype(np.uint8).tobytes()
    if not text.isascii():  # from pandas, it counts characters and then cuts bytes
        raise refusal(peer, "XGBoost garbles the names of categories that are not plain ASCII")
    return [text[start:stop].decode() for start, stop in pairwise(kept["offsets"])]


def _sent_right(tree: Json) -> dict[int, list[int]]:
    """The codes that go right at each split on levels."""
    splits = (tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    return {
        node: tree["categories"][start : start + size]
        for node, start, size in zip(*splits, strict=True)
        if tree["left_children"][node] > 0
    }


def _lines(booster: Any, learner: Json, mixing: Floats, missing: tuple[float, ...]) -> Additive:
    """A gap adds nothing, so a row of gaps gives the intercept."""
    slopes = _singles(_model(learner)["weights"]).reshape(-1, len(mixing))[:-1] @ mixing
    gaps = import_module("xgboost").DMatrix(np.full((1, len(slopes)), np.nan))
    margin = booster.predict(gaps, output_margin=True, validate_features=False)
    axes = (Intervals(at, np.empty(0), missing) for at in range(len(slopes)))
    terms = (line(axis, slope) for axis, slope in zip(axes, slopes, strict=True) if slope.any())
    return Additive(margin.ravel() @ mixing, tuple(terms))


def _trees(peer: Any, learner: Json, schema: Schema, mixing: Floats) -> tuple[Tree, ...]:
    model = _model(learner)
    count, best = len(model["trees"]), learner["attributes"].get("best_iteration")
    if best is not None and hasattr(peer, "get_booster"):  # a bare booster predicts with all
        count = model["iteration_indptr"][int(best) + 1]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in model["trees"]):
        raise refusal(peer, "its leaves hold a value for each class (multi_output_tree)")
    # Dropout's weights are in the model in newer releases, and beside it in older ones.
    scales = _singles((learner["gradient_booster"] | model).get("weight_drop", np.ones(count)))
    counts_rows = learner["objective"]["name"] == "reg:squarederror"  # whose hessian is one
    trees = []
    for tree, group, scale in zip(model["trees"][:count], model["tree_info"], scales, strict=False):
        output = int(np.abs(mixing[group]).argmax())
        foreign = _tree(tree, schema, scale * mixing[group, output], counts_rows)
        trees.append(foreign.converted(output))
    return tuple(trees)


def _tree(tree: Json, schema: Schema, scale: float, counts_rows: bool) -> ForeignTree:
    """A value goes left if, as a float32, it is less than the condition. A leaf's is its value."""
    conditions, hessian = np.array(tree["split_conditions"], np.float32), tree["sum_hessian"]
    others_left, listed = np.array(tree["default_left"], bool), _sent_right(tree)
    for node, codes in listed.items():
        gap = schema.features[tree["split_indices"][node]].missing_code
        listed[node] = [code for code in codes if code < gap] + [gap] * (not others_left[node])
        others_left[node] = True
    with np.errstate(over="ignore", invalid="ignore"):
        below = np.nextafter(conditions, np.float32(-np.inf)).astype(np.float64)
        last_left = np.where(conditions < np.inf, last_left_as_float32(below), np.inf)
    return ForeignTree(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        last_left,
        others_left,
        scale * _singles(conditions)[:, None],
        _singles(hessian),
        np.rint(hessian).clip(0, 2**31 - 1).astype(np.intp) * counts_rows,
        listed,
    )


def _singles(values: Any) -> Floats:
    """Its JSON has the shortest text of each float32."""
    return np.array(values, np.float32).astype(np.float64)
