"""What a learner was given, and what it gave back."""

from dataclasses import dataclass

from pellucid.data.training import Training
from pellucid.forms.fitted import Form
from pellucid.losses.base import Loss


@dataclass(frozen=True, eq=False)
class Lesson:
    training: Training  # screened, with rare levels pooled and any wild targets capped
    objective: Loss
    form: Form  # before finishing
