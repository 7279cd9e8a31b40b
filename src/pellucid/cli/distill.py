"""`pellucid distill`: fits a readable model to a saved model's predictions."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.families import Family, Settings, check_family, estimator_of
from pellucid.cli.options import ReadArguments, argument, with_shared_flags
from pellucid.cli.terminal import print_result, showing_progress
from pellucid.runtime.errors import ParameterError


@with_shared_flags
def distill(
    teacher: Annotated[Path, argument("TEACHER", "The saved model to follow.")],
    data: options.Data,
    model: Family = "compact",
    out: options.NewModel = Path("distilled.json"),
    settings: Settings = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    *,
    reading: ReadArguments,
) -> None:
    """Fit a readable model to another's predictions, and say how faithful it is.

    DATA needs no target, as the teacher's predictions take its place.
    """
    destinations.check_outputs([out], [teacher, data])
    with showing_progress("Reading"):
        from pellucid.cli.inputs import read_rows
        from pellucid.estimators.families import FAMILIES
        from pellucid.io.options import match_column
        from pellucid.io.reader import naming

        check_family(model)
        taught = pellucid.load(teacher)
        classify = taught.classes is not None
        if not (classify or FAMILIES[model].regressor):
            raise ParameterError(f"--model {model} learns classes, but the teacher a quantity.")
        student = estimator_of(model, classify, "", options.parse_settings(settings, None))
        X, _, weights = read_rows(taught._fitted, data, reading, weight, [groups] if groups else [])
        with naming(data):
            units = None if groups is None else X[match_column(groups, list(X))]
            fitted = pellucid.distill(
                taught, X, student, sample_weight=weights, groups=units
            )._fitted
    # Later files are read as the teacher's were: a gap such as -999 must not become a number.
    schema = replace(
        fitted.schema, gap_words=taught.schema.gap_words, reading=taught.schema.reading
    )
    distilled = pellucid.Model(replace(fitted, schema=schema))
    distilled.save(out)
    print_result(distilled, out)
