"""A task's usual metrics. One that the rows cannot give, such as the AUC of one class, is NaN."""

import numpy as np

from pellucid.algorithms.objectives import root_mean_square
from pellucid.forms.output import Link
from pellucid.inspection.evaluation.outcomes import Outcomes
from pellucid.runtime.arrays import Floats

_LEAST_CHANCE = 1e-15  # a pure leaf or rule gives a probability of zero


def metrics(found: Outcomes) -> dict[str, float]:
    with np.errstate(invalid="ignore", divide="ignore"):
        own = _of_quantity(found) if found.output.classes is None else _of_classes(found)
        if found.expected.shape[1] == 1 and found.output.link is not Link.IDENTITY:
            totals = (found.weight @ one[:, 0] for one in (found.actual, found.expected))
            own["actual / expected"] = float(np.divide(*totals))
    return {name: float(value) for name, value in own.items()}


def brier_scores(found: Outcomes) -> Floats:
    return ((found.actual - found.expected) ** 2).sum(axis=1)


def log_losses(found: Outcomes) -> Floats:
    chance = (found.actual * found.expected).sum(axis=1)
    if found.expected.shape[1] == 1:
        chance += (1 - found.y) * (1 - found.expected[:, 0])
    return -np.log(np.maximum(chance, _LEAST_CHANCE))


def deviances(found: Outcomes) -> Floats:
    return found.objective.losses(found.y, np.log(np.maximum(found.expected, 1e-100)))


def chosen_classes(found: Outcomes) -> Floats:
    if found.expected.shape[1] == 1:
        return (found.expected[:, 0] > found.output.threshold).astype(float)
    return found.expected.argmax(axis=1).astype(float)


def _of_classes(found: Outcomes) -> dict[str, float]:
    share, chosen = found.weight / found.weight.sum(), chosen_classes(found)
    label, is_right = found.y.astype(np.intp), chosen == found.y
    sizes, right = np.bincount(label, share, 2), np.bincount(label, share * is_right, 2)
    curves = [
        _cumulated(own, share * (1 - hit), share * hit)
        for own, hit in zip(found.expected.T, found.actual.T, strict=True)
        if 0 < hit.sum() < len(hit)
    ]
    own = {
        "log loss": share @ log_losses(found),
        "Brier score": share @ brier_scores(found),
        "AUC": np.mean([np.trapezoid(hits, misses) for misses, hits in curves] or np.nan),
        "accuracy": right.sum(),
        "balanced accuracy": (right / sizes)[sizes > 0].mean(),
    }
    if found.expected.shape[1] > 1:
        return own
    return own | {
        "Gini": 2 * own["AUC"] - 1,
        "KS": np.abs(curves[0][1] - curves[0][0]).max() if curves else np.nan,
        "precision": right[1] / (share @ chosen),
        "recall": right[1] / sizes[1],
    }


def _of_quantity(found: Outcomes) -> dict[str, float]:
    share, constant = found.weight / found.weight.sum(), found.with_constant()
    residual, spread = (found.y - one.expected[:, 0] for one in (found, constant))
    error = root_mean_square(residual, share)
    own = {"RMSE": error, "MAE": share @ np.abs(residual)}
    if found.output.link is not Link.LOG:
        return own | {"R²": 1 - np.divide(error, root_mean_square(spread, share) or np.nan) ** 2}
    deviance = share @ deviances(found)
    mass, events = _cumulated(found.rates[:, 0], share * found.exposure, share * found.y)
    return {
        found.objective.metric: deviance,
        "deviance explained": 1 - np.divide(deviance, (share @ deviances(constant)) or np.nan),
        **own,
        "Gini": 2 * np.trapezoid(events, mass) - 1,
    }


def _cumulated(rank: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The shares of two amounts that the highest ranks hold, from none to all. Ties go together."""
    place = np.unique(-rank, return_inverse=True)[1]
    a, b = (np.append(0, np.bincount(place, own).cumsum()) for own in (first, second))
    return a / a[-1], b / b[-1]
