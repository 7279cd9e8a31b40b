"""What a learner was given, and what it gave back."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pellucid.data.training import Training
from pellucid.forms.fitted import Form, Validation
from pellucid.losses.base import Loss
from pellucid.runtime.parts import Parts


class Task(NamedTuple):
    """A `Training`, and the way to its rows. On a cluster, its own rows are only an outline."""

    training: Training
    parts: Parts[Training]
    held: Parts[Training] | None = None  # the rows of any eval_set
    threads: int = 1

    @classmethod
    def in_memory(cls, training: Training, threads: int = 1) -> "Task":
        held = Parts(replace(training, sample=one)) if (one := training.evaluation) else None
        return cls(training, Parts(training), held, threads)


class Learning(NamedTuple):
    """What a learner gives back."""

    form: Form
    validation: Validation | None
    notes: tuple[str, ...] = ()  # for the model's record


@dataclass(frozen=True, eq=False)
class Lesson:
    """The last entry in the record of a learner's steps."""

    training: Training  # screened, with rare levels pooled and any wild targets capped
    objective: Loss
    form: Form  # before finishing
