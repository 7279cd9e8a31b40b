"""`pellucid show`: a saved model as text, a table or a picture."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pellucid.cli import destinations, options
from pellucid.cli.options import flag
from pellucid.cli.terminal import note
from pellucid.runtime.errors import ParameterError

if TYPE_CHECKING:
    from pellucid.forms.fitted import Fitted

_READABLE_BINS = 50


def show(
    model: options.ModelFile,
    term: Annotated[
        str | None, flag("NAME", "Print every bin of a column, or of a pair or triple: 'a & b'.")
    ] = None,
    whole: Annotated[bool, typer.Option("--all", help="List every term, leaf or rule.")] = False,
    risks: Annotated[
        bool,
        typer.Option(
            "--risk-table",
            help="For a risk score or scorecard: give the risk at each total of points.",
        ),
    ] = False,
    at: Annotated[
        float | None, flag("TIME", "For the time to an event: by when --risk-table gives the risk.")
    ] = None,
    plot: Annotated[
        Path | None, flag("FILE", "Draw the term, tree, rules or importances as PNG, SVG or PDF.")
    ] = None,
    nodes: Annotated[
        int | None, flag("N", "Have --plot draw a tree as nodes, up to N leaves.", min=2, max=64)
    ] = None,
    table: Annotated[
        Path | None, flag("FILE", "Write the bins, rules or risks as CSV, TSV or Parquet.")
    ] = None,
    level: Annotated[
        float | None, flag("SHARE", "Add intervals of this level, such as 0.95, to --table.")
    ] = None,
) -> None:
    """Print a saved model, or draw it.

    Alone, it prints the summary. With --term, --plot and --table give that term alone. For one tree
    or a model of rules, --table writes the rules. Printed effects are rounded, and written ones are
    not.
    """
    destinations.check_outputs([plot, table], [model])
    destinations.check_picture_name(plot)
    destinations.check_table_name(table)
    from pellucid.storage.file import load

    if level is not None and not table:
        raise ParameterError("--level adds intervals to a table, so it needs --table FILE.")
    if nodes and not plot:
        raise ParameterError("--nodes is a way to draw a tree, so it needs --plot FILE.")
    if at is not None and not risks:
        raise ParameterError("--at is the time of a risk table, so it needs --risk-table.")
    fitted = load(model)
    if risks:
        if term is not None or plot:
            raise ParameterError(
                "--risk-table is of the whole model, and takes no --term or --plot."
            )
        return _show_risks(fitted, table, level, at)
    _check(fitted, term, table)
    if plot:
        _draw(fitted, term, nodes, plot)
    if table:
        _write_table(fitted, term, table, level)
    if not (plot or table):
        _print(fitted, term, whole)


def _check(fitted: "Fitted", term: str | None, table: Path | None) -> None:
    """The library refuses these too, but names Python's remedies."""
    from pellucid.forms.additive import Additive

    if isinstance(fitted.form, Additive):
        return
    if term is not None:
        raise ParameterError(
            "A model of rules or trees has no terms. Leave out --term, or see a column's effect "
            "with `pellucid inspect MODEL DATA --feature COL`."
        )
    if table and not fitted.form.is_listed:
        raise ParameterError("A model of many trees has no table. --all lists its importances.")


def _show_risks(fitted: "Fitted", path: Path | None, level: float | None, at: float | None) -> None:
    from pellucid.cli.outputs import write_frames
    from pellucid.inspection.risk_table import risk_table
    from pellucid.render.text.layout import visible
    from pellucid.render.text.risks import risk_lines

    if path:
        return write_frames([risk_table(fitted, **options.given(level=level, at=at))], path)
    print("\n".join(map(visible, risk_lines(fitted, at))))


def _draw(fitted: "Fitted", term: str | None, nodes: int | None, path: Path) -> None:
    from pellucid.cli.outputs import write_picture
    from pellucid.render.charts.figure import draw
    from pellucid.render.charts.models import model_chart
    from pellucid.render.charts.nodes import node_chart

    chart = node_chart(fitted, nodes) if nodes else model_chart(fitted, term)
    write_picture(partial(draw, chart), path, chart.size)


def _write_table(fitted: "Fitted", term: str | None, path: Path, level: float | None) -> None:
    from pellucid.cli.outputs import write_frames
    from pellucid.inspection.rules import rules
    from pellucid.inspection.table import model_table, term_table, with_intervals
    from pellucid.wording.names import find_term

    if term is not None:
        table = with_intervals(fitted, term_table(fitted, find_term(fitted, term)), level)
    elif fitted.form.is_listed:
        table = rules(fitted, None, **options.given(level=level))
    else:
        table = model_table(fitted, None, level)
    write_frames([table], path)


def _print(fitted: "Fitted", name: str | None, whole: bool) -> None:
    from pellucid.render.text.summary import summary
    from pellucid.render.text.terms import term_text
    from pellucid.wording.names import find_term

    if name is None:
        return print(summary(fitted, whole))
    term = find_term(fitted, name)
    print(term_text(fitted, term), flush=True)
    if (bins := math.prod(axis.n_bins for axis in term.axes)) > _READABLE_BINS and not term.bases:
        note(f"That is {bins:,} bins. --plot FILE draws them, and `pellucid simplify` merges them.")
