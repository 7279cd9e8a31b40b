"""What all transformers do alike. Each adds its parameters, `_learn`, `_apply` and `_names`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pellucid.data.copies import as_observations
from pellucid.data.encoding import encode
from pellucid.data.preparation import labelled, prepare_unlabelled
from pellucid.data.schema import Schema
from pellucid.data.screening import id_columns
from pellucid.data.training import Training
from pellucid.estimators import docstrings, parameters
from pellucid.estimators.base import TableEstimator
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array
from pellucid.runtime.errors import DataError, IdColumnWarning, ParameterError, warn
from pellucid.runtime.threads import Workers

TRANSFORMER_DOC = f"""task : {{"auto", "classification", "regression"}}, default "auto"
        How to read `y`. "auto" takes text, booleans and up to ten whole numbers for classes. So
        pass "regression" for small counts.
    {docstrings.TYPES_AND_CODES}
    {docstrings.SEED_AND_THREADS}"""

_TASKS = {"auto": None, "classification": True, "regression": False}


class Transformer(TransformerMixin, TableEstimator):
    """A scikit-learn transformer of raw tables, with `task`, `random_state` and `n_jobs`."""

    @property
    def _needs_target(self) -> bool:
        return False

    @property
    def _unseen_route(self) -> str:
        """Completes the warning about unseen levels."""
        return "are treated as gaps"

    def _check_parameters(self) -> None:
        """Refuse what is wrong whatever the data, before any is read."""

    def _learn(
        self, training: Training, has_target: bool, rng: np.random.Generator, workers: Workers
    ) -> None:
        raise NotImplementedError

    def _apply(self, columns: list[Array]) -> Array | pd.DataFrame:
        """The output for encoded rows."""
        raise NotImplementedError

    def _names(self, schema: Schema) -> list[str]:
        """The names of the output's columns, given those of the input's."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the transformation.

        Parameters
        ----------
        X : pandas, polars or pyarrow table, or array
            Numbers, text, booleans, dates and gaps, as they are.
        y : array-like of shape (rows,), optional
            Where the method needs no target, it is only summarised, if it can be.
        sample_weight : array-like of shape (rows,), optional
            How much each row matters. Zero leaves it out. In a table of counts, the counts.
        groups : array-like of shape (rows,), optional
            Rows of one group stay together in every internal split.
        """
        checks.choice("task", self.task, _TASKS)
        self._check_parameters()
        rng, threads = parameters.generator(self.random_state), parameters.thread_count(self.n_jobs)
        training = prepare_unlabelled(X, sample_weight, groups, self._declarations(False))
        _warn_of_names(training)
        try:
            training, has_target = self._labelled(training, y, sample_weight), True
        except DataError:
            # A pipeline hands every step its target, which may suit only the last.
            if self._needs_target or (y is not None and self.task != "auto"):
                raise
            has_target = False
        if self._needs_target:
            training = self._observed(training)
        with Workers(threads) as workers:
            self._learn(training, has_target, rng, workers)
        self._fitted_schema = training.schema
        return self

    def _observed(self, training: Training) -> Training:
        """A search guided by the target holds rows out, or weighs them, as a learner does."""
        return as_observations(training)[0]

    def _labelled(self, training: Training, y: Any, sample_weight: Any) -> Training:
        return labelled(training, y, sample_weight, _TASKS[self.task])

    def transform(self, X: Any) -> Any:
        """The new columns for a table that has those of the training table."""
        output = self._apply(encode(self._schema, X, self._unseen_route))
        if isinstance(output, pd.DataFrame) and isinstance(X, pd.DataFrame):
            output.index = X.index
        return output

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The output's column names. `input_features` names the columns of a bare array."""
        schema = self._schema
        names = schema.names if input_features is None else list(map(str, input_features))
        if len(names) != len(schema.names):
            raise ParameterError(
                f"input_features should have length equal to the {len(schema.names)} training "
                f"columns, not {len(names)}."
            )
        if schema.named and names != schema.names:
            raise ParameterError("input_features is not equal to feature_names_in_.")
        renamed = (
            replace(one, name=name) for one, name in zip(schema.features, names, strict=True)
        )
        return np.array(self._names(replace(schema, features=tuple(renamed))), object)

    @property
    def _schema(self) -> Schema:
        check_is_fitted(self)
        return self._fitted_schema

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_schema")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._needs_target
        tags.transformer_tags.preserves_dtype = []
        return tags


def _warn_of_names(training: Training) -> None:
    """A transformer leaves out no column, but its output can make nothing of such levels."""
    for at in id_columns(training, len(training.sample.y)):
        if (feature := training.schema.features[at]).kind.has_levels:
            warn(
                f"Column {feature.name!r} looks like an id. Consider dropping it.", IdColumnWarning
            )
