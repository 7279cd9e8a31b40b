"""Chooses a page's sections, and writes it whole or not at all."""

import base64
import hashlib
import os
from dataclasses import replace
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from pellucid.data.training import Training
from pellucid.evaluation.current import read_current
from pellucid.evaluation.evaluate import Findings, Request, encoded, evaluate
from pellucid.evaluation.grouping import report_floor
from pellucid.forms.fitted import Fitted
from pellucid.inspection.risk_table import risk_table
from pellucid.render.charts.courses.base import Course
from pellucid.render.charts.description import Chart
from pellucid.render.charts.refits import instability_chart, term_range_chart
from pellucid.render.page.blocks import Card, Plot, Section, Stroke, table_of
from pellucid.render.page.bundle import Workbench, page_script
from pellucid.render.page.drawing import chart_card
from pellucid.render.page.glossary import key_of
from pellucid.render.page.interval_section import interval_section
from pellucid.render.page.model_sections import edits_section, model_sections, risk_card
from pellucid.render.page.row_sections import (
    chosen_rows,
    evaluation_section,
    explained_section,
    impact_section,
)
from pellucid.render.page.summary_section import summary_section
from pellucid.render.text.layout import visible
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.writing import replacing
from pellucid.scoring import given_rows

# A badge for the rows of an evaluation, and a caveat.
_TRAINING = "training rows", "The model was fitted on them, so these figures flatter it."
_HELD_OUT = "held-out rows", "They were declared to have had no part in the fit."
_UNDECLARED = "not declared held-out", "If the model was fitted on any of them, this flatters it."
_UNLABELLED = "no target", "They have no target, so only their stability is measured."
_OUT_OF_FOLD = (
    "held-out folds",
    (
        "Each was predicted by a fit that had not seen it. These figures chose the model, so they "
        "flatter it slightly."
    ),
)


def write_report(
    path: str | os.PathLike[str],
    fitted: Fitted,
    request: Request,
    held_out: bool,
    show_rows: Any,
    workbench: Workbench,
) -> None:
    """The arguments are those of `Model.report`."""
    if not isinstance(path, str | os.PathLike):
        raise ParameterError('The file to write comes first, as in report("report.html", X, y).')
    of_rows = request.y, request.by, request.reference, request.against, request.at
    if request.X is None and any(one is not None for one in of_rows):
        raise ParameterError("y, by, reference, against and at need the X that they belong to.")
    sections = [*model_sections(fitted), *workbench.sections]
    explained, summary = [], summary_section(fitted)
    if request.X is not None:
        frame, columns = X = encoded(fitted, request.X, request.y)
        wanted = chosen_rows(show_rows, frame.rows)
        current = read_current(fitted, request.against, request.X)
        request = request._replace(X=X, against=current)
        found = evaluate(fitted, request)
        sections += (evaluated := _evaluated(fitted, request, found, held_out))
        if request.y is not None:
            summary = summary_section(fitted, found, evaluated[0])
        given, kept = given_rows(fitted, columns, None, request.sample_weight)
        weight = np.zeros(frame.rows)
        weight[kept] = given.sample.weight
        explained = explained_section(fitted, columns, weight, wanted)
    sections += [*interval_section(fitted, request), *explained]
    title = f"{fitted.output.target or 'y'}: {fitted.record.learner}"
    _write(path, title, [summary, *sections, edits_section(fitted)], workbench.module)


def _evaluated(fitted: Fitted, request: Request, found: Findings, held_out: bool) -> list[Section]:
    if request.y is None and found.stability is None:
        return impact_section(found, _UNLABELLED[0])
    if found.is_training and held_out:
        raise ParameterError("These are the training rows, so they are not held out.")
    label = _TRAINING if found.is_training else _HELD_OUT if held_out else _UNDECLARED
    section = evaluation_section(fitted, found, *(_UNLABELLED if request.y is None else label))
    if fitted.output.points is not None and _may_count(fitted, found):
        rows = request.X.columns, request.y
        risks = risk_table(
            fitted, *rows, sample_weight=request.sample_weight, groups=request.groups
        )
        question = "Does it hold at each total?"
        section.cards.append(replace(risk_card(risks), title="Risk by total", question=question))
    return [section, *impact_section(found, section.badge)]


def _may_count(fitted: Fitted, found: Findings) -> bool:
    """The training rows' counts by total are the model's to show, or to withhold."""
    has_enough = found.rows >= report_floor(fitted)
    has_classes = found.metrics is not None and fitted.output.classes is not None
    return has_enough and has_classes and not found.is_training


def comparison_section(
    chart: Chart, results: pd.DataFrame, words: list[str], notes: list[str], calls: pd.DataFrame
) -> Section:
    """`calls` says how to fit each model that can be had."""
    card = chart_card(replace(chart, notes=["Lower and further left is better", *chart.notes]))
    cards = [replace(card, is_wide=True), Card("Every model", [table_of(results)], is_wide=True)]
    if len(calls):
        note = "the chosen model is shown below, and any other has a report of its own once fitted"
        table = table_of(calls, is_sortable=False)
        cards.append(Card("To go on with any of them", [table], note, is_wide=True))
    if notes:
        table = table_of(pd.DataFrame({"note": notes}), is_sortable=False)
        cards.append(Card("", [table], is_wide=True))
    return Section("comparison", "Which model?", words, cards)


def write_comparison(
    path: str | os.PathLike[str],
    compared: Section,
    chosen: tuple[Fitted, Findings, Training] | None,
) -> None:
    """`chosen` has the refitted model, its figures out of fold, and the table."""
    sections = [compared]
    if chosen is not None:
        fitted, found, training = chosen
        evaluation = evaluation_section(fitted, found, *_OUT_OF_FOLD)
        sections += [
            summary_section(fitted, found, evaluation),
            *model_sections(fitted),
            evaluation,
        ]
        sections += explained_section(fitted, training.sample.columns, training.sample.weight, 0)
    _write(path, "Comparison of models", sections)


def write_validation(
    path: str | os.PathLike[str], fitted: Fitted, words: list[str], *frames: pd.DataFrame
) -> None:
    """The frames are an `InternalValidation`'s, in its order."""
    metrics, terms, columns, rows = frames
    figures = Card("", [table_of(metrics, aligns=False, is_sortable=False)], is_wide=True)
    cards = [chart_card(instability_chart(fitted, rows)), Card("Columns", [table_of(columns)])]
    if len(terms):
        listing = term_range_chart(terms)
        table = listing.table.rename(columns={"importance": "typical effect"})
        cards.append(replace(chart_card(replace(listing, table=table)), is_wide=True))
    sections = [
        Section("validation", "Corrected for optimism", words[1:2], [figures]),
        Section("refits", "Stability", words[2:], cards),
    ]
    _write(path, words[0], [*sections, *model_sections(fitted)])


def write_replay(path: str | os.PathLike[str], course: Course, show_rows: bool) -> None:
    charts = course.pictures() if show_rows else [course.overview()] * (not course.tells_of_few)
    cards = [replace(chart_card(chart), is_wide=True) for chart in charts]
    words = [one for one in (course.words, course.finishing) if one]
    badge = "shows training rows" if show_rows else ""
    section = Section("learning", "How it was learned", words, cards, badge)
    title = f"{course.fitted.output.target or 'y'}: {course.fitted.record.learner}"
    _write(path, title, [section, *model_sections(course.fitted)])


def _write(
    path: str | os.PathLike[str], title: str, sections: list[Section], module: str = ""
) -> None:
    sheets, script = ["report.css", *["workbench.css"] * bool(module)], page_script(module)
    templates = files("pellucid.render.page") / "templates"
    style = "".join((templates / name).read_text("utf-8") for name in sheets)
    loader = jinja2.PackageLoader("pellucid.render.page")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["visible"] = visible
    environment.tests["plot"] = lambda block: isinstance(block, Plot)
    environment.tests["stroke"] = lambda sample: isinstance(sample, Stroke)
    environment.filters["key"] = key_of
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    # The page's policy lets no other script run, and nothing load.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template("page.html").render(
        title=title, sections=sections, style=style, script=script, digest=digest
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "backslashreplace", "\n")
