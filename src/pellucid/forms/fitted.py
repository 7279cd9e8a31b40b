"""Everything that a fitted model is."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeGuard, TypeVar, cast
from weakref import WeakKeyDictionary

from pellucid.data.schema import Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Condition
from pellucid.forms.noise import Noise
from pellucid.forms.output import Output
from pellucid.forms.reason_codes import ReasonCode
from pellucid.forms.rules import Rules
from pellucid.forms.trees import Trees
from pellucid.losses.registry import loss_in, usual_loss
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.version import __version__

# All three have `scores`, `contributions`, `baseline`, `parts`, `learned`, `terms`,
# `learned_terms`, `conjunctions`, `axes`, `offsets`, `used_columns`, `noun` and `is_listed`.
Form = Additive | Rules | Trees
RECALIBRATE, REFIT = "recalibrate", "refit"  # as the "type" of a change's call
ON_TRAINING_ROWS = "on_training_rows"  # a key of such a call
TABLE_MODEL = "table_model"  # as the learner of a model that was read from a table
COMBINE = "combine"  # and of a product of models


@dataclass(frozen=True)
class Validation:
    """The loss on the rows that chose when to stop, beside that of the best constant."""

    metric: str
    loss: float
    constant_loss: float
    source: str  # "out-of-fold" or "eval_set"
    is_outdated: bool = False  # the scores have been changed since


@dataclass(frozen=True)
class Fidelity:
    """How closely a distilled model follows its teacher, on rows that it was not fitted on."""

    teacher: str
    rows: int
    r_squared: float | None  # the share of the teacher's variation that is kept, if it has any
    difference: float  # the mean absolute one: in probability, or per unit of any exposure
    agreement: float | None = None  # the share of the rows that get the teacher's label
    constant_agreement: float | None = None  # that of the teacher's commonest label


@dataclass(frozen=True)
class Change:
    """One thing that was done to a model after its fit."""

    words: str
    note: str  # the user's reason
    call: Mapping[str, Any]  # as JSON: an edit's or a method's name in "type", and its arguments


@dataclass(frozen=True)
class Totals:
    """The training rows of a model in whole points, in bands of neighbouring totals."""

    cuts: tuple[int, ...]  # the lowest total of each band but the first
    rows: tuple[int, ...]
    weight: tuple[float, ...]
    events: tuple[float, ...] | None  # the positive class's weight, unless it is withheld
    effective_rows: tuple[float, ...]  # the independent rows of equal weight that each is worth


@dataclass(frozen=True)
class Histogram:
    """Training rows by a column or a prediction, in the bins of `Intervals` or else by level."""

    at: int  # the column, or the output
    rows: tuple[int, ...]  # each bin's weight, in rows of average weight
    cuts: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    levels: tuple[int, ...] = ()  # each has a bin, and then come all other levels, and gaps


@dataclass(frozen=True)
class Histograms:
    """What later rows are compared with, where the terms' own counts cannot serve."""

    scores: tuple[Histogram, ...]  # of each output's probability, mean or rate
    columns: tuple[Histogram, ...]
    step: int  # counts are rounded to a multiple of it
    is_outdated: bool = False  # the scores have been changed since


@dataclass(frozen=True)
class Record:
    """Where a model came from. Scoring never uses it."""

    learner: str
    rows: int
    parameters: Mapping[str, Any]
    validation: Validation | None = None
    version: str = __version__
    notes: tuple[str, ...] = ()  # what a reader should know of the fit
    fingerprint: str | None = None  # of the training table
    edits: tuple[Change, ...] = ()  # in order
    monotone: Mapping[str, int] = field(default_factory=dict)  # constraints that edits declared
    totals: Totals | None = None  # until an edit changes the points
    histograms: Histograms | None = None
    fidelity: Fidelity | None = None  # if it was fitted to another model's predictions
    reason_codes: tuple[ReasonCode, ...] = ()  # of two that cover a value, the later counts

    @property
    def calibrations(self) -> list[object]:
        """The fingerprint of each table of a recalibration, or from before a refit."""
        calls = (change.call for change in self.edits)
        return [
            call.get("fingerprint") for call in calls if call.get("type") in (RECALIBRATE, REFIT)
        ]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A schema, a form, an output and a record. Every layer below `Model` works on this."""

    schema: Schema
    form: Form
    output: Output
    record: Record
    noise: Noise | None = None  # of a regression, until an edit changes its scores

    @property
    def noise_columns(self) -> set[int]:
        return set() if self.noise is None else self.noise.by_columns.used_columns

    def __setstate__(self, state: dict[str, Any]) -> None:
        if link := (output := vars(state["output"])).pop("link", None):  # the first release's
            usual = usual_loss(link, 0 if output["classes"] is None else len(output["classes"]))
            state["output"] = Output(loss_in(state["record"].parameters) or usual, **output)
        vars(self).update(state)


def additive_form(fitted: Fitted, wanted: str) -> Additive:
    """Or else refuse the question, and name one that suits the model."""
    if isinstance(form := fitted.form, Additive):
        return form
    raise ParameterError(f"A model of {form.noun} has no {wanted}. {_advice(form)}")


def refuse_quantiles(output: Output, what: str) -> None:
    if output.loss.quantiles:
        raise ParameterError(
            f"{what} needs one prediction for each row, and this model has several quantiles. "
            "Fit the one that matters by itself, as with quantile=0.5."
        )


def is_listed(form: Form) -> TypeGuard[Rules | Trees]:
    """Whether a model is read line by line: rules, or a single tree."""
    return form.is_listed


def survival_tree(fitted: Fitted) -> Trees | None:
    """The form, if it is a tree whose leaves each have a baseline hazard of their own."""
    form = fitted.form
    return (
        form if fitted.output.hazard and isinstance(form, Trees) and form.is_decision_tree else None
    )


def is_checklist(fitted: Fitted) -> bool:
    """Whether it is a risk score, whose few points were chosen and whose scale follows them."""
    return fitted.output.points is not None and "max_points" in fitted.record.parameters


def positive_is_good(fitted: Fitted) -> bool:
    """The positive class is the unwanted one, unless a scorecard or its label says otherwise."""
    output = fitted.output
    if output.points is None or is_checklist(fitted):
        return output.names_positive_good
    return output.positive_class is not None and output.sign > 0


def listed_form(fitted: Fitted, wanted: str) -> Rules | Trees:
    if is_listed(form := fitted.form):
        return form
    raise ParameterError(f"Only a single tree or a rule model has {wanted}. {_advice(form)}")


def _advice(form: Form) -> str:
    if isinstance(form, Additive):
        return "Use table() or plot(term)."
    return "Use rules() or plot()." if form.is_listed else "Use importances() or explain(X)."


def rule_conditions(form: Form, at: int) -> set[Condition]:
    return {one for rule in form.conjunctions for one in rule.conditions if one.feature == at}


def special_values(form: Form, at: int) -> tuple[float, ...]:
    named = [one.special for one in form.axes if isinstance(one, Intervals) and one.feature == at]
    named += [one.special + one.excluded for one in rule_conditions(form, at)]
    return tuple(sorted({value for values in named for value in values}))


Function = TypeVar("Function", bound=Callable[..., Any])


def cached_per_model(function: Function) -> Function:
    """Cache a function of a model, for as long as the model lives. Its results are shared.

    A service asks for the same again with every row.
    """
    memory: WeakKeyDictionary[Fitted, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def recall(fitted: Fitted, *arguments: Hashable) -> Any:
        if (known := memory.get(fitted)) is None:
            known = memory[fitted] = {}
        if arguments not in known:
            known[arguments] = function(fitted, *arguments)
        return known[arguments]

    return cast(Function, recall)
