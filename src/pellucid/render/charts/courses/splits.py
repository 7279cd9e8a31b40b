"""A tree's splits, and the gains of those that it might have made instead."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.algorithms.gains import Gains, NodeSplits
from pellucid.algorithms.learning import Lesson
from pellucid.algorithms.optimal_trees.tree import OptimalCart
from pellucid.algorithms.trees.state import ENTROPY, ERROR, POISSON
from pellucid.algorithms.trees.tree import Cart
from pellucid.forms.fitted import Fitted
from pellucid.forms.trees import Trees
from pellucid.render.charts.courses.base import SHOWN_STEPS, Course, View
from pellucid.render.charts.description import (
    BLACK,
    Bars,
    Chart,
    ChartAxis,
    Dots,
    Labels,
    Line,
    Listing,
    Mark,
    column_axis,
    lanes,
    limits_around,
)
from pellucid.render.charts.nodes import node_chart
from pellucid.render.charts.regions import usual_span
from pellucid.render.text.layout import clipped, clipped_test, counted, rounded
from pellucid.render.text.trees import outline
from pellucid.runtime.arrays import Floats
from pellucid.wording.conditions import brief_labels

_FEW_POINTS, _MOST_POINTS = 50, 1000
_IMPURITIES = {ENTROPY: "entropy (bits)", ERROR: "error rate", POISSON: "half the Poisson deviance"}


class SplitCourse(Course):
    words = "At each node the tree tries every cut of every column, and compares their gains."

    def __init__(self, lesson: Lesson, fitted: Fitted, cart: Cart) -> None:
        super().__init__(lesson, fitted)
        assert isinstance(fitted.form, Trees)
        self._cart, [tree] = cart, fitted.form.trees
        tests = {
            int(tree.parent[one.node]): one.test.removeprefix("if ")
            for one in outline(fitted, fitted.form, None)
            if one.condition is not None
        }
        self._tree, self._tests, nodes = tree, tests, np.array(sorted(tests), int)
        self.steps = pd.DataFrame(
            {
                "node": nodes,
                "depth": tree.depth[nodes],
                "rows": tree.rows[nodes],
                "column": [self.schema.names[at] for at in tree.feature[nodes]],
                "test": [tests[node] for node in nodes],
            }
        )

    @property
    def numbers(self) -> list[int]:
        """A leaf has gains too, which were not worth a split."""
        return list(range(len(self._tree.left)))

    def overview(self) -> Chart:
        return node_chart(self.fitted)

    def highlights(self, columns: tuple[object, ...], step: int | None) -> list[View]:
        views = []
        for node in sorted(self._tests)[: SHOWN_STEPS - 1] if step is None else [step]:
            own = [self.schema.names[self._tree.feature[node]]] if node in self._tests else []
            views += [View((), node), *(View((name,), node) for name in columns or own)]
        return views

    def detail(self, columns: list[int], step: int | None, output: int) -> Chart | Listing:
        splits = NodeSplits(self._cart, self._tree, int(step or 0))
        chart: Chart | Listing
        if columns:
            found = [own := splits.of(at := columns[0])]
            has_levels = self.schema.features[at].kind.has_levels
            chart = self._levels(at, own) if has_levels else self._curve(splits, at, own)
        else:
            found = [splits.of(at) for at in self.training.predictors]
            chart = self._columns(found)
        notes = [
            *chart.notes,
            "a gain among many levels counts for less, as chance gives some of it"
            * any(one.is_discounted for one in found),
            "an optimal search looks ahead, and may pass over the highest gain"
            * isinstance(self._cart, OptimalCart),
        ]
        title = f"Node {splits.node}, {counted(int(self._tree.rows[splits.node]), 'row')}"
        return replace(chart, title=f"{title}: {chart.title}", notes=notes)

    def _gain_axis(self, gains: Floats) -> ChartAxis:
        usual = "variance" if self.training.classes is None else "Gini impurity"
        title = f"gain: fall in {_IMPURITIES.get(self._cart.settings.criterion, usual)}"
        return ChartAxis(title, (0, 1.25 * (np.nan_to_num(gains).max(initial=0) or 1)))

    def _bars(self, title: str, table: pd.DataFrame, made: int | None, text: str) -> Listing:
        """With words beside the one that the tree chose."""
        gains, at = table["gain"].to_numpy(), lanes(len(table))
        chosen, priority = at == made, np.nan_to_num(gains, nan=-1)
        marks: list[Mark] = [
            Bars(at[chosen], gains[chosen]),
            Bars(at[~chosen], gains[~chosen], is_faint=True),
            Labels(at[chosen], gains[chosen], np.full(chosen.sum(), text), (1, 0), colour=BLACK),
        ]
        table = table.assign(split=np.where(chosen, text, ""))
        priority[chosen] = np.inf
        return Listing(title, table, self._gain_axis(gains), marks, priority=priority)

    def _columns(self, found: list[Gains]) -> Listing:
        names = [self.schema.names[at] for at in self.training.predictors]
        best = np.array([one.best for one in found])
        order = np.argsort(-best, kind="stable")
        made = next((line for line, at in enumerate(order) if found[at].made is not None), None)
        table = pd.DataFrame({"column": names, "gain": best}).take(order)
        return replace(self._bars("each column's best cut", table, made, "chosen"), lesser="column")

    def _levels(self, at: int, found: Gains) -> Listing:
        reading = self._cart.columns.readings[at]
        labels = brief_labels(self.schema, reading.axis)
        table = pd.DataFrame({"cut after": [labels[code] for code in found.codes]})
        table["gain"] = found.gains
        listing = self._bars(self.schema.names[at], table, found.made, "the tree's cut")
        note = "each bar parts its level, and those above it, from the rest"
        return replace(listing, notes=[note], lesser="other level")

    def _curve(self, splits: NodeSplits, at: int, found: Gains) -> Chart:
        feature, cuts = self.schema.features[at], splits.thresholds(at, found)
        x = column_axis(feature.name, feature.kind, np.ptp(cuts) if len(cuts) else 0)
        cuts, gains, y = cuts / x.unit, found.gains[: len(cuts)], self._gain_axis(found.gains)
        shown = _peaks(gains)
        marks: list[Mark] = [Line(cuts[shown], gains[shown])]
        if len(cuts) <= _FEW_POINTS:
            marks.append(Dots(cuts, gains, size=3.5))
        ends, notes = usual_span(cuts), []
        if not np.isnan(apart := replace(found, gains=found.gains[len(cuts) :]).best):
            y = replace(y, guides=[apart])
            notes.append("dashed across: parting only the gaps and special values from the rest")
        if found.made is not None and found.made < len(cuts):
            place, gain = cuts[found.made, None], gains[found.made, None]
            x, ends = replace(x, guides=place.tolist()), np.append(ends, place)
            test = clipped_test(self._tests[splits.node], 44)
            side = 1 if place[0] < ends[:2].mean() else -1
            marks.append(Dots(place, gain, colour=BLACK, size=8))
            text = np.array([f"the tree's split: {test}\ngain {rounded(gain[0], digits=3)}"])
            marks.append(Labels(place, gain, text, (side, 1), colour=BLACK))
        elif test := self._tests.get(splits.node, ""):
            notes.append(f"the tree chose {clipped_test(test, 44)}")
        if np.isnan(found.best):
            notes.append("no cut is allowed here")
        x = replace(x, limits=limits_around(ends, 0.01, 0.01))
        return Chart(f"cuts of {clipped(feature.name, 32)}", x, y, marks, notes=notes)


def _peaks(gains: Floats) -> list[int]:
    """Of very many cuts, the best in each short run."""
    runs = np.array_split(np.arange(len(gains)), _MOST_POINTS)
    return [run[np.nan_to_num(gains[run], nan=-1).argmax()] for run in runs if len(run)]
