"""Settles what a table's numbers add up to: its loss, its classes and any scale of points."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.schema import Level
from pellucid.data.targets import find_classes
from pellucid.editing.scorecard import points_scale
from pellucid.forms.output import Output
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.losses.registry import OBJECTIVES, loss_in, usual_loss
from pellucid.losses.robust import Quantiles
from pellucid.runtime import checks
from pellucid.runtime.errors import DataError, ParameterError, listing
from pellucid.wording.names import class_position
from pellucid.workflows.tariffs.bands import NUMBER, WHOLE
from pellucid.workflows.tariffs.lines import Lines

_OPPOSITES: dict[str, list[Level]] = {"True": [False, True], "1": [0, 1], "yes": ["no", "yes"]}


@dataclass(frozen=True)
class Meaning:
    """The arguments decide, then the table, and then any model whose frame it is."""

    table: Lines
    given: dict[str, Any]
    known: Output | None

    def output(self) -> Output:
        unit, known = self.table.unit, self.known
        if known and (unit == "points") != (known.points is not None):
            return replace(self, known=None).output()
        classes = self._classes()
        output = replace(
            known or Output(usual_loss(Link.IDENTITY)), loss=self._loss(classes), classes=classes
        )
        if not output.loss.is_timed:
            output = replace(output, hazard=None)
        elif not output.hazard or any(curve.stratum for curve in output.hazard.curves):
            raise ParameterError(
                "A table holds no baseline hazard or strata. Change the numbers of a survival "
                "model in its workbook, from to_excel, and read that."
            )
        if unit == "relativity" and not output.link.multiplies:
            raise ParameterError(
                "Relativities need an objective with a log link, such as 'poisson'."
            )
        output = replace(output, target=self.given.get("target", output.target))
        output = self._with_threshold(output)
        scale = [name for name in ("points", "odds", "pdo", "good") if name in self.given]
        if unit != "points" and scale:
            raise ParameterError(f"{listing(scale)} is for a table of points.")
        return self._with_points(output) if unit == "points" and (scale or not known) else output

    def _labels(self, role: str) -> list[str]:
        """Our own tables name classes. In a typed one, "class" is more often a rating class."""
        texts = (
            getattr(line, role) for line in self.table.lines if self.table.is_ours or not line.term
        )
        return list(dict.fromkeys(filter(None, texts)))

    def _with_threshold(self, output: Output) -> Output:
        if not (self.table.is_ours and (texts := self._labels("threshold"))):
            return output
        number = texts[0].replace(",", ".")
        threshold = float(number) if re.fullmatch(NUMBER, number) else np.nan
        if texts[1:] or output.positive_class is None or not 0 <= threshold <= 1:
            raise DataError(f"two classes have one threshold, from 0 to 1; not {listing(texts)}.")
        return replace(output, threshold=threshold)

    def _classes(self) -> Any:
        labels, listed = self._labels("label"), self.given.get("classes")
        if listed is not None and self.known and self.known.grades is not None:
            raise ParameterError("The workbook names its grades, so it takes no classes.")
        if listed is None and self.known:
            return self.known.classes
        if listed is None and len(labels) == 1 and not (listed := _OPPOSITES.get(labels[0])):
            raise ParameterError(
                f"The table names only the class {labels[0]!r}. Give both, as in "
                f"classes=['other', {labels[0]!r}]."
            )
        if listed is None and labels:
            is_whole = all(re.fullmatch(WHOLE, label) for label in labels)
            listed = list(map(int, labels)) if is_whole else labels
        if listed is None:
            if self.table.unit != "points":
                return None
            listed = [0, 1]
        if isinstance(listed, str) or not np.iterable(listed):
            raise ParameterError(f"classes must be a list of labels, not {listed!r}.")
        classes = find_classes(pd.Series(list(listed) * 2))
        if len(classes) > 2:
            return classes
        positive = class_position(classes, labels[0] if labels else list(listed)[-1])
        if labels[1:]:
            raise DataError(f"of two classes, lines speak of one, and not of {listing(labels)}.")
        return classes[[1 - positive, positive]]

    def _loss(self, classes: Any) -> Loss:
        objective = self.given.get("objective")
        if classes is not None:
            if objective is not None:
                raise ParameterError("objective is for a quantity, and this table is of classes.")
            known = self.known
            return known.loss if known and known.loss.cuts else usual_loss(Link.LOGIT, len(classes))
        for option, name in ("tweedie_power", "tweedie"), ("quantile", "quantile"):
            if option in self.given and objective != name:
                raise ParameterError(f"{option} needs objective={name!r}.")
        if objective is not None:
            loss: Any = OBJECTIVES[checks.choice("objective", objective, OBJECTIVES)]
            return (loss_in(self.given) if loss.option in self.given else None) or loss()
        return self.known.loss if self.known else self._implied_loss()

    def _implied_loss(self) -> Loss:
        if levels := self._labels("quantile"):
            return Quantiles(tuple(float(one.replace(",", ".")) for one in levels))
        if self.table.unit == "effect":
            raise ParameterError(
                "Say what the effects add up to: classes=[0, 1] for log-odds, objective='poisson' "
                "for a logarithm, or objective='squared_error' for the quantity itself."
            )
        if self.table.is_ours:
            raise ParameterError(
                "This table does not say by which loss its model was fitted. Give objective="
                "'poisson', 'gamma' or 'tweedie', by which it will be evaluated and refitted."
            )
        return usual_loss(Link.LOG)

    def _with_points(self, output: Output) -> Output:
        if output.positive_class is None:
            raise ParameterError("A scorecard has two classes.")
        if not {"points", "odds", "pdo"} <= self.given.keys():
            raise ParameterError(
                "Points give probabilities only on a scale. Give all of points, odds and pdo, as "
                "in points=600, odds=50, pdo=20."
            )
        good = self.given.get("good", next(iter(self._labels("good")), None))
        usual = int(output.names_positive_good)
        position = usual if good is None else class_position(output.classes, good)
        points, odds, pdo = (self.given[name] for name in ("points", "odds", "pdo"))
        return replace(output, points=points_scale(points, odds, pdo, position))
