"""interpret's Explainable Boosting Machines."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.schema import Level, level_text
from pellucid.data.values import as_level
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.terms import Evidence, Table
from pellucid.importers.common import Import, refusal, schema_of
from pellucid.losses.base import Loss
from pellucid.losses.deviances import Gamma, Poisson, SquaredError, Tweedie
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss
from pellucid.losses.robust import PseudoHuber
from pellucid.runtime.arrays import Integers
from pellucid.runtime.limits import MAX_TERM_COLUMNS

_LINKS = {"identity": Link.IDENTITY, "log": Link.LOG, "logit": Link.LOGIT, "mlogit": Link.SOFTMAX}
_UNITS, _DURATION_LENGTH = ("seconds", "milliseconds", "microseconds", "nanoseconds"), 21
_LOSSES: dict[str, Callable[..., Loss]] = {  # each takes the objective's option, if it is given
    "rmse": SquaredError,
    "rmse_log": lambda: Tweedie(0.0),
    "poisson_deviance": Poisson,
    "gamma_deviance": Gamma,
    "tweedie_deviance": Tweedie,
    "pseudo_huber": lambda *width: PseudoHuber(*width or [1.0]),
}


def import_interpret(peer: Any) -> Import:
    if peer.link_ not in _LINKS:
        raise refusal(peer, f"its link is {peer.link_!r}")
    if any(len(features) > MAX_TERM_COLUMNS for features in peer.term_features_):
        raise refusal(peer, "it has a term of more than three columns")
    texts = {
        at: list(bins[0]) if bins else []  # it keeps no bins for a column in no term
        for at, (bins, kind) in enumerate(zip(peer.bins_, peer.feature_types_in_, strict=True))
        if kind in ("nominal", "ordinal")
    }
    if any("NaT" in own and any(map(_duration, own)) for own in texts.values()):
        raise refusal(peer, "it has NaT as a level among durations, and not as a gap")
    spellings = {at: _spellings(own) for at, own in texts.items()}
    levels = {at: list(own) for at, own in spellings.items()}
    names = list(peer.feature_names_in_)
    is_named = names != [f"feature_{at:04}" for at in range(len(names))]
    schema = schema_of(peer, names if is_named else None, len(names), levels, exact_float32=True)
    intercept = np.atleast_1d(peer.intercept_)
    terms = tuple(_table(peer, term, spellings) for term in range(len(peer.term_features_)))
    form, rows = Additive(intercept, terms), round(peer.bin_weights_[0].sum()) if terms else 0
    classes = getattr(peer, "classes_", None)
    loss = _loss(peer) if classes is None else usual_loss(_LINKS[peer.link_], len(classes))
    return Import(peer, schema, form, loss, classes, rows, texts)


def _loss(peer: Any) -> Loss:
    """An objective is written as "tweedie_deviance:variance_power=1.5", in any letter case."""
    objective, _, option = "".join((peer.objective or "rmse").lower().split()).partition(":")
    if objective not in _LOSSES:
        raise refusal(peer, f"its objective is {peer.objective!r}")
    return _LOSSES[objective](*map(float, re.findall(r"=([^,;]+)", option)))


def _spellings(texts: list[str]) -> dict[Level, str]:
    """From each of our levels to the peer's, which is a text, and for a boolean "0" or "1".

    A text that spells a date, a duration or a decimal may have been one, or just that text. Where
    we spell the two differently, both become levels.
    """
    if set(texts) == {"0", "1"}:
        return {text == "1": text for text in texts}
    found: dict[Level, str] = {text: text for text in texts}
    for text in texts:
        if level_text(level := _as_value(text)) not in found:
            found.setdefault(level, text)
    return found


def _as_value(text: str) -> Level:
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+-]*", text):
            return as_level(pd.Timestamp(text))
        if duration := _duration(text):
            return as_level(pd.Timedelta(duration))
        if re.fullmatch(r"-?\d+\.\d*0", text):
            return as_level(float(text))
    return text


def _duration(text: str) -> str | None:
    """NumPy cuts a duration's text short, as in "86400000000 microseco"."""
    if not (found := re.fullmatch(r"(-?\d+) ([a-z]+)", text)):
        return None
    is_cut = len(text) == _DURATION_LENGTH
    units = (one for one in _UNITS if one == found[2] or (is_cut and one.startswith(found[2])))
    return next((f"{found[1]} {unit}" for unit in units), None)


def _table(peer: Any, term: int, spellings: dict[int, dict[Level, str]]) -> Table:
    features = peer.term_features_[term]
    sides = (_axis(peer.bins_[at], at, len(features), spellings.get(at, {})) for at in features)
    axes, orders = zip(*sides, strict=True)
    cells = np.ix_(*orders)
    weight = peer.bin_weights_[term][cells]
    scores = peer.term_scores_[term][cells].reshape(*weight.shape, -1)
    # It keeps no counts or events, and the spread of its bags is not a standard error.
    return Table(axes, scores, Evidence(weight))


def _axis(
    bins: list[Any], feature: int, dimensions: int, spellings: dict[Level, str]
) -> tuple[Axis, Integers]:
    """Our axis, and where its bins are among the peer's, which run from missing to unseen."""
    own = bins[min(dimensions, len(bins)) - 1]
    if not isinstance(own, dict):
        return Intervals(feature, own), np.array([*range(1, len(own) + 2), 0])
    groups = LevelGroups(feature, np.array([own[text] - 1 for text in spellings.values()]))
    return groups, np.array([*range(1, groups.n_regular + 1), 0, -1])
