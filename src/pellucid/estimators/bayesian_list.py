"""Bayesian rule lists."""

from typing import Any

import numpy as np

from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.learning import Learning
from pellucid.algorithms.rules.bayesian import (
    CONVERGED,
    LOG_POSTERIOR,
    SamplerSettings,
    sample_lists,
)
from pellucid.algorithms.rules.counts import class_count
from pellucid.algorithms.rules.mining import MOST_ITEMS, BitLayout, RulePool, mine_pool
from pellucid.algorithms.rules.pruning import tidy_list, without_weightless
from pellucid.data.training import Training
from pellucid.estimators.rules import BINS_DOC, SHARED_DOC, RuleClassifier
from pellucid.losses.base import Loss
from pellucid.runtime import limits
from pellucid.runtime.checks import number, whole_number
from pellucid.runtime.errors import ConvergenceWarning, listing, warn
from pellucid.runtime.threads import Workers


class BayesianRuleListClassifier(RuleClassifier):
    __doc__ = f"""A short rule list from the posterior over all lists, with credible intervals.

    Parameters
    ----------
    max_rules : int, default 20
        Up to 100, not counting the default.
    max_conditions : int, default 2
        In a rule, up to 10. An interval is one condition.
    expected_rules : float, default 3
        The prior's mean length.
    expected_conditions : float, default 1
        The prior's mean for the conditions in a rule.
    prior_count : float, default 1
        Added to each class's count in each rule.
    min_support : float, default 0.05
        The least share of all rows that a rule in the pool covers.
    pool_size : int, default 1000
        The most candidate rules that lists are drawn from, up to 20,000.
    discretizer : str, default "mdlp"
        {BINS_DOC.format(bins=6)}
    n_chains : int, default 4
        Independent runs of the sampler, from 2 to 64.
    n_steps : int, default 100000
        Of each chain, from 100 to 2,000,000. The first half is burn-in.
    {SHARED_DOC}
    r_hat_ : float
        Gelman and Rubin's ratio for the log posterior. Over 1.1, the chains disagree.
    log_posterior_ : ndarray of shape (n_chains, steps after burn-in)
        Up to a constant.
    pool_size_ : int
        The rules that were mined.

    Notes
    -----
    The chains often disagree on thousands of rows, or where rules are nearly pure. The list then
    predicts well, but another seed gives another. Credible intervals take the list as given.

    "mdlp" cuts only the columns that tell of the classes on their own. "tree" cuts all, and so
    finds more interactions and more noise.
    """

    def __init__(
        self,
        *,
        max_rules: int = 20,
        max_conditions: int = 2,
        expected_rules: float = 3.0,
        expected_conditions: float = 1.0,
        prior_count: float = 1.0,
        min_support: float = 0.05,
        pool_size: int = 1000,
        discretizer: str = "mdlp",
        max_bins: Any = 6,
        n_chains: int = 4,
        n_steps: int = 100_000,
        class_weight: Any = None,
        positive_class: Any = None,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> Learning:
        settings = SamplerSettings(
            self._limit("max_rules", limits.MAX_SAMPLED_RULES),
            number("expected_rules", self.expected_rules, 0.001, 1000),
            number("expected_conditions", self.expected_conditions, 0.001, 1000),
            number("prior_count", self.prior_count, 0.001, 1_000_000),
            whole_number("n_chains", self.n_chains, 2, limits.MAX_CHAINS),
            whole_number("n_steps", self.n_steps, 100, limits.MAX_STEPS),
        )
        mined = (
            self._limit("max_conditions", limits.MAX_CONDITIONS),
            number("min_support", self.min_support, 0, 1),
            whole_number("pool_size", self.pool_size, 1, limits.MAX_POOL),
        )
        columns = self._binned(training, rng, workers, keeps_few=True)
        weight = evidence_weights(training)
        layout = BitLayout(training.sample.y, weight, class_count(training))
        pool = mine_pool(training, columns, weight, layout, *mined)
        posterior = sample_lists(pool, layout, settings, rng, workers)
        self.r_hat_, self.pool_size_ = posterior.r_hat, len(pool.rules)
        self.log_posterior_ = posterior.traces[:, :, LOG_POSTERIOR].copy()
        notes = _reported(training, pool, posterior.r_hat)
        rules = without_weightless(training, weight, [pool.rules[at] for at in posterior.chosen])
        rules = tidy_list(training, rules, recut=False)
        return self._finished(training, objective, rules, prior=settings.prior, notes=notes)


def _reported(training: Training, pool: RulePool, r_hat: float) -> tuple[str, ...]:
    """Warn of what went badly, and return what the model's reader should know."""
    capped = ", the most that it may hold" if pool.is_capped else ""
    notes = [f"Sampled from a pool of {len(pool.rules):,} rules{capped}. R-hat is {r_hat:.2f}."]
    if pool.lost_columns:
        names = listing((training.schema.names[at] for at in pool.lost_columns), most=3)
        notes.append(f"The pool had no room for the columns that say least alone: {names}.")
        warn(f"{notes[-1]} It holds pool_size / 4 single conditions, and {MOST_ITEMS:,} at most.")
    if pool.thin_columns:
        names = listing((training.schema.names[at] for at in pool.thin_columns), most=3)
        notes.append(f"Levels that tell the classes apart were too rare for the pool, in {names}.")
        warn(f"{notes[-1]} Lower min_support, or group those levels.")
    if r_hat > CONVERGED:
        notes.append("The chains disagree, so this is the best list found; others may be as good.")
        warn(
            f"R-hat is {r_hat:.2f}, over {CONVERGED}. {notes[-1]} Raise n_steps, or lower "
            "max_rules or pool_size.",
            ConvergenceWarning,
        )
    return tuple(notes)
