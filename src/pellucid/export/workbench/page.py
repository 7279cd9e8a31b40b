"""The sections on which a reader tries cases and edits, and the module that drives them.

The keys of the data are those of render/page/scripts/generated.d.ts.
"""

from dataclasses import asdict
from typing import Any, assert_never

import numpy as np

from pellucid.data.schema import level_text
from pellucid.editing.edits import MAX_EDITS
from pellucid.editing.lost_spread import depends_on_spread
from pellucid.editing.rescoring import LARGEST, MOST_POINTS
from pellucid.evaluation.grouping import report_floor
from pellucid.export.javascript import literal
from pellucid.export.workbench.columns import column_data
from pellucid.export.workbench.counterfactuals import counterfactual_data
from pellucid.export.workbench.offers import rule_offers, term_offers, threshold_offer
from pellucid.export.workbench.scorer import scorer
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, survival_tree
from pellucid.forms.paths import branch_condition
from pellucid.forms.rules import Rules
from pellucid.forms.trees import Trees
from pellucid.render.page.blocks import Section
from pellucid.render.page.bundle import Workbench
from pellucid.render.text.layout import visible
from pellucid.runtime.errors import ParameterError
from pellucid.wording.caveats import risk_caveats
from pellucid.wording.conditions import clause_text, worded_schema
from pellucid.wording.names import event_name, factor_title, scale_name, term_names

_MOST_NUMBERS = 40_000  # in a model's terms, or 20,000 nodes: about a megabyte of the page
_WHAT_IF = (
    "Change any value to see what the model predicts, and why. The case starts with a middle "
    "value for each column, and is taken from no training row. An empty field is a missing value."
)
_EDITOR = (
    "Try corrections, and see them at once in What if. The model's file stays as it is until you "
    "save the edits and apply them."
)
_ON_REQUEST = "To try cases here anyway, write the report with what_if=True, or --what-if."


def workbench(fitted: Fitted, is_wanted: bool | None) -> Workbench:
    if is_wanted not in (None, True, False):
        raise ParameterError(f"what_if must be True, False or None, not {is_wanted!r}.")
    if is_wanted is False:
        return Workbench()
    if is_wanted is None and (why := _reason_to_leave_out(fitted)):
        return Workbench([Section("what-if", "What if", [f"{why} {_ON_REQUEST}"])])
    try:
        code = scorer(fitted)
    except ParameterError as error:
        return Workbench([Section("what-if", "What if", [str(error)])])
    data = page_data(fitted)
    sections = [Section("what-if", "What if", [_WHAT_IF, *risk_caveats(fitted.record)])]
    if data["threshold"] or any("drop" in part for part in data["parts"]):
        sections.append(Section("editor", "Try edits", [_EDITOR]))
    return Workbench(sections, f"{code}export const model = {literal(data)};\n")


def _reason_to_leave_out(fitted: Fitted) -> str:
    trees = fitted.form.trees if isinstance(fitted.form, Trees) else ()
    size = sum(tree.value.size + len(tree.left) for tree in trees)
    size += sum(term.coefficients.size for term in fitted.form.learned_terms.values())
    if size > _MOST_NUMBERS:
        return "This model would make the page large, so the page does not score with it."
    floor = report_floor(fitted)
    if not fitted.form.is_listed and any(tree.rows.min() < floor for tree in trees):
        return f"Some leaves may tell of fewer than {floor} rows, so the page leaves them out."
    return ""


def page_data(fitted: Fitted) -> dict[str, Any]:
    names = zip(term_names(fitted), fitted.form.parts, strict=True)
    parts = [{"name": visible(name), "features": features} for name, features in names]
    offers, own = _of_form(fitted)
    return {
        "columns": column_data(fitted),
        "parts": [part | offers.get(at, {}) for at, part in enumerate(parts)],
        "baseline": fitted.form.baseline.tolist(),
        "output": _output(fitted),
        "threshold": threshold_offer(fitted),
        "constraints": [],
        "counterfactuals": counterfactual_data(fitted),
        "limits": {
            "effect": LARGEST if fitted.output.points is None else MOST_POINTS,
            "edits": MAX_EDITS,
        },
        **own,
    }


def _of_form(fitted: Fitted) -> tuple[dict[int, Any], dict[str, Any]]:
    """What it adds to each part, and to the whole."""
    match form := fitted.form:
        case Additive():
            offers, constraints = term_offers(fitted, form)
            for at, term in form.learned_terms.items():
                offers[at] |= {"unmet": term.scores[0].tolist()} if term.rule else {}
            return offers, {"form": "terms", "constraints": constraints}
        case Rules():
            offers = rule_offers(form)
            for at, values in enumerate(form.values.tolist()):
                offers[at] = offers.get(at, {}) | {"values": values}
            return offers, {"form": "rules" if form.votes is None else "votes"}
        case Trees():
            return {}, _trees(fitted, form)
        case _:
            assert_never(form)


def _trees(fitted: Fitted, form: Trees) -> dict[str, Any]:
    trees: list[dict[str, Any]] = [
        {
            "left": tree.left.tolist(),
            "feature": tree.feature.tolist(),
            "values": (tree.value / form.divisor).ravel().tolist(),
            "output": tree.output,
        }
        for tree in form.trees
    ]
    if form.is_single:
        [tree], schema = form.trees, worded_schema(fitted)
        tests = (branch_condition(form.readings, tree, at) for at in range(1, len(tree.left)))
        trees[0]["path"] = {
            "texts": ["all rows", *(visible(clause_text(schema, one)) for one in tests)],
            "means": np.asarray(fitted.output.mean(tree.value + form.intercept)).tolist(),
            "rows": tree.rows.tolist(),
        }
    return {"form": "trees", "trees": trees, "offsets": [one.feature for one in form.offsets]}


def _output(fitted: Fitted) -> dict[str, Any]:
    output = fitted.output
    classes = [] if output.classes is None else output.classes.tolist()
    labels = [None] if output.labels is None else output.labels.tolist()
    return {
        "target": visible(output.target or "y"),
        "classes": [visible(level_text(one)) for one in classes],
        "quantiles": output.loss.quantiles or [output.loss.quantile] * bool(output.loss.quantile),
        "toward": [None if one is None else level_text(one) for one in labels],
        "scales": [visible(scale_name(fitted, one)) for one in labels],
        "multiplies": factor_title(output) is not None,
        "dependsOnSpread": depends_on_spread(output),
        "good": None if output.points is None else int(output.sign > 0),
        "hazard": output.hazard and asdict(output.hazard) | _of_survival(fitted),
    }


def _of_survival(fitted: Fitted) -> dict[str, Any]:
    return {
        "event": visible(event_name(fitted.output)),
        "strata": fitted.schema.strata,
        "isByLeaf": survival_tree(fitted) is not None,
    }
