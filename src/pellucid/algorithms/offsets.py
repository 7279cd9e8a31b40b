"""Under the identity link, learners fit the target less its offset.

That is the same task. Their working scales and caps then follow what is left to learn, which may
be far smaller than the target. Under other links, learners add the offset to their scores.
"""

from dataclasses import replace

import numpy as np

from pellucid.algorithms.folds import HeldOutValidation
from pellucid.data.training import AnyTraining, Sample, Training
from pellucid.forms.fitted import Validation
from pellucid.losses.base import Loss


def is_subtracted(training: Training, loss: Loss) -> bool:
    return training.schema.offset is not None and loss.link.has_units


def net_of_offset(training: AnyTraining, loss: Loss) -> AnyTraining:
    """The task with its offset moved into the target, or itself if that cannot be done."""
    if not is_subtracted(training, loss):
        return training

    def net(sample: Sample) -> Sample:
        zeros, given = np.zeros(len(sample.y)), training.schema.offset
        columns = [zeros if at == given else one for at, one in enumerate(sample.columns)]
        return replace(sample, columns=columns, y=sample.y - training.offset(sample))

    held = training.evaluation and net(training.evaluation)
    return replace(training, sample=net(training.sample), evaluation=held)


def with_offset(validation: Validation | None, training: Training, loss: Loss) -> Validation | None:
    """The net task's validation, with held-out scores that are the whole model's."""
    if not is_subtracted(training, loss) or not isinstance(validation, HeldOutValidation):
        return validation
    if training.evaluation is not None:  # whose rows are scored afresh
        return validation
    offset = training.offset(training.sample)[validation.rows, None]
    return replace(validation, scores=validation.scores + offset)
