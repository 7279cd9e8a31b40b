"""Bayesian rule lists: several chains sample the posterior, and one list stands for it.

Each chain walks over lists by Metropolis and Hastings' rule, in the kernel at the end.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.rules.mining import BitLayout, RulePool, WordRuns, capture
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import popcount
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers, check_interrupt

CONVERGED = 1.1  # the customary limit on Gelman and Rubin's ratio
_WORDS_PER_CALL = 2**23  # times a list's length, about 100 ms
_MOST_STEPS_PER_CALL = 2**15
_TIE = 1e-9
_DRAWS = 4  # random numbers for each step
LOG_POSTERIOR, _LENGTH, _CONDITIONS = range(3)  # places in a step's line of the trace
_INSERT, _DELETE, _REPLACE, _RELOCATE = range(4)


@dataclass(frozen=True)
class SamplerSettings:
    max_rules: int
    expected_rules: float
    expected_conditions: float
    prior: float
    chains: int
    steps: int  # of each chain; the first half is burn-in


@dataclass(frozen=True, eq=False)
class SampledLists:
    chosen: list[int]  # the point estimate, as positions in the pool
    traces: Floats  # (chains, steps after burn-in, 3)
    r_hat: float


class _Posterior(NamedTuple):
    bits: Array  # (rules, words)
    size: Array  # each rule's number of conditions
    runs: WordRuns
    length_prior: Array  # the log prior of each length, up to the longest
    size_prior: Array  # the weight of each size, not yet normalised
    of_size: Array  # how many rules the pool has of each size
    prior: float  # the count added to each class


class _Chain(NamedTuple):
    """A list, and for each of its starts what a change after that start can build on."""

    now: Array  # as a line of the trace
    rules: Array
    rest: Array  # (longest + 1, words): the rows that the start misses
    left: Array  # (longest + 1, classes): and their weights
    partial: Array  # (longest + 1): the log-likelihood of the rows that it captures
    proposal: Array
    scratch: Array  # of words
    counts: Array  # (2, classes)
    unused: Array  # for each size
    best: Array  # (longest + 1, conditions + 1): the best log posterior found with these numbers
    best_rules: Array  # and its list


def sample_lists(
    pool: RulePool,
    layout: BitLayout,
    settings: SamplerSettings,
    rng: np.random.Generator,
    workers: Workers,
) -> SampledLists:
    if not pool.rules:
        return SampledLists([], np.zeros((settings.chains, 0, 3)), 1.0)
    posterior = _posterior(pool, layout, settings)
    walked = workers.map(
        lambda own: _walk(posterior, layout, settings, own), rng.spawn(settings.chains)
    )
    traces = np.array([trace for _, trace in walked])
    r_hat = gelman_rubin(traces[:, :, LOG_POSTERIOR])
    typical = traces.reshape(-1, 3) if r_hat <= CONVERGED else None
    chosen = _point_estimate([chain for chain, _ in walked], typical, pool, layout)
    return SampledLists(chosen, traces, r_hat)


def _posterior(pool: RulePool, layout: BitLayout, settings: SamplerSettings) -> _Posterior:
    def log_poisson(mean: float, most: int) -> Floats:
        return np.array([k * math.log(mean) - math.lgamma(k + 1) for k in range(most + 1)])

    size = np.array([len(rule.conditions) for rule in pool.rules])
    return _Posterior(
        pool.bits,
        size,
        layout.runs,
        log_poisson(settings.expected_rules, min(settings.max_rules, len(size))),
        np.exp(log_poisson(settings.expected_conditions, size.max())),
        np.bincount(size),
        settings.prior,
    )


def _walk(
    posterior: _Posterior, layout: BitLayout, settings: SamplerSettings, rng: np.random.Generator
) -> tuple[_Chain, Floats]:
    """A chain that starts from a list of its own, and its trace after burn-in."""
    longest, burn_in = len(posterior.length_prior) - 1, settings.steps // 2
    length = min(rng.poisson(settings.expected_rules), longest)
    chain = _start(posterior, layout, rng.choice(len(posterior.size), length, replace=False))
    trace = np.empty((settings.steps, 3))
    stride = min(1 + _WORDS_PER_CALL // len(layout.everything), _MOST_STEPS_PER_CALL)
    for start in range(0, settings.steps, stride):
        check_interrupt()
        report("Sampling", f"step {start:,} of {settings.steps:,}")
        steps = slice(start, start + stride)
        draws = rng.random((len(trace[steps]), _DRAWS))
        _take_steps(posterior, chain, draws, trace[steps])
    return chain, trace[burn_in:]


def _start(posterior: _Posterior, layout: BitLayout, rules: Integers) -> _Chain:
    longest, everything = len(posterior.length_prior) - 1, layout.everything
    cells = longest + 1, longest * posterior.size.max() + 1
    proposal = np.zeros(longest + 1, np.int64)
    proposal[: len(rules)] = rules
    return _Chain(
        now=np.array([np.nan, len(rules), 0]),
        rules=proposal.copy(),
        rest=np.tile(everything, (longest + 1, 1)),
        left=np.tile(layout.joint_counts(everything, everything[None]), (longest + 1, 1)),
        partial=np.zeros(longest + 1),
        proposal=proposal,
        scratch=everything.copy(),
        counts=np.zeros((2, layout.classes)),
        unused=posterior.of_size.copy(),
        best=np.full(cells, -np.inf),
        best_rules=np.zeros((*cells, longest), np.int32),
    )


def gelman_rubin(traces: Floats) -> float:
    """The spread over all chains, over that within halves of them: near one once they mix."""
    half = traces.shape[1] // 2
    halves = np.concatenate([traces[:, :half], traces[:, half : 2 * half]])
    floor = (_TIE * np.abs(halves).max()) ** 2 + 1e-300  # chains that sit on one list agree
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return math.sqrt(((half - 1) / half * within + between + floor) / (within + floor))


def _point_estimate(
    chains: list[_Chain], samples: Floats | None, pool: RulePool, layout: BitLayout
) -> list[int]:
    """The most probable list of a length and rule size like the samples', or else of any."""
    best = np.array([chain.best for chain in chains])
    if samples is not None:
        length, conditions = np.indices(best.shape[1:])
        sizes = samples[:, _CONDITIONS].sum() / max(samples[:, _LENGTH].sum(), 1)
        is_typical = (np.abs(length - samples[:, _LENGTH].mean()) < 1) & (
            (math.floor(sizes) * length <= conditions) & (conditions <= math.ceil(sizes) * length)
        )
        if np.isfinite(best[:, is_typical]).any():
            best = np.where(is_typical, best, -np.inf)
    tied = np.argwhere(best >= best.max() - _TIE * abs(best.max()))
    lists = [chains[at].best_rules[length, size, :length] for at, length, size in tied]
    return _with_broadest_default(min(lists, key=len).tolist(), pool, layout)


def _with_broadest_default(rules: list[int], pool: RulePool, layout: BitLayout) -> list[int]:
    """Swap the last rule and the default if the pool allows, and the default would be larger.

    The list is as probable either way, and values that training lacked then go with most rows.
    """
    if not rules:
        return rules
    rest = layout.everything & ~np.bitwise_or.reduce(pool.bits[rules[:-1]])
    default, length = rest & ~pool.bits[rules[-1]], len(pool.rules[rules[-1]].conditions)
    if not default.any() or np.array_equal(default, rest):  # the last rule divides no rows
        return _with_broadest_default(rules[:-1], pool, layout)
    sizes = layout.joint_counts(rest, pool.bits).sum(axis=1)
    smaller = layout.joint_counts(rest, default[None]).sum()
    for at in np.flatnonzero((sizes == smaller) & (sizes < sizes[rules[-1]])).tolist():
        is_as_short = len(pool.rules[at].conditions) <= length
        if is_as_short and np.array_equal(pool.bits[at] & rest, default):
            return [*rules[:-1], at]
    return rules


@kernel
def _take_steps(posterior: _Posterior, chain: _Chain, draws: Array, trace: Array) -> None:
    """A step for each line of `draws`."""
    now = chain.now
    if now[LOG_POSTERIOR] != now[LOG_POSTERIOR]:
        _adopt(posterior, chain, 0, int(now[_LENGTH]))
    for step in range(len(draws)):
        length, first, hastings = _propose(posterior, chain, draws[step])
        rise = _log_posterior(posterior, chain, first, length, False) - now[LOG_POSTERIOR]
        if math.log(draws[step, 3]) < rise + hastings:
            _adopt(posterior, chain, first, length)
        for place in range(len(now)):
            trace[step, place] = now[place]


@helper
def _moves(posterior: _Posterior, length: int) -> int:
    """A bit for each kind of move that a list of this length allows."""
    return (
        (length < len(posterior.length_prior) - 1) << _INSERT
        | (length >= 1) << _DELETE
        | (1 <= length < len(posterior.size)) << _REPLACE
        | (length >= 2) << _RELOCATE
    )


@helper
def _propose(posterior: _Posterior, chain: _Chain, draws: Array) -> tuple[int, int, float]:
    """Fill in the proposal. Return its length, its first change, and the log of Hastings' ratio."""
    length, rules = int(chain.now[_LENGTH]), chain.proposal
    for at in range(length):
        rules[at] = chain.rules[at]
    moves = _moves(posterior, length)
    move, skipped = -1, int(draws[0] * popcount(moves))
    while skipped >= 0:
        move += 1
        skipped -= moves >> move & 1
    place, unused = int(draws[1] * (length + (move == _INSERT))), len(posterior.size) - length
    if move == _RELOCATE:
        other = int(draws[2] * (length - 1))
        other += other >= place
        _shift(rules, place, other)
        return length, min(place, other), 0.0
    if move == _DELETE:
        _shift(rules, place, length - 1)
        ratio = popcount(moves) / popcount(_moves(posterior, length - 1)) / (unused + 1)
        return length - 1, place, math.log(ratio)
    new = _unused_rule(rules, length, int(draws[2] * unused))
    rules[length if move == _INSERT else place] = new
    if move == _REPLACE:
        return length, place, 0.0
    _shift(rules, length, place)
    ratio = unused * popcount(moves) / popcount(_moves(posterior, length + 1))
    return length + 1, place, math.log(ratio)


@helper
def _shift(rules: Array, source: int, destination: int) -> None:
    moved, step = rules[source], 1 if destination > source else -1
    for at in range(source, destination, step):
        rules[at] = rules[at + step]
    rules[destination] = moved


@helper
def _unused_rule(rules: Array, length: int, rank: int) -> int:
    """The rule that has `rank` unused rules before it."""
    found, previous = rank, -1
    while found != previous:
        previous, found = found, rank
        for at in range(length):
            found += rules[at] <= previous
    return found


@helper
def _adopt(posterior: _Posterior, chain: _Chain, first: int, length: int) -> None:
    now, conditions = chain.now, 0
    now[LOG_POSTERIOR], now[_LENGTH] = _log_posterior(posterior, chain, first, length, True), length
    for at in range(length):
        chain.rules[at] = chain.proposal[at]
        conditions += posterior.size[chain.rules[at]]
    now[_CONDITIONS] = conditions
    if now[LOG_POSTERIOR] > chain.best[length, conditions]:
        chain.best[length, conditions] = now[LOG_POSTERIOR]
        for at in range(length):
            chain.best_rules[length, conditions, at] = chain.rules[at]


@helper
def _log_posterior(
    posterior: _Posterior, chain: _Chain, first: int, length: int, keep: bool
) -> float:
    """Of the proposal, which is the chain's list up to `first`. With `keep`, note its starts."""
    rest, left, captured = chain.scratch, chain.counts[0], chain.counts[1]
    _copy(chain.rest[first], rest)
    _copy(chain.left[first], left)
    total = chain.partial[first]
    for at in range(first, length):
        capture(posterior.bits[chain.proposal[at]], rest, posterior.runs, captured)
        total += _log_evidence(captured, posterior.prior)
        for label in range(len(left)):
            left[label] = max(left[label] - captured[label], 0.0)
        if keep:
            _copy(rest, chain.rest[at + 1])
            _copy(left, chain.left[at + 1])
            chain.partial[at + 1] = total
    return total + _log_evidence(left, posterior.prior) + _log_prior(posterior, chain, length)


@helper
def _copy(source: Array, destination: Array) -> None:
    for at in range(len(source)):
        destination[at] = source[at]


@helper
def _log_evidence(counts: Array, prior: float) -> float:
    """The log of B(counts + prior) / B(prior)."""
    total, size, mass = 0.0, 0.0, len(counts) * prior
    for label in range(len(counts)):
        if counts[label]:
            total += math.lgamma(counts[label] + prior) - math.lgamma(prior)
            size += counts[label]
    return total - math.lgamma(size + mass) + math.lgamma(mass)


@helper
def _log_prior(posterior: _Posterior, chain: _Chain, length: int) -> float:
    """Each place draws a size, of those that have rules left, and then one of those rules."""
    unused, total = chain.unused, posterior.length_prior[length]
    _copy(posterior.of_size, unused)
    for at in range(length):
        size, available = posterior.size[chain.proposal[at]], 0.0
        for other in range(len(unused)):
            available += posterior.size_prior[other] * (unused[other] > 0)
        total += math.log(posterior.size_prior[size] / available / unused[size])
        unused[size] -= 1
    return total
