"""`pellucid predict`: a line of results for each row of a file, of any size."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pellucid.cli import destinations, options
from pellucid.cli.imports import importing
from pellucid.cli.options import ReadArguments, flag, with_shared_flags
from pellucid.cli.terminal import showing_progress
from pellucid.runtime.errors import ParameterError, noted_once
from pellucid.runtime.progress import report

if TYPE_CHECKING:
    from pandas import DataFrame

    from pellucid.data.schema import Schema
    from pellucid.forms.fitted import Fitted
    from pellucid.runtime.arrays import Array


@with_shared_flags
def predict(
    model: options.ModelFile,
    data: options.LargeData,
    out: options.Results = None,
    interval: Annotated[
        float | None,
        flag(
            "LEVEL",
            "For a regression: add the lower and upper limits of a prediction interval of this "
            "level, such as 0.9.",
        ),
    ] = None,
    at: options.Horizons = None,
    reasons: Annotated[int, flag("K", "Add each row's K strongest reasons.", min=0)] = 0,
    toward: options.Toward = None,
    reference: options.ReferenceFlag = None,
    keep: options.Keep = None,
    scheduler: options.Scheduler = None,
    *,
    reading: ReadArguments,
) -> None:
    """Score each row of a table with a saved model.

    It writes a line for each row, in order: the --keep columns, prediction, a probability_LABEL for
    each class, a scorecard's points, the rule that fired in a model of rules, and then reason_1,
    reason_1_effect and so on.

    The file is read as fit read its own, unless flags say otherwise. It may be of any size, and may
    lack the columns that the model does not use. A large one is read in parts, so after a fault
    standard output holds the rows before it.
    """
    destinations.check_outputs([out], [model, data])
    destinations.check_table_name(out)
    if not reasons and (idle := options.given(toward=toward, reference=reference)):
        raise ParameterError(f"--{next(iter(idle))} directs the reasons, so it needs --reasons K.")
    with showing_progress("Scoring"):
        with importing():
            from pellucid.cli.outputs import write_frames
            from pellucid.storage.file import load

        scorer = _Scorer(load(model), reasons, reference or "mean", toward, interval, at)
        rest = _scored_frames(data, reading | {"keep": keep or []}, scorer, scheduler)
        scored = itertools.chain([next(rest)], rest)  # the inputs are opened before the output
        if out:
            return write_frames(scored, out)
    write_frames(scored, None)  # where a spinner would be in the way


def _scored_frames(
    data: Path, reading: ReadArguments, scorer: "_Scorer", scheduler: str | None
) -> Iterator["DataFrame"]:
    """The results, a few rows at a time."""
    from pellucid.cli.inputs import client_at
    from pellucid.io.reader import frame_maker, read_frames

    maker, rows = frame_maker(scorer.schema, **reading), 0
    with client_at(scheduler) as client:
        if client is None:
            frames = read_frames(data, maker, scorer)
        else:
            from pellucid.cluster.files import scored_pieces

            frames = scored_pieces(client, data, maker, scorer)
        for frame in noted_once(frames):
            rows += len(frame)
            report("Scoring", f"{rows:,} rows")
            yield frame


@dataclass(frozen=True)
class _Scorer:
    """Turns a frame of rows into one of results, here or on a worker."""

    fitted: "Fitted"
    reasons: int
    reference: str
    toward: str | None
    interval: float | None
    times: list[float] | None

    @property
    def schema(self) -> "Schema":
        from pellucid.inspection.intervals import check_intervals, interval_schema
        from pellucid.inspection.survival import checked_times, survival_schema
        from pellucid.scoring import input_schema

        if self.times and self.interval is None:
            checked_times(self.fitted, self.times)
            return survival_schema(self.fitted)
        if self.interval is None:
            return input_schema(self.fitted)
        check_intervals(self.fitted, self.interval)
        return interval_schema(self.fitted)

    def __call__(self, frame: "DataFrame") -> "DataFrame":
        from pellucid.cli.outputs import split_kept, with_kept
        from pellucid.runtime.deadline import stopwatch
        from pellucid.scoring import input_columns

        kept, X = split_kept(frame)
        columns = input_columns(self.fitted, X, needed=self.schema)
        with stopwatch():  # which reports compilation as progress
            results = self._predictions(columns)
        if self.reasons:
            results |= self._reasons(columns)
        return with_kept(kept, results)

    def _predictions(self, columns: list["Array"]) -> dict[str, Any]:
        from pellucid.export.common import prediction_names, probability_names
        from pellucid.forms.rules import Rules
        from pellucid.inspection.explanation import fired_rules
        from pellucid.inspection.intervals import prediction_intervals
        from pellucid.inspection.survival import checked_times, survival, survival_names

        form, output = self.fitted.form, self.fitted.output
        scores = form.scores(columns)
        predicted = output.predictions(scores)
        each = predicted.T if output.loss.quantiles else [predicted]
        results = dict(zip(prediction_names(output), each, strict=True))
        if self.interval is not None:
            limits = prediction_intervals(self.fitted, columns, self.interval)
            results["lower"], results["upper"] = limits.T
        if output.classes is not None:
            found = output.probabilities(scores)
            results |= {name: found[:, at] for name, at in probability_names(output).items()}
        if output.points is not None:
            results["points"] = scores[:, 0].astype(int)
        if self.times:
            times = checked_times(self.fitted, self.times)
            chances = survival(self.fitted, columns, times)
            results |= dict(zip(survival_names(times), chances.T, strict=True))
        if isinstance(form, Rules):
            results["rule"] = fired_rules(self.fitted, form, columns)
        return results

    def _reasons(self, columns: list["Array"]) -> dict[str, Any]:
        from pellucid.inspection.reasons import code_columns, most_reasons, reasons
        from pellucid.wording.names import effect_title

        k = min(self.reasons, most_reasons(self.fitted))
        found = reasons(self.fitted, columns, max(k, 1), self.reference, self.toward)
        results, titles = {}, [effect_title(self.fitted), *code_columns(self.fitted)]
        for rank in range(1, k + 1):
            ranked = found[found["rank"] == rank].set_index("row").reindex(range(len(columns[0])))
            results[f"reason_{rank}"] = ranked["condition"].to_numpy()
            for title in titles:
                results[f"reason_{rank}_{title}"] = ranked[title].to_numpy()
        return results
