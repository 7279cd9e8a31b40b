"""A model, or one of its terms, in words."""

import numpy as np
import pandas as pd

from pellucid.data.schema import Level, level_text
from pellucid.forms.fitted import Fitted, Validation
from pellucid.forms.output import Link
from pellucid.forms.terms import Table
from pellucid.inspection.importances import mean_size, training_weight
from pellucid.inspection.table import term_table
from pellucid.inspection.wording import bin_label, quoted, term_name
from pellucid.views.text import aligned, clipped, counted, rounded, visible

MAIN_TERMS = 10


def summary(fitted: Fitted, most: int = MAIN_TERMS) -> str:
    """What the model predicts, how well, and its main terms."""
    tables = sorted(fitted.form.tables.values(), key=lambda table: -mean_size(table).mean())
    pairs = sum(len(table.axes) == 2 for table in tables)
    record = fitted.record
    lines = [
        f"{record.learner}: {counted(len(tables) - pairs, 'shape')} and {counted(pairs, 'pair')}, "
        f"fitted on {counted(record.rows, 'row')}",
        _formula(fitted),
        *([] if record.validation is None else _validation(record.validation)),
        "",
        *_main_terms(fitted, tables[:most]),
    ]
    if len(tables) > most:
        lines.append(f"and {counted(len(tables) - most, 'smaller term')}")
    return "\n".join(map(visible, lines))


def scale_name(fitted: Fitted, label: Level | None = None) -> str:
    """What a score is, for example `log-odds of churn = "yes"`."""
    output = fitted.output
    target = output.target or "y"
    if output.classes is None:
        return f"log of {target}" if output.link is Link.LOG else target
    if output.link is Link.LOGIT:
        positive = output.classes.tolist()[1] if label is None else label
        return f"log-odds of {target} = {quoted(positive)}"
    return (
        f"score of each {target} class" if label is None else f"score of {target} = {quoted(label)}"
    )


def _formula(fitted: Fitted) -> str:
    intercept, schema = fitted.form.intercept, fitted.schema
    start = rounded(intercept[0]) if len(intercept) == 1 else "its intercept"
    offset = "" if schema.exposure is None else f" + log({schema.names[schema.exposure]})"
    return f"Predicts the {scale_name(fitted)} as {start}{offset} + one effect from each term"


def _validation(validation: Validation) -> list[str]:
    return [
        f"Validation {validation.metric} ({validation.source}): {rounded(validation.loss)}, "
        f"against {rounded(validation.constant_loss)} for a constant",
        "  A little optimistic, as the same rows guided the fit. It is not a test score.",
    ]


def _main_terms(fitted: Fitted, tables: list[Table]) -> list[str]:
    by_class = ["class"] if fitted.output.link is Link.SOFTMAX else []
    header = ["term", "importance", *by_class, "lowest", "at", "highest", "at"]
    right = [False, True, *(False for _ in by_class), True, False, True, False]
    return aligned([header, *(_term_line(fitted, table) for table in tables)], right)


def _term_line(fitted: Fitted, table: Table) -> list[str]:
    """A term's extremes among the bins that hold rows, for the class that it moves most."""
    sizes, classes = mean_size(table), fitted.output.classes
    output = int(sizes.argmax())
    line = [clipped(term_name(fitted.schema, table), 30), rounded(sizes.mean())]
    if classes is not None and len(sizes) > 1:
        line.append(clipped(level_text(classes.tolist()[output]), 12))
    scores = np.where(training_weight(table) > 0, table.scores[..., output], np.nan)
    for extreme in (np.nanargmin(scores), np.nanargmax(scores)):
        where = ""  # a pair's cell is too long for a line, and a flat shape has no extreme
        if len(table.axes) == 1 and sizes.any():
            bin = table.axes[0].conditions()[extreme]
            where = clipped(bin_label(fitted.schema, bin), 40 if bin.interval else 16)
        line += [rounded(scores.flat[extreme], "+"), where]
    return line


def term_text(fitted: Fitted, table: Table) -> str:
    """Every bin of one term. Cuts are exact; the other numbers are rounded for reading."""
    frame = term_table(fitted, table).drop(columns="term").dropna(axis=1, how="all")
    if "weight" in frame and (frame["weight"] == frame["rows"]).all():
        frame = frame.drop(columns="weight")
    is_number = [name not in ("class", "bin") for name in frame.columns]
    columns = [
        _column_text(frame[name], number) for name, number in zip(frame, is_number, strict=True)
    ]
    title = f"{term_name(fitted.schema, table)}: effect on the {scale_name(fitted)}"
    return "\n".join([visible(title), *aligned(list(zip(*columns, strict=True)), is_number)])


def _column_text(column: pd.Series, is_number: bool) -> list[str]:
    return [str(column.name), *map(rounded if is_number else level_text, column.tolist())]
