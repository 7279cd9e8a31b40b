"""The section that opens a page: what the model predicts, how well, and from what."""

import pandas as pd

from pellucid.evaluation.evaluate import Findings
from pellucid.evaluation.grouping import report_floor
from pellucid.evaluation.survival.metrics import HARRELL
from pellucid.forms.fitted import Fitted
from pellucid.render.page.blocks import Card, Section
from pellucid.render.page.glossary import meaning
from pellucid.render.page.model_sections import ranked_columns
from pellucid.render.text.layout import joined, percent, rounded
from pellucid.wording.caveats import risk_caveats
from pellucid.wording.conditions import quoted
from pellucid.wording.names import class_text, decision_text, event_name, scale_name

_LEADING = ("AUC", HARRELL, "R²", "Gini")  # the first that a task has speaks for it
_NAMED_COLUMNS, _NAMED_CLASSES = 3, 8


def summary_section(
    fitted: Fitted, found: Findings | None = None, evaluation: Section | None = None
) -> Section:
    """The `evaluation` shows the findings, and opens by saying whose rows they are."""
    rows = "" if evaluation is None else evaluation.words[0]
    cards = [_prediction(fitted), _quality(fitted, found, rows), _drivers(fitted)]
    return Section("summary", "At a glance", [], cards)


def _prediction(fitted: Fitted) -> Card:
    output, schema, target = fitted.output, fitted.schema, fitted.output.target or "y"
    if output.hazard:
        lead, words = f"The risk of {event_name(output)} over time", []
    elif output.positive_class is not None:
        lead = f"The probability of {class_text(output, output.positive_class)}"
        words = [f"{decision_text(output)}."]
    elif output.classes is not None:
        lead, labels = f"The probability of each class of {target}", output.classes.tolist()
        named = list(map(quoted, labels[:_NAMED_CLASSES]))
        more = [f"{len(labels) - len(named)} more"] * (len(labels) > len(named))
        kind = "classes" if output.grades is None else "grades, from the lowest,"
        words = [f"The {kind} are {joined(named + more)}."]
    else:
        subject = scale_name(fitted).removeprefix("log of ")
        lead, words = f"The {'expected ' * output.loss.estimates_mean}{subject}", []
    if schema.exposure is not None:
        words.append(f"It is a rate, multiplied by the row's {schema.names[schema.exposure]}.")
    words += risk_caveats(fitted.record)
    return Card("What it predicts", [], " ".join(words), lead=lead)


def _quality(fitted: Fitted, found: Findings | None, rows: str) -> Card:
    lead, words = "Not measured", "Give the report some rows that the model has not seen."
    validation, fidelity = fitted.record.validation, fitted.record.fidelity
    if found is not None and found.metrics is not None and found.rows >= report_floor(fitted):
        if len(metrics := found.metrics.dropna(subset="value")):
            lead, words = _leading_metric(metrics.set_index("metric"))
            words += f" {rows}"
    elif fidelity is not None:
        words = f"It was fitted to follow {fidelity.teacher}. The next section says how closely."
    elif validation is not None and not validation.is_outdated:
        lead = f"{validation.metric} {rounded(validation.loss, digits=3)}"
        words = (
            f"A constant has {rounded(validation.constant_loss, digits=3)}. "
            f"{meaning(validation.metric)} This is from the fit's validation, and no test score."
        )
    return Card("How well", [], words, lead=lead)


def _leading_metric(metrics: pd.DataFrame) -> tuple[str, str]:
    name = next((one for one in _LEADING if one in metrics.index), metrics.index[0])
    line = metrics.loc[name, ["value", "lower", "upper"]].dropna()
    value, *ends = (rounded(one, digits=3) for one in line)
    interval = f" Its 95% interval is {' to '.join(ends)}." * (len(ends) == 2)
    return f"{name} {value}", meaning(name) + interval


def _drivers(fitted: Fitted) -> Card:
    if not len(ranked := ranked_columns(fitted)):
        lead = "Unknown until rows are counted" if fitted.form.used_columns else "No column"
        return Card("What drives it", [], lead=lead)
    main, sizes = ranked[:_NAMED_COLUMNS], ranked["importance"]
    words = "No other column has an effect."
    if len(ranked) > len(main):
        share = percent(main["importance"].sum() / sizes.sum())
        words = f"These have {share} of the importance of the {len(ranked):,} columns that it uses."
    return Card("What drives it", [], words, lead=joined(main["column"].tolist()))
