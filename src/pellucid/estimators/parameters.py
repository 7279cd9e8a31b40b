"""Checks the parameters that estimators share, and turns them into what algorithms take."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

from pellucid.algorithms.banding import BandLimits
from pellucid.data.options import by_column, is_list, position_of
from pellucid.data.targets import check_size
from pellucid.data.training import Training
from pellucid.data.values import as_level
from pellucid.losses.base import Loss
from pellucid.losses.custom import CheckedLoss, CustomLoss
from pellucid.losses.links import Link
from pellucid.losses.registry import OBJECTIVES, loss_in
from pellucid.losses.robust import Quantiles
from pellucid.runtime import checks
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.limits import MAX_BINS, MAX_LOG_OFFSET, MAX_LOG_TARGET, MAX_TARGET


def generator(random_state: Any) -> np.random.Generator:
    """A private generator. One that the user passed is copied, not advanced."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return np.random.default_rng(list(copy.deepcopy(random_state).bytes(16)))
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(checks.whole_number("random_state", random_state, 0))


def thread_count(n_jobs: Any) -> int:
    """As in scikit-learn: -1 is all usable cores, -2 all but one, and None joblib's setting."""
    wanted = joblib.effective_n_jobs(None) if n_jobs is None else n_jobs
    if not isinstance(wanted, Integral) or wanted == 0:
        raise ParameterError(f"n_jobs must be a number of threads, or -1 for all; not {n_jobs!r}.")
    return int(wanted) if int(wanted) > 0 else max(joblib.cpu_count() + 1 + int(wanted), 1)


def named_pairs(interactions: Any, training: Training) -> list[tuple[int, int]]:
    """The positions of the pairs that the user listed, each once."""
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for pair in interactions:
        if not is_list(pair) or len(pair) != 2:
            raise ParameterError(
                f"interactions lists {pair!r}, which is not a pair like ['age', 'income']. Only "
                "an EBM also takes three columns."
            )
        first, second = term_columns(pair, training)
        refuse_monotone((first, second), training, "Drop one of them, or fit an EBM.")
        pairs[frozenset((first, second))] = (first, second)
    return list(pairs.values())


def term_columns(term: Any, training: Training) -> tuple[int, ...]:
    """The positions of the columns in an item of `interactions`."""
    columns = tuple(position_of(name, training.schema.names, "interactions") for name in term)
    if len({*columns} & {*training.predictors}) < len(columns):
        kind, count = ("pair", "two") if len(columns) == 2 else ("triple", "three")
        raise ParameterError(
            f"The {kind} {term!r} needs {count} different columns, neither the exposure, nor "
            "another that has no effect of its own."
        )
    return columns


def refuse_monotone(columns: tuple[int, ...], training: Training, advice: str) -> None:
    names = training.schema.names
    for at in columns:
        if training.hints[at].direction:
            raise ParameterError(
                f"Column {names[at]!r} is monotone, so it cannot be in the term "
                f"{[names[one] for one in columns]}, which could undo the constraint. {advice}"
            )


def band_limits(training: Training, max_bins: Any, min_samples_bin: Any) -> dict[int, BandLimits]:
    """For the columns that either names, or for all if `min_samples_bin` is a share."""
    names = training.schema.names

    def named(option: Any, title: str) -> dict[int, Any]:
        entries = enumerate(by_column(option, title, names) if has_columns(option) else ())
        found = {at: entry for at, entry in entries if entry is not None}
        for at in found.keys() - {*training.predictors}:
            raise ParameterError(f"{title} names {names[at]!r}, which has no effect of its own.")
        return found

    most, least = named(max_bins, "max_bins"), named(min_samples_bin, "min_samples_bin")
    if is_share(min_samples_bin):
        least = dict.fromkeys(training.predictors, min_samples_bin)
    limits = {}
    for at in most.keys() | least.keys():
        own, size = BandLimits(), least.get(at, 1)
        if (count := most.get(at, None if has_columns(max_bins) else max_bins)) is not None:
            own = BandLimits(checks.whole_number(f"max_bins for {names[at]!r}", count, 2, MAX_BINS))
        if is_share(size):
            limits[at] = replace(own, share=float(size))
        else:
            limits[at] = replace(own, rows=row_count(size))
    return limits


def has_columns(option: Any) -> bool:
    return isinstance(option, Mapping) or is_list(option)


def is_share(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def row_count(value: Any) -> int:
    return checks.whole_number("min_samples_bin, unless a share below 1,", value, 1, 10**9)


def plain(value: Any) -> Any:
    """A parameter as data that JSON can hold, for the model's record."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if is_list(value):
        return [plain(item) for item in value]
    if isinstance(value, np.random.RandomState | np.random.Generator | CustomLoss):
        return type(value).__name__
    return None if value is None else as_level(value)


MEAN_OBJECTIVES = tuple(name for name, loss in OBJECTIVES.items() if loss.estimates_mean)
COUNT_OBJECTIVES = ("squared_error", "poisson", "negative_binomial")
TIMED_OBJECTIVES = tuple(name for name, loss in OBJECTIVES.items() if loss.is_timed)
LOSS_OPTIONS = {
    "tweedie_power": (1.5, 1, 2),
    "quantile": (0.5, 0.001, 0.999),
}  # default, least, most


def regression_loss(training: Training, offered: Collection[str], **given: Any) -> Loss:
    """`given` has those of `objective` and its options that the estimator takes."""
    objective = given.setdefault("objective", "squared_error")
    if (loss := custom_loss(objective, ("identity", "log"))) and offered is not OBJECTIVES:
        raise ParameterError("A loss of your own suits only the EBM and boosting.")
    name = loss.metric if loss else checks.choice("objective", objective, offered)
    for option, (default, least, most) in LOSS_OPTIONS.items():
        if is_list(value := given.get(option, default)) and option == "quantile":
            given[option] = [checks.number(option, one, least, most) for one in value]
        else:
            given[option] = checks.number(option, value, least, most)
        user = next(name for name, one in OBJECTIVES.items() if one.option == option)
        if given[option] != default and name != user:
            raise ParameterError(
                f"{option}={given[option]!r} needs objective={user!r}, not {name!r}."
            )
    if is_list(given["quantile"]):
        loss = Quantiles(given["quantile"])
    loss = loss or loss_in(given)
    assert loss is not None
    _check_targets(training, loss, name)
    return loss


def _check_targets(training: Training, loss: Loss, name: str) -> None:
    if training.schema.exposure is not None and not loss.link.multiplies:
        raise ParameterError(
            "exposure multiplies a rate, so it needs objective 'poisson' or another log link."
        )
    if training.schema.exposure is not None and loss.is_timed:
        raise ParameterError(
            f"Objective {name!r} takes no exposure: y has each row's time at risk."
        )
    for sample in filter(None, (training.sample, training.evaluation)):
        loss.check_targets(sample.y)
        sizes = {"target": sample.y, "exposure": training.exposure(sample)}
        for role, numbers in sizes.items() if loss.link.multiplies else ():
            check_size(numbers, f"Under a log link, the {role}", 1 / MAX_LOG_TARGET, MAX_LOG_TARGET)
    if loss.link.multiplies and not training.sample.y.any():
        raise DataError(
            f"The target is zero in every row, so objective {name!r} has no rate to fit."
        )


def check_offset(training: Training, loss: Loss) -> None:
    if (at := training.schema.offset) is None:
        return
    if loss.link.has_classes and loss.outputs > 1:
        raise ParameterError("offset is added to one score, so it needs two classes or a quantity.")
    if loss.link.has_units and isinstance(loss, CheckedLoss):
        raise ParameterError(
            "A loss of your own takes no offset under the identity link. If only its errors "
            "matter, subtract the offset from y."
        )
    most = MAX_TARGET if loss.link.has_units else MAX_LOG_OFFSET
    for sample in filter(None, (training.sample, training.evaluation)):
        if (size := np.abs(sample.columns[at]).max()) > most:
            advice = " It is on the score's scale, so take the logarithm of a premium or of odds."
            raise DataError(
                f"The offset {training.schema.names[at]!r} is limited to ±{most:g}, but reaches "
                f"{size:g}.{advice * (not loss.link.has_units)}"
            )


def custom_loss(objective: Any, links: tuple[str, ...]) -> Loss | None:
    """The user's own loss, if `objective` is one."""
    if isinstance(objective, type) and issubclass(objective, CustomLoss):
        raise ParameterError(f"objective takes a loss, not its class: {objective.__name__}().")
    if not isinstance(objective, CustomLoss):
        if callable(objective) or hasattr(objective, "gradient_hessian"):
            raise ParameterError("A loss of your own must extend pellucid.CustomLoss.")
        return None
    return CheckedLoss(objective, Link(checks.choice("link", objective.link, links)))
