"""Finds a node's best split in its histograms, within the kernel of `grower.py`.

A side's merit is minus its impurity times its weight, up to a constant. A split's gain is the
merit of its two sides, less that of the node.
"""

import math

import numpy as np

from pellucid.algorithms.trees.credibility import credible_mean, weigh_levels
from pellucid.algorithms.trees.histogram import (
    FEW_KEYS,
    band_shift,
    clear_histogram,
    copy_histogram,
    fill_by_bands,
    fill_by_order,
    fill_histogram,
    rank_keys,
)
from pellucid.algorithms.trees.state import (
    BARRED,
    ENTROPY,
    ERROR,
    LEFT,
    PADDED,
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
from pellucid.algorithms.trees.vectors import Four, four, load, part_of, store, zeros
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper
from pellucid.runtime.lanes import choose, lowest_bit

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
    kept: KeptHistograms,
    node: int,
    width: int,
) -> bool:
    """Try `max_features` columns, or more until one can be split, and note the best in the node."""
    nodes.gain[node] = _NO_SPLIT  # until the end, the children's merit and not yet the gain
    width = _take_sums(rows, nodes, work, node, width)
    wanted = 1 if nodes.sums[node, ROWS] == 2 else settings.max_features  # two part in one way only
    for drawn in range(len(work.features)):
        if drawn >= wanted and nodes.gain[node] > _NO_SPLIT:
            break
        feature = _draw(work, drawn, settings.max_features)
        if feature >= 63 or not nodes.constant[node] >> feature & 1:
            _try_feature(ranks, settings, rows, nodes, work, kept, node, feature, width)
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
    kept: KeptHistograms,
    node: int,
    feature: int,
    width: int,
) -> None:
    """Build the column's histogram, and search it in the fastest way that applies."""
    start, stop = nodes.start[node], nodes.stop[node]
    is_free = not _is_constrained(nodes, node, ranks.direction[feature])
    is_variance, is_single = is_free & (settings.criterion == VARIANCE), width == TARGET + 1
    shift, count, is_ranked = band_shift(ranks, feature, stop - start), 0, False
    if nodes.slot[node] >= 0 and kept.first_cell[feature] < kept.first_cell[feature + 1]:
        count = copy_histogram(kept, work, nodes.slot[node], feature)
    elif is_variance and is_single and shift:
        least, to_beat = settings.min_leaf, nodes.gain[node]
        count = fill_by_bands(ranks, rows, work, feature, start, stop, shift, least, to_beat)
    elif is_variance and stop - start <= FEW_KEYS < ranks.ordered[feature]:
        count = fill_by_order(ranks, rows, work, feature, start, stop, width)
        is_ranked = count > 0
    if not count:
        count = fill_histogram(ranks, rows, work, feature, start, stop, width)
    ordered, has_few = ranks.ordered[feature], math.isnan(work.credibility[feature])
    is_levels = is_single & has_few & (work.occupied[0] >= ordered) & (count <= FEW_KEYS)
    if count <= 1:
        nodes.constant[node] |= (feature < 63) << (feature & 63)
    elif is_variance and (is_levels or work.occupied[count - 1] < ordered):
        is_best = _try_cuts(settings, rows, nodes, work, node, feature, count, width, is_levels)
        if is_best and is_ranked:
            between = nodes.between[node]
            between[0], between[1] = work.code_of_rank[between[0]], work.code_of_rank[between[1]]
        return  # that has cleared the histogram
    elif has_few:
        _try_column(ranks, settings, nodes, work, node, feature, count, width)
    elif weigh_levels(ranks, rows, nodes, work, node, feature, count, width):
        _try_many_levels(settings, nodes, work, node, feature, count, width)
    clear_histogram(work, count, width)


@helper
def _is_constrained(nodes: Nodes, node: int, direction: int) -> bool:
    low, high = _bounds(nodes, node)
    return (direction != 0) | (low > -np.inf) | (high < np.inf)


@helper
def _bounds(nodes: Nodes, node: int) -> tuple[float, float]:
    if len(nodes.bounds):
        return nodes.bounds[node, 0], nodes.bounds[node, 1]
    return -np.inf, np.inf


@helper
def _take_sums(rows: TreeRows, nodes: Nodes, work: Scratch, node: int, width: int) -> int:
    """Copy a node's sums, less those of the classes that it lacks, and return how many are left."""
    sums, kept = nodes.sums[node], 0
    for part in range(width):
        work.sides[WHOLE, kept] = sums[part]
        if part >= TARGET:
            work.part_of_class[part - TARGET] = kept
        kept += part < TARGET or sums[part] > 0
    if width == TARGET + 1:
        return width
    for row in range(nodes.start[node], nodes.stop[node]):
        rows.output[row] = work.part_of_class[rows.output[row]]
    for part in range(kept, (kept + PADDED - 1) & -PADDED):
        work.sides[WHOLE, part] = 0.0
    return max(kept, TARGET + 2)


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
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    node: int,
    feature: int,
    count: int,
    width: int,
    is_levels: bool,
) -> bool:
    """The commonest cases of `_try_column`, which also clear the histogram as they go.

    The criterion is the variance, and codes are all ordered or else, for one output, all levels.
    Return whether the node has a better split.
    """
    if is_levels:
        _sort_levels(rows, work, count)
    if width == TARGET + 1:
        merit, cut = _scan_variance(work, zeros(), count - 1, settings.min_leaf, True)
        store(work.histogram, work.occupied[count - 1], zeros())
    else:
        merit, cut = _scan_gini(work, count, settings.min_leaf, width)
    if not merit > nodes.gain[node]:
        return False
    _note_split(nodes, node, feature, merit, work.running[cut])
    for side in range(2):
        nodes.between[node, side] = -1 if is_levels else work.occupied[cut + side]
    nodes.list_start[node + 1] = nodes.list_start[node]
    if is_levels:
        _list_lighter_side(nodes, node, work.occupied[:count], cut + 1)
    return True


@helper
def _sort_levels(rows: TreeRows, work: Scratch, count: int) -> None:
    """By their means. Those that tie take the next places that are free."""
    for at in range(count):
        code = rows.spare[at] = work.occupied[at]
        sums = load(work.histogram, code)
        work.keys[at] = part_of(sums, TARGET) / part_of(sums, WEIGHT)
    rank_keys(work.keys, count, work)
    free = -1
    for at in range(count):
        place = lowest_bit(free & -1 << work.rank[at])
        work.occupied[place] = rows.spare[at]
        free ^= 1 << place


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
        _sort_by(work.keys, others)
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
        _sort_by(work.keys, levels)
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
    return _meets_constraints(whole, left, 0, *_bounds(nodes, node))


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
    low, high = _bounds(nodes, node)
    is_constrained = _is_constrained(nodes, node, direction)
    if width == TARGET + 1 and settings.criterion == VARIANCE and ordered and not is_constrained:
        sent_left = load(work.sides[SENT_LEFT], 0)
        merit, cut = _scan_variance(work, sent_left, ordered, settings.min_leaf, False)
        return merit, cut, work.running[cut]
    for part in range(width):
        left[part] = work.sides[SENT_LEFT, part]
    best, best_cut, best_weight = _NO_SPLIT, -1, 0.0
    for cut in range(max(ordered, 1)):
        for part in range(width if ordered else 0):
            left[part] += work.histogram[work.occupied[cut], part]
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
    work: Scratch, left: Four, cuts: int, min_leaf: int, clears: bool
) -> tuple[float, int]:
    """As `_scan`, for one output and no constraint. The weights are left in `work.running`."""
    whole, best, best_cut = load(work.sides[WHOLE], 0), -1, 0
    for cut in range(cuts):
        sums = load(work.histogram, work.occupied[cut])
        if clears:
            store(work.histogram, work.occupied[cut], zeros())
        left += sums
        right = whole - left
        work.running[cut] = weight = part_of(left, WEIGHT)
        merit = part_of(left, TARGET) ** 2 / weight
        merit += part_of(right, TARGET) ** 2 / part_of(right, WEIGHT)
        is_allowed = _may_part(left, right, min_leaf) & (part_of(sums, BARRED) == 0)
        best, best_cut = _better(best, best_cut, merit, cut, is_allowed)
    return _as_merit(best), best_cut


@helper
def _scan_gini(work: Scratch, count: int, min_leaf: int, width: int) -> tuple[float, int]:
    """As `_scan_variance`, for several classes, which it takes four at a time."""
    histogram, whole, lefts = work.histogram, work.sides[WHOLE], work.sides[LEFT]
    stride, fours, classes = len(histogram[0]) >> 2, (width + PADDED - 1) >> 2, four(0, 0, 1, 1)
    for part in range(1, fours):
        store(lefts, part, zeros())
    left, best, best_cut = zeros(), -1, 0
    for cut in range(count):
        first = work.occupied[cut] * stride
        left += load(histogram, first)
        store(histogram, first, zeros())
        right = load(whole, 0) - left
        below, above = (left * classes) * left, (right * classes) * right
        for part in range(1, fours):
            own = load(lefts, part) + load(histogram, first + part)
            store(lefts, part, own)
            store(histogram, first + part, zeros())
            rest = load(whole, part) - own
            below, above = below + own * own, above + rest * rest
        work.running[cut] = weight = part_of(left, WEIGHT)
        merit = _total(below) / weight + _total(above) / part_of(right, WEIGHT)
        best, best_cut = _better(best, best_cut, merit, cut, _may_part(left, right, min_leaf))
    return _as_merit(best), best_cut


@helper
def _total(sums: Four) -> float:
    return (part_of(sums, 0) + part_of(sums, 2)) + (part_of(sums, 1) + part_of(sums, 3))


@helper
def _may_part(left: Four, right: Four, min_leaf: int) -> bool:
    fewest = min(part_of(left, ROWS), part_of(right, ROWS))
    return (fewest >= min_leaf) & (part_of(right, WEIGHT) > 0)


@helper
def _better(best: int, best_cut: int, merit: float, cut: int, is_allowed: bool) -> tuple[int, int]:
    """Merits are held by their bits, which have the same order and are chosen without a branch."""
    bits = choose(is_allowed, np.float64(merit).view(np.int64), -1)
    return max(best, bits), choose(bits > best, cut, best_cut)


@helper
def _as_merit(bits: int) -> float:
    return np.int64(bits).view(np.float64) if bits >= 0 else _NO_SPLIT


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
        for part in range(TARGET, width):
            below, above = below + left[part] ** 2, above + (whole[part] - left[part]) ** 2
        return below / left[WEIGHT] + above / (whole[WEIGHT] - left[WEIGHT])
    below = _merit(whole, left, False, criterion, width)
    return below + _merit(whole, left, True, criterion, width)


@helper
def _merit(whole: Array, left: Array, is_right: bool, criterion: int, width: int) -> float:
    """That of one side. Either may come from a subtraction, and hold only its rounding."""
    weight = whole[WEIGHT] - left[WEIGHT] if is_right else left[WEIGHT]
    merit = largest = 0.0
    for part in range(TARGET, width):
        total = whole[part] - left[part] if is_right else left[part]
        if criterion == VARIANCE:
            merit += total * total
        elif criterion == ERROR:
            merit, largest = merit + total * total, max(largest, total)
        elif total > _ROUNDING * whole[part]:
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
def _sort_by(keys: Array, items: Array) -> None:
    """Shell's sort, which needs no spare room. Items that tie come in their own order."""
    gap = len(items) // 2
    while gap:
        for start in range(gap, len(items)):
            at, key, item = start, keys[start], items[start]
            while at >= gap and (
                keys[at - gap] > key or (keys[at - gap] == key and items[at - gap] > item)
            ):
                keys[at], items[at] = keys[at - gap], items[at - gap]
                at -= gap
            keys[at], items[at] = key, item
        gap = 1 if gap == 2 else gap * 5 // 11
