"""The losses by name. A regression's loss that is listed here can be asked for and stored."""

from collections.abc import Mapping
from typing import Any, assert_never

from pellucid.losses import cox, deviances, robust
from pellucid.losses.base import Loss
from pellucid.losses.classes import BrierScore, LogLoss, MultinomialLoss
from pellucid.losses.links import Link
from pellucid.losses.negative_binomial import NegativeBinomial
from pellucid.losses.ordinal import Ordinal

_FITTED = (  # a new objective goes here
    deviances.SquaredError,
    deviances.Poisson,
    deviances.Gamma,
    deviances.Tweedie,
    NegativeBinomial,
    robust.AbsoluteError,
    robust.Quantile,
    robust.Huber,
    cox.Cox,
)
_IMPORTED = (robust.FixedHuber, robust.PseudoHuber, robust.Fair, robust.PercentageError)

OBJECTIVES: dict[str, type[Loss]] = {loss.name: loss for loss in _FITTED}
STORED: dict[str, type[Loss]] = OBJECTIVES | {
    one.name: one for one in (robust.Quantiles, Ordinal, *_IMPORTED)
}


def usual_loss(link: Link, classes: int = 2) -> Loss:
    match link:
        case Link.IDENTITY:
            return deviances.SquaredError()
        case Link.LOG:
            return deviances.Poisson()
        case Link.LOGIT | Link.SOFTMAX:
            return LogLoss() if classes == 2 else MultinomialLoss(classes)
        case Link.CUMULATIVE:  # that of the upper grades against the lower ones
            return LogLoss()
        case Link.SHARE:
            return BrierScore(1 if classes == 2 else classes)
        case Link.SORTED:
            raise ValueError("sorted scores need a loss that names their quantiles")
    assert_never(link)


def loss_in(parameters: Mapping[str, Any]) -> Loss | None:
    """The loss that a regressor's parameters name, if they have an objective."""
    if (name := parameters.get("objective")) is None:
        return None
    if name not in list(OBJECTIVES):
        raise ValueError("its objective is not the name of a loss")
    loss: Any = OBJECTIVES[name]
    if loss.option is None:
        return loss()
    if not isinstance(value := parameters.get(loss.option), int | float):
        raise ValueError(f"its {loss.option} is not a number")
    return loss(float(value))
