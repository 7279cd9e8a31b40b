"""Single decision trees, and what all the estimators that grow trees have in common."""

import copy
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from pellucid.algorithms.folds import on_eval_set
from pellucid.algorithms.learning import Learning
from pellucid.algorithms.optimal_trees.tree import OptimalCart, Proof
from pellucid.algorithms.trees.pruning import fit_tree
from pellucid.algorithms.trees.rare_targets import larger_leaf
from pellucid.algorithms.trees.state import ENTROPY, ERROR, UNLIMITED, VARIANCE, TreeSettings
from pellucid.algorithms.trees.survival import as_counts, by_partial_deviance, of_hazards
from pellucid.algorithms.trees.tree import Cart, folded, shrunk
from pellucid.data.training import Training
from pellucid.estimators import docstrings
from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.estimators.parameters import COUNT_OBJECTIVES, TIMED_OBJECTIVES
from pellucid.forms.fitted import Validation
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss
from pellucid.losses.deviances import Poisson
from pellucid.runtime import checks
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_OPTIMAL_LEAVES
from pellucid.runtime.recording import record
from pellucid.runtime.threads import Workers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Fit = TypeVar("_Fit")
_CRITERIA = {"gini": VARIANCE, "entropy": ENTROPY, "error": ERROR}
_OPTIMAL_DEPTH = 3  # if no size is given

CRITERION_DOC = """criterion : {"gini", "entropy", "error"}, default "gini"
        The impurity that splits reduce. "error" is the share of misclassified rows. It suits
        labels, and the others suit probabilities."""

SIZE_DOC = """max_depth : int, optional
    max_leaf_nodes : int, optional
        With this limit, a tree grows best split first.
    min_samples_leaf : int, optional
        The fewest rows in a leaf, whatever their weights. By default, `min_samples_bin`."""

MAX_FEATURES_DOC = """max_features : int, float, "sqrt", "auto" or None
        The columns drawn for each split: a number, a share, the square root of their number,
        or all. "auto" is 1.5 times that root for classes, and half of them for a quantity."""


_SIZES = ("max_depth", "max_leaf_nodes", "min_samples_leaf", "min_samples_split", "ccp_alpha")

_SHARED_DOC = f"""search : {{"greedy", "optimal"}}, default "greedy"
        "optimal" looks for the tree of least impurity within `max_depth` and `max_leaf_nodes`,
        or with neither, of depth 3. It is never worse on the training rows than the greedy one. It
        allows up to 64 leaves, and no monotone constraints.
    time_limit : float, optional
        Seconds for which an optimal search may go on, trying ever more cuts. Without it, the
        search does a fixed amount of work, and its result is the same on every run.
    {SIZE_DOC}
    min_samples_split : int, optional
        The fewest rows in a node that is split.
    ccp_alpha : float, optional
        The price of a leaf, in mean impurity, for cost-complexity pruning. With neither this nor
        a limit above, a greedy tree's is chosen by cross-validation, within one standard error.
    shrinkage : float, default 0
        Hierarchical shrinkage: a node with this much weight passes on half of each step below it.
        It cannot be combined with monotone constraints.
    {docstrings.COLUMNS}
    {docstrings.RUNNING}
    ccp_alpha_ : float
        The price at which the tree was pruned.
    pruning_path_ : DataFrame
        Each subtree's ``ccp_alpha`` and ``leaves`` and, if validated, its ``loss`` and that
        loss's ``standard_error``.
    is_optimal_ : bool
        Whether the search proved that no tree of the allowed size is better, on any splits.
    searched_splits_ : DataFrame or None
        For an optimal search, each ``column`` with its number of ``possible`` splits (missing past
        2**63), and how many were ``searched`` in full. No tree on those is better."""


class TreeEstimator(Estimator):
    """An estimator that ends in the tree form."""

    def _tree_settings(self, training: Training, usual_leaf: int = 1) -> TreeSettings:
        """Without any limit among the parameters, only the floor on a leaf binds."""

        def limit(name: str, least: int, otherwise: int) -> int:
            if (value := getattr(self, name, None)) is None:
                return otherwise
            return checks.whole_number(name, value, least, 10**9)

        criterion = checks.choice("criterion", getattr(self, "criterion", "gini"), _CRITERIA)
        return TreeSettings(
            limit("max_depth", 1, UNLIMITED),
            limit("max_leaf_nodes", 2, UNLIMITED),
            limit("min_samples_split", 2, 2) * training.pieces,
            limit("min_samples_leaf", 1, max(usual_leaf, training.min_rows)) * training.pieces,
            _column_count(getattr(self, "max_features", None), training),
            _CRITERIA[criterion],
        )

    def _candidates(
        self, training: Training, objective: Loss, is_validated: bool, usual_leaf: int = 1
    ) -> list[TreeSettings]:
        """The settings among which validation may choose."""
        settings = self._tree_settings(training, usual_leaf)
        is_free = is_validated and self.min_samples_leaf is None
        large = larger_leaf(settings.min_leaf, training, objective) if is_free else None
        return [settings, settings._replace(min_leaf=large)] if large else [settings]


def _column_count(wanted: Any, training: Training) -> int:
    columns = len(training.predictors)
    if wanted is None:
        return columns
    if isinstance(wanted, str) and wanted == "auto":
        # More than Breiman's, as a tree whose leaves have several rows has fewer splits to waste.
        return math.ceil(columns / 2 if training.classes is None else 1.5 * math.sqrt(columns))
    if isinstance(wanted, str) and wanted == "sqrt":
        return max(math.isqrt(columns), 1)
    if isinstance(wanted, float | np.floating):
        return max(int(checks.number("max_features", wanted, 0, 1) * columns), 1)
    return checks.whole_number("max_features, unless a share, 'sqrt' or 'auto',", wanted, 1)


def best_fit(
    fit: Callable[[TreeSettings, np.random.Generator], tuple[_Fit, Validation | None]],
    candidates: list[TreeSettings],
    rng: np.random.Generator,
) -> tuple[_Fit, Validation | None]:
    """Of the fits with each of these settings, on the same folds, the one that validates best."""
    fits = map(fit, candidates, [rng, *(copy.deepcopy(rng) for _ in candidates[1:])])
    return min(fits, key=lambda one: one[1].loss if one[1] else math.inf)


class _Tree(TreeEstimator):
    _is_taught = True

    @property
    def _chooses_size(self) -> bool:
        return self.search == "greedy" and all(getattr(self, name) is None for name in _SIZES)

    @property
    def _wants_caps(self) -> bool:
        return self._chooses_size

    @property
    def _scores_are_final(self) -> bool:
        """Leaves that hold the means of the true targets already add up to them."""
        return not (self._wants_caps or self.shrinkage or self._is_timed)

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> Learning:
        if objective.is_timed:
            counted, validation, notes = self._learn(as_counts(training), Poisson(), rng, workers)
            assert isinstance(counted, Trees)
            is_bound = self.shrinkage or any(hints.direction for hints in training.hints)
            form = of_hazards(counted, training.sample, refits=not is_bound)
            validation = by_partial_deviance(validation, counted, form, training, objective)
            return Learning(form, validation, notes)
        checks.choice("search", self.search, ("greedy", "optimal"))
        given = checks.number("ccp_alpha", 0 if self.ccp_alpha is None else self.ccp_alpha, 0)
        alpha = None if self._chooses_size else given
        shrinkage = checks.number("shrinkage", self.shrinkage, 0)
        fold = checks.flag("fold_leaves", getattr(self, "fold_leaves", False))
        if shrinkage and any(hints.direction for hints in training.hints):
            raise ParameterError("shrinkage could undo monotone_constraints. Use one or the other.")
        cart = functools.partial(self._cart, training, objective, given, workers)
        pruned, validation = best_fit(
            lambda one, own: fit_tree(cart(one), alpha, own, workers),
            self._candidates(training, objective, is_validated=alpha is None),
            rng,
        )
        self.ccp_alpha_, self.pruning_path_ = pruned.alpha, pd.DataFrame(pruned.path)
        notes = self._keep_proof(pruned.cart)
        record(lambda: pruned.cart)
        tree = shrunk(pruned.tree, shrinkage, objective.link) if shrinkage else pruned.tree
        form = pruned.cart.form([folded(tree) if fold else tree])
        if training.evaluation is not None:
            return Learning(form, on_eval_set(form, training, objective), notes)
        # The folds' loss is the pruned tree's, and would misdescribe one changed since.
        return Learning(form, None if shrinkage or fold else validation, notes)

    def _cart(
        self,
        training: Training,
        objective: Loss,
        alpha: float,
        workers: Workers,
        settings: TreeSettings,
    ) -> Cart:
        limit = self.time_limit
        if self.search == "greedy":
            if limit is not None:
                raise ParameterError('time_limit is only for search="optimal".')
            return Cart(training, objective, settings, workers)
        if any(hints.direction for hints in training.hints):
            raise ParameterError(
                'search="optimal" cannot keep monotone_constraints. Use search="greedy" with them.'
            )
        limit = None if limit is None else checks.number("time_limit", limit, 0)
        return OptimalCart(training, objective, _small(settings), workers, alpha, limit)

    def _keep_proof(self, cart: Cart) -> tuple[str, ...]:
        """And say what it shows."""
        self.is_optimal_, self.searched_splits_ = False, None
        if not isinstance(cart, OptimalCart):
            return ()
        proof, names = cart.proof, cart.training.schema.names
        possible = [count if count < 2**63 else None for count in proof.possible.values()]
        self.searched_splits_ = pd.DataFrame(
            {
                "column": [names[at] for at in proof.possible],
                "searched": list(proof.searched.values()),
                "possible": pd.array(possible, "Int64"),
            }
        )
        self.is_optimal_ = proof.is_complete
        return (_proof_note(proof, is_priced=bool(self.ccp_alpha)),)

    def plot_pruning(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each subtree's validation loss, or else its price, against its number of leaves.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.learning import pruning_chart

        validation = self._model.record.validation
        validation = validation if "loss" in self.pruning_path_ else None
        return draw(pruning_chart(self.pruning_path_, self.ccp_alpha_, validation), ax)


def _small(settings: TreeSettings) -> TreeSettings:
    """With a size that an optimal search can take."""
    if settings.max_depth == settings.max_leaves == UNLIMITED:
        return settings._replace(max_depth=_OPTIMAL_DEPTH)
    depth = int(math.log2(MAX_OPTIMAL_LEAVES))
    if settings.max_depth > depth and settings.max_leaves > MAX_OPTIMAL_LEAVES:
        raise ParameterError(
            f'search="optimal" takes trees of at most {MAX_OPTIMAL_LEAVES} leaves. '
            f"Keep max_leaf_nodes to that, or max_depth to {depth}."
        )
    return settings


def _proof_note(proof: Proof, is_priced: bool) -> str:
    if proof.is_complete:
        price = " for the price of its leaves" * is_priced
        return f"Proven optimal: no tree of the allowed size fits the training rows better{price}."
    note = "Not proven optimal, but no worse on the training rows than the greedy tree."
    if searched := sum(proof.searched.values()):
        partial = sum(proof.searched[at] < count for at, count in proof.possible.items())
        note = (
            f"Proven optimal only on {searched:,} splits, "
            f"which leave out some cuts or groups in {partial:,} of the columns."
        )
    return note + " The search ended at its time_limit." * proof.is_cut_short


class TreeClassifier(_Tree, Classifier):
    __doc__ = f"""A decision tree for two or more classes, pruned to a size that can be read.

    Parameters
    ----------
    {CRITERION_DOC}
    {docstrings.CLASSES}
    fold_leaves : bool, default False
        Undo splits whose two sides predict the same class. No label changes.
    {_SHARED_DOC}
    """

    _scores_shares = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        class_weight: Any = None,
        positive_class: Any = None,
        fold_leaves: bool = False,
        search: str = "greedy",
        time_limit: float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | None = None,
        min_samples_split: int | None = None,
        ccp_alpha: float | None = None,
        shrinkage: float = 0.0,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class TreeRegressor(_Tree, Regressor):
    __doc__ = f"""A decision tree of a readable size, for a quantity, a count or a time.

    Parameters
    ----------
    objective : {{"squared_error", "poisson", "negative_binomial", "cox"}}
        The first is the default. With "cox", each leaf has a hazard ratio and a Kaplan-Meier curve.
        Shrinkage and monotone constraints act on the ratios, and not on the curves.
    exposure : str, optional
        For counts, the column of `X` that multiplies the prediction.
    entry : str, optional
        For "cox", the column of `X` with the time from which each row was at risk.
    {_SHARED_DOC}
    """
    _objectives = COUNT_OBJECTIVES + TIMED_OBJECTIVES

    def __init__(
        self,
        *,
        objective: str = "squared_error",
        exposure: str | int | None = None,
        entry: str | int | None = None,
        search: str = "greedy",
        time_limit: float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | None = None,
        min_samples_split: int | None = None,
        ccp_alpha: float | None = None,
        shrinkage: float = 0.0,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
