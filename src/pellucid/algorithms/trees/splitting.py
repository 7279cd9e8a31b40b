"""Finds a node's best split in its histograms, within the kernel of `grower.py`.

A side's merit is minus its impurity times its weight, up to a constant. A split's gain is the
merit of its two sides, less that of the node.
"""

import math

import numpy as np

from pellucid.algorithms.trees.credibility import credible_mean, weigh_levels
from pellucid.algorithms.trees.histogram import (
    band_shift,
    clear_histogram,
    copy_histogram,
    fill_by_bands,
    fill_histogram,
)
from pellucid.algorithms.trees.state import (
    BARRED,
    ENTROPY,
    ERROR,
    LEFT,
    POISSON,
    RANDOM,
    ROWS,
    SENT_LEFT,
    TARGET,
    VARIANCE,
    WEIGHT,
    WHOLE,
    ColumnRanks,
    KeptHistograms,
    Nodes,
    Scratch,
    TreeRows,
    TreeSettings,
)
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper

_NO_SPLIT = -np.inf
_ROUNDING = 1e-12  # a share of a sum, below which a difference of sums counts as zero
_TIE_BREAK = 1e-10  # Gini's part in the merit by errors, on which most splits tie


@helper
def find_split(
    ranks: ColumnRanks,
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    store: KeptHistograms | None,
    node: int,
    width: int,
) -> bool:
    """Try `max_features` columns, or more until one can be split, and note the best in the node."""
    nodes.gain[node] = _NO_SPLIT  # until the end, the children's merit and not yet the gain
    width = _take_sums(nodes.sums[node], work, width)
    wanted = 1 if nodes.sums[node, ROWS] == 2 else settings.max_features  # two part in one way only
    for drawn in range(len(work.features)):
        if drawn >= wanted and nodes.gain[node] > _NO_SPLIT:
            break
        feature = _draw(work, drawn, settings.max_features)
        if feature >= 63 or not nodes.constant[node] >> feature & 1:
            _try_feature(ranks, settings, rows, nodes, work, store, node, feature, width)
    if nodes.gain[node] == _NO_SPLIT:
        return False
    whole = _merit(work.sides[WHOLE], work.sides[WHOLE], False, settings.criterion, width)
    nodes.gain[node] = max(nodes.gain[node] - whole, 0.0)
    return True


@helper
def _try_feature(
    ranks: ColumnRanks,
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    store: KeptHistograms | None,
    node: int,
    feature: int,
    width: int,
) -> None:
    """Build the column's histogram, and search it in the fastest way that applies."""
    start, stop, direction = nodes.start[node], nodes.stop[node], ranks.direction[feature]
    is_variance = width == TARGET + 1 and settings.criterion == VARIANCE
    is_plain = is_variance and not _is_constrained(nodes, node, direction)
    shift = band_shift(ranks, feature, stop - start)
    if store is not None:
        count = copy_histogram(store, work, node, feature)
    elif is_plain and shift:
        least, to_beat = settings.min_leaf, nodes.gain[node]
        count = fill_by_bands(ranks, rows, work, feature, start, stop, shift, least, to_beat)
    else:
        count = fill_histogram(ranks, rows, work, feature, start, stop, width)
    if count <= 1:
        if feature < 63:
            nodes.constant[node] |= 1 << feature
    elif is_plain and work.occupied[np.uintp(count - 1)] < ranks.ordered[feature]:
        _try_cuts(settings, nodes, work, node, feature, count)
    elif math.isnan(work.credibility[feature]):
        _try_column(ranks, settings, nodes, work, node, feature, count, width)
    elif weigh_levels(ranks, rows, nodes, work, node, feature, count, width):
        _try_many_levels(settings, nodes, work, node, feature, count, width)
    if store is None:
        clear_histogram(work, count, width)


@helper
def _is_constrained(nodes: Nodes, node: int, direction: int) -> bool:
    return (direction != 0) | (nodes.bounds[node, 0] > -np.inf) | (nodes.bounds[node, 1] < np.inf)


@helper
def _take_sums(sums: Array, work: Scratch, width: int) -> int:
    """Copy a node's sums, less those of the classes that it lacks, and return how many are left."""
    kept = 0
    for part in range(width):
        work.sides[WHOLE, kept] = sums[part]
        if part >= TARGET:
            work.part_of_class[part - TARGET] = kept
        kept += part < TARGET or sums[part] > 0
    return width if width == TARGET + 1 else max(kept, TARGET + 2)


@helper
def _draw(work: Scratch, drawn: int, max_features: int) -> int:
    """The next column: in order if all are tried, and else at random from those that are left."""
    features = work.features
    if max_features < len(features):
        work.counters[RANDOM] = work.counters[RANDOM] * 6364136223846793005 + 1442695040888963407
        other = drawn + ((work.counters[RANDOM] >> 33 & 0x7FFFFFFF) * (len(features) - drawn) >> 31)
        features[drawn], features[other] = features[other], features[drawn]
    return features[drawn]


@helper
def _try_cuts(
    settings: TreeSettings, nodes: Nodes, work: Scratch, node: int, feature: int, count: int
) -> None:
    """The commonest case of `_try_column`: the variance of one output, and ordered codes only."""
    merit, cut, weight = _scan_variance(work, (0.0, 0.0, 0.0), count - 1, settings.min_leaf)
    if merit > nodes.gain[node]:
        _note_split(nodes, node, feature, merit, weight)
        nodes.between[node, 0], nodes.between[node, 1] = work.occupied[cut], work.occupied[cut + 1]
        nodes.list_start[node + 1] = nodes.list_start[node]


@helper
def _try_column(
    ranks: ColumnRanks,
    settings: TreeSettings,
    nodes: Nodes,
    work: Scratch,
    node: int,
    feature: int,
    count: int,
    width: int,
) -> None:
    """Sort the unordered codes by their means. Try each run of them on the left, with each cut."""
    ordered, direction = count, ranks.direction[feature]
    while ordered and work.occupied[ordered - 1] >= ranks.ordered[feature]:
        ordered -= 1
    others, sent_left = work.occupied[ordered:count], work.sides[SENT_LEFT]
    # One order for each class, and beside a threshold also its reverse, as the sides then differ.
    outputs = width - TARGET if len(others) > 2 else 1
    ways = 2 if ordered and len(others) > 1 else 1
    for order in range(outputs * ways):
        for at in range(len(others)):
            sums = work.histogram[others[at]]
            # Reversed by place, as negated means would leave those that tie in the same order.
            work.keys[at] = -at if order % ways else sums[TARGET + order // ways] / sums[WEIGHT]
        sort_by(work.keys, others)
        for part in range(width):
            sent_left[part] = 0.0
        best, best_run, best_cut, best_weight = nodes.gain[node], -1, 0, 0.0
        for run in range(len(others) + 1):
            for part in range(width if run else 0):
                sent_left[part] += work.histogram[others[run - 1], part]
            merit, cut, weight = _scan(settings, nodes, work, node, ordered, direction, width)
            if merit > best:
                best, best_run, best_cut, best_weight = merit, run, cut, weight
        if best_run >= 0:
            _note_split(nodes, node, feature, best, best_weight)
            has_cut = 0 <= best_cut < ordered - 1
            for side in range(2):
                nodes.between[node, side] = work.occupied[best_cut + side] if has_cut else -1
            _list_lighter_side(nodes, node, others, best_run)


@helper
def _try_many_levels(
    settings: TreeSettings,
    nodes: Nodes,
    work: Scratch,
    node: int,
    feature: int,
    count: int,
    width: int,
) -> None:
    """As `_try_column`, but the order and the merit go by the levels' credible means.

    The children will have their rows' own means, so it is those that must be allowed.
    """
    levels, whole = work.occupied[:count], work.sides[WHOLE]
    left, credible = work.sides[SENT_LEFT], work.sides[LEFT]
    for output in range(TARGET, width):
        for at in range(count):
            work.keys[at] = credible_mean(work, levels[at], output)
        sort_by(work.keys, levels)
        for part in range(width):
            left[part] = credible[part] = 0.0
        best, best_run, best_weight = nodes.gain[node], 0, 0.0
        for run in range(1, count):
            code = levels[run - 1]
            for part in range(width):
                left[part] += work.histogram[code, part]
            for part in range(TARGET, width):
                credible[part] += work.histogram[code, WEIGHT] * credible_mean(work, code, part)
            credible[WEIGHT] = left[WEIGHT]
            merit = _split_merit(whole, credible, settings.criterion, width)
            if merit > best and _may_divide(settings, nodes, node, whole, left):
                best, best_run, best_weight = merit, run, left[WEIGHT]
        if best_run:
            _note_split(nodes, node, feature, best, best_weight)
            nodes.between[node, 0] = nodes.between[node, 1] = -1
            _list_lighter_side(nodes, node, levels, best_run)


@helper
def _may_divide(settings: TreeSettings, nodes: Nodes, node: int, whole: Array, left: Array) -> bool:
    if (
        min(left[ROWS], whole[ROWS] - left[ROWS]) < settings.min_leaf
        or whole[WEIGHT] <= left[WEIGHT]
    ):
        return False
    fewest_events = min(left[TARGET], whole[TARGET] - left[TARGET])
    if settings.criterion == POISSON and fewest_events <= _ROUNDING * whole[TARGET]:
        return False
    return _meets_constraints(whole, left, 0, nodes.bounds[node, 0], nodes.bounds[node, 1])


@helper
def _note_split(nodes: Nodes, node: int, feature: int, merit: float, left_weight: float) -> None:
    nodes.gain[node], nodes.feature[node] = merit, feature
    nodes.lists_left[node] = 2 * left_weight < nodes.sums[node, WEIGHT]


@helper
def _list_lighter_side(nodes: Nodes, node: int, codes: Array, on_left: int) -> None:
    """So that any codes which this node's rows lack follow the heavier child."""
    listed = codes[:on_left] if nodes.lists_left[node] else codes[on_left:]
    start = nodes.list_start[node]
    nodes.list_start[node + 1] = start + len(listed)
    for at in range(len(listed)):
        nodes.listed[start + at] = listed[at]


@helper
def _scan(
    settings: TreeSettings,
    nodes: Nodes,
    work: Scratch,
    node: int,
    ordered: int,
    direction: int,
    width: int,
) -> tuple[float, int, float]:
    """The best merit as ordered bins join the left side, the last to join, and its weight."""
    whole, left = work.sides[WHOLE], work.sides[LEFT]
    low, high = nodes.bounds[node, 0], nodes.bounds[node, 1]
    is_constrained = _is_constrained(nodes, node, direction)
    if width == TARGET + 1 and settings.criterion == VARIANCE and ordered and not is_constrained:
        sent_left = (
            work.sides[SENT_LEFT, ROWS],
            work.sides[SENT_LEFT, WEIGHT],
            work.sides[SENT_LEFT, TARGET],
        )
        return _scan_variance(work, sent_left, ordered, settings.min_leaf)
    for part in range(width):
        left[part] = work.sides[SENT_LEFT, part]
    best, best_cut, best_weight = _NO_SPLIT, -1, 0.0
    for cut in range(max(ordered, 1)):
        for part in range(width if ordered else 0):
            left[part] += work.histogram[work.occupied[np.uintp(cut)], part]
        if whole[ROWS] - left[ROWS] < settings.min_leaf:
            break
        if left[ROWS] < settings.min_leaf or whole[WEIGHT] <= left[WEIGHT]:
            continue
        if is_constrained and not _meets_constraints(
            whole, left, direction * (cut < ordered - 1), low, high
        ):
            continue
        merit = _split_merit(whole, left, settings.criterion, width)
        if merit > best:
            best, best_cut, best_weight = merit, cut, left[WEIGHT]
    return best, best_cut, best_weight


@helper
def _scan_variance(
    work: Scratch, sent_left: tuple[float, float, float], ordered: int, min_leaf: int
) -> tuple[float, int, float]:
    """The commonest case of `_scan`, with its sums in registers."""
    (rows, weight, target), whole = sent_left, work.sides[WHOLE]
    most_rows, all_weight, all_target = whole[ROWS] - min_leaf, whole[WEIGHT], whole[TARGET]
    best, best_cut, best_weight = _NO_SPLIT, -1, 0.0
    for cut in range(ordered):
        code = work.occupied[cut]
        rows += work.histogram[code, ROWS]
        weight += work.histogram[code, WEIGHT]
        target += work.histogram[code, TARGET]
        merit = target * target / weight + (all_target - target) ** 2 / (all_weight - weight)
        is_best = (merit > best) & (rows >= min_leaf) & (rows <= most_rows) & (weight < all_weight)
        if is_best & (work.histogram[code, BARRED] == 0):
            best, best_cut, best_weight = merit, cut, weight
    return best, best_cut, best_weight


@helper
def _meets_constraints(whole: Array, left: Array, direction: int, low: float, high: float) -> bool:
    below = left[TARGET] / left[WEIGHT]
    above = (whole[TARGET] - left[TARGET]) / (whole[WEIGHT] - left[WEIGHT])
    return (
        direction * (above - below) >= 0 and low <= min(below, above) and max(below, above) <= high
    )


@helper
def _split_merit(whole: Array, left: Array, criterion: int, width: int) -> float:
    if criterion == VARIANCE:  # both sides in one loop, whose two sums do not wait for each other
        below = above = 0.0
        for part in range(np.uintp(TARGET), np.uintp(width)):
            below, above = below + left[part] ** 2, above + (whole[part] - left[part]) ** 2
        return below / left[WEIGHT] + above / (whole[WEIGHT] - left[WEIGHT])
    return _merit(left, left, False, criterion, width) + _merit(whole, left, True, criterion, width)


@helper
def _merit(sums: Array, less: Array, is_rest: bool, criterion: int, width: int) -> float:
    """That of `sums` or, if `is_rest`, of `sums - less`."""
    weight = sums[WEIGHT] - less[WEIGHT] if is_rest else sums[WEIGHT]
    merit = largest = 0.0
    for part in range(TARGET, width):
        total = sums[part] - less[part] if is_rest else sums[part]
        if criterion == VARIANCE:
            merit += total * total
        elif criterion == ERROR:
            merit, largest = merit + total * total, max(largest, total)
        elif total > _ROUNDING * sums[part]:
            merit += total * math.log(total / weight)
        elif criterion == POISSON:
            return _NO_SPLIT  # a rate of zero would make any later event impossible
        if criterion == ENTROPY and width == TARGET + 1 and weight > total:
            merit += (weight - total) * math.log1p(-total / weight)
    if criterion == ERROR:
        right = max(largest, weight - largest) if width == TARGET + 1 else largest
        return right + _TIE_BREAK * merit / weight
    return merit / weight if criterion == VARIANCE else merit


@helper
def sort_by(keys: Array, items: Array) -> None:
    """Shell's sort, which needs no spare room."""
    gap = len(items) // 2
    while gap:
        for start in range(gap, len(items)):
            at, key, item = start, keys[start], items[start]
            while at >= gap and keys[at - gap] > key:
                keys[at], items[at] = keys[at - gap], items[at - gap]
                at -= gap
            keys[at], items[at] = key, item
        gap = 1 if gap == 2 else gap * 5 // 11
