"""A ReLU network as the tree that it is."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.encoding import encode
from pellucid.data.frames import as_frame
from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.forms.output import Output
from pellucid.importers.common import steps_of
from pellucid.importers.linear import is_linear_scaler, scaling
from pellucid.losses.deviances import SquaredError
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss
from pellucid.network import Layer, Oblique, Unfolding
from pellucid.render.text.trees import branch_text, oblique_text
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.progress import showing
from pellucid.wording.notebook import text_view

_LINKS = {
    "identity": Link.IDENTITY,
    "exp": Link.LOG,
    "logistic": Link.LOGIT,
    "softmax": Link.SOFTMAX,
}


class NetworkTree:
    """A tree with linear tests and linear leaves, which predicts just as its network does.

    Get one from `network_to_tree`. Its scores are the network's last sums, before any link.
    """

    def __init__(self, tree: Oblique, schema: Schema, output: Output) -> None:
        self._tree, self._schema, self._output = tree, schema, output

    @property
    def n_leaves(self) -> int:
        """The number of leaves that were kept."""
        return len(self._tree.models)

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of `predict_proba`'s columns; None for a regression."""
        return self._output.classes

    def leaves(self, X: Any) -> Integers:
        """The number of each row's leaf, or -1 where the row's branch was not kept."""
        rows = _numbers(self._schema, X)
        found = np.full(len(rows), -1)
        for leaf, own in self._tree.ends(rows):
            found[own] = leaf
        return found

    def predict_score(self, X: Any) -> Floats:
        """Scores of shape (rows, outputs). A row whose branch was not kept is an error."""
        rows = _numbers(self._schema, X)
        scores = np.full((len(rows), self._tree.models.shape[2]), np.nan)
        for leaf, own in self._tree.ends(rows):
            scores[own] = rows[own] @ self._tree.models[leaf, :-1] + self._tree.models[leaf, -1]
        if lost := int(np.isnan(scores[:, 0]).sum()):
            raise DataError(
                f"{lost:,} of {len(rows):,} rows take a branch that was not kept; leaves(X) marks "
                "them with -1. Unfold the network with these rows too, or with no X."
            )
        return scores

    def predict(self, X: Any) -> Array:
        """A label for each row or, for a regression, its value or values."""
        scores = self.predict_score(X)
        if self.classes is None and scores.shape[1] > 1:
            return self._output.link.mean(scores)
        return self._output.predictions(scores)

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, of shape (rows, classes)."""
        if self.classes is None:
            raise ParameterError("A regression has no class probabilities. Use predict.")
        return self._output.probabilities(self.predict_score(X))

    def path(self, row: Any) -> pd.DataFrame:
        """Each ``test`` that one `row` passes, with the row's ``distance`` from its boundary."""
        [values], tests = self._one_row(row), self._tree.tests
        lines = [
            (
                branch_text(self._schema.names, tests[node], is_above),
                abs(tests[node] @ np.append(values, 1)) / np.linalg.norm(tests[node, :-1]),
            )
            for node, is_above in self._tree.path(values)
        ]
        return pd.DataFrame(lines, columns=["test", "distance"])

    def local_model(self, row: Any) -> pd.DataFrame:
        """The exact linear model in the leaf of `row`: a line a column, then the intercept."""
        self.predict_score(values := self._one_row(row))
        model = self._tree.models[self.leaves(values)[0]]
        terms = pd.Index([*self._schema.names, "(intercept)"], name="term")
        return pd.DataFrame(model, terms, self._output_names)

    def _one_row(self, row: Any) -> Floats:
        row = row.to_dict() if isinstance(row, pd.Series) and self._schema.named else row
        is_flat = not isinstance(row, dict) and np.ndim(row) == 1
        values = _numbers(self._schema, np.asarray(row)[None] if is_flat else row)
        if len(values) != 1:
            raise DataError(f"This takes one row, not {len(values):,}.")
        return values

    @property
    def _output_names(self) -> list[str]:
        if (scored := self._output.scored_classes) is not None:
            return [f"score of {level_text(label)}" for label in scored.tolist()]
        outputs = self._tree.models.shape[2]
        return ["score"] if outputs == 1 else [f"score {at}" for at in range(outputs)]

    def __repr__(self) -> str:
        return oblique_text(self._tree, self._schema.names, self._output_names)

    def _repr_html_(self) -> str:
        return text_view(repr(self))


def network_to_tree(
    network: Any,
    X: Any = None,
    *,
    max_leaves: int = 1000,
    negative_slope: float = 0.0,
    verbose: bool = True,
) -> NetworkTree:
    """The exact decision tree of a ReLU or leaky-ReLU network.

    Parameters
    ----------
    network : fitted MLPClassifier or MLPRegressor, or list of (weights, biases)
        The MLP may follow linear scalers in a pipeline. Weights have shape (inputs, units), and
        the last layer has no activation.
    X : table, optional
        Keep only the branches that these rows reach. By default, all that any input can.
    max_leaves : int, default 1000
        A larger tree is refused.
    negative_slope : float, default 0
        Of a leaky ReLU, for plain arrays.
    verbose : bool, default True
        Report progress on standard error, once the work has taken two seconds.

    Returns
    -------
    NetworkTree
    """
    is_plain = isinstance(network, list | tuple)
    layers, output = (_layers(network), Output(SquaredError())) if is_plain else _read_mlp(network)
    most = checks.whole_number("max_leaves", max_leaves, 1)
    slope = checks.number("negative_slope", negative_slope, -1, 1)
    if slope and not is_plain:
        raise ParameterError("negative_slope is for plain arrays. A scikit-learn MLP has none.")
    columns, names = len(layers[0]) - 1, list(getattr(network, "feature_names_in_", ())) or None
    if names is None and X is not None and (frame := as_frame(X)).named:
        names = frame.names if len(frame.names) == columns else None
    features = (Feature(name, Kind.NUMERIC) for name in names or map("x{}".format, range(columns)))
    schema = Schema(tuple(features), names is not None)
    rows = None if X is None else _numbers(schema, X)
    if rows is not None and not len(rows):
        raise DataError("The table has no rows.")
    with showing(verbose):
        return NetworkTree(Unfolding(layers, slope, rows, most).tree(), schema, output)


def _numbers(schema: Schema, X: Any) -> Floats:
    rows = np.column_stack(encode(schema, X, ""))
    if len(bad := np.argwhere(~np.isfinite(rows))):
        name = schema.names[bad[0, 1]]
        raise DataError(f"A network takes only finite numbers, but {name!r} has a gap or infinity.")
    return rows


def _read_mlp(network: Any) -> tuple[list[Layer], Output]:
    *scalers, mlp = steps_of(network)
    if not hasattr(mlp, "coefs_"):
        raise ParameterError(
            "network must be a fitted scikit-learn MLP, or a list of (weights, biases) for each "
            f"layer; not this {type(mlp).__name__}."
        )
    if mlp.activation != "relu":
        raise ParameterError(f"Only ReLU networks are trees, and this one uses {mlp.activation!r}.")
    if mlp.out_activation_ == "logistic" and mlp.n_outputs_ > 1:
        raise ParameterError("A multilabel network is not supported. Pass its weights as arrays.")
    layers = _layers(list(zip(mlp.coefs_, mlp.intercepts_, strict=True)))
    for scaler in reversed(scalers):
        layers[0] = _after(scaler, layers[0])
    link, classes = _LINKS[mlp.out_activation_], getattr(mlp, "classes_", None)
    return layers, Output(usual_loss(link, 0 if classes is None else len(classes)), classes=classes)


def _after(scaler: Any, layer: Layer) -> Layer:
    """The layer that does the scaler's work too, so that the tree is in the user's units."""
    if not is_linear_scaler(scaler):
        raise ParameterError(
            f"Only linear scalers may come before the MLP, not this {type(scaler).__name__}. Pass "
            "the MLP alone, and give the tree transformed rows."
        )
    weights, biases = layer[:-1], layer[-1]
    centre, factor, shift = scaling(scaler, len(weights))
    return np.vstack([factor[:, None] * weights, (shift - factor * centre) @ weights + biases])


def _layers(pairs: Any) -> list[Layer]:
    try:
        layers = [np.vstack([np.array(w, float, ndmin=2), np.array(b, float)]) for w, b in pairs]
        fit = all(a.shape[1] == len(b) - 1 for a, b in itertools.pairwise(layers))
    except (TypeError, ValueError):
        layers, fit = [], False
    if not (layers and fit and all(np.isfinite(layer).all() for layer in layers)):
        raise ParameterError(
            "Each layer must be (weights, biases) of finite numbers, with weights of shape "
            "(inputs, units), and an input for each unit before. Transpose PyTorch's weights."
        )
    return layers
