"""Checks and rebuilds the additive form."""

from pellucid.data.schema import Schema
from pellucid.forms.additive import Additive
from pellucid.forms.terms import Evidence, Offset, Table, Term
from pellucid.storage import document
from pellucid.storage.checks import read_axis, require, shaped


def read_additive(part: document.AdditivePart, schema: Schema, outputs: int) -> Additive:
    intercept = shaped(part.intercept, (outputs,), "the intercept")
    terms = tuple(_term(term, schema, outputs) for term in part.terms)
    offsets = [term.feature for term in terms if isinstance(term, Offset)]
    exposures = [] if schema.exposure is None else [schema.exposure]
    require(offsets == exposures, "its offset and its exposure column disagree")
    return Additive(intercept, terms)


def _term(part: document.TablePart | document.OffsetPart, schema: Schema, outputs: int) -> Term:
    if isinstance(part, document.OffsetPart):
        return Offset(part.feature)
    axes = tuple(read_axis(axis, schema) for axis in part.axes)
    bins = tuple(axis.n_bins for axis in axes)
    scores = shaped(part.scores, (*bins, outputs), "a term's scores")
    if part.evidence is None:
        return Table(axes, scores)
    shapes = {"weight": bins, "rows": bins, "events": scores.shape, "spread": scores.shape}
    known = {name: one for name in shapes if (one := getattr(part.evidence, name)) is not None}
    evidence = Evidence(**{n: shaped(one, shapes[n], f"a term's {n}") for n, one in known.items()})
    require(evidence.weight.any(), "a term has no weight in any bin")
    return Table(axes, scores, evidence)
