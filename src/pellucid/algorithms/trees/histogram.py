"""Builds a node's histogram of one column, with a bin for each code, and lists the occupied bins.

Columns are ranked once, so bins are in order: splits are exact, ties cost nothing, and no node
sorts its rows. There are four ways: by subtraction for columns of few codes, through a coarse
histogram for those of very many, by their order among a few rows, and else straight from the rows.

A processor lets no load pass a store whose address it does not know yet, once tiny nodes have shown
it that the two can meet. So what may miss the cache is fetched in a loop of its own.
"""

import numpy as np

from pellucid.algorithms.trees.state import (
    BARRED,
    PADDED,
    ROWS,
    TARGET,
    WEIGHT,
    WHOLE,
    ColumnRanks,
    KeptHistograms,
    Nodes,
    Scratch,
    TreeRows,
)
from pellucid.algorithms.trees.vectors import (
    COMPARED,
    add,
    count_below,
    four,
    larger,
    load,
    store,
    zeros,
)
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper
from pellucid.runtime.lanes import lowest_bit

COPIES, COPIED_CODES = 4, 256
BANDS_PER_ROOT = 4  # there are at most this many bands, times the square root of a node's rows
FEW_KEYS = 64  # which are put in order by counting, and have a bit each in one word
_RISE = 3  # a band's last sum: by how much its rows above the node's mean exceed that mean
_LEAST_ROWS, _LEAST_SHIFT = 128, 2
_CELLS_PER_VISIT = 4  # of kept histograms, which cost as much as a row's visit to one column
_LOST = 2.0**-8  # a node with less of its histogram's first sums would keep too few digits
_SLACK = 1e-9  # a share of the merit, so that rounding cannot rule out the best cut


@helper
def fill_histogram(
    ranks: ColumnRanks,
    rows: TreeRows,
    work: Scratch,
    feature: int,
    start: int,
    stop: int,
    width: int,
) -> int:
    """Add up the node's rows, and return the number of occupied bins.

    Where there are far fewer rows than codes, a bitmap of two levels finds those bins without a
    look at the rest.
    """
    codes, size = ranks.codes[feature], ranks.size[feature]
    if width == TARGET + 1 and size <= COPIED_CODES and stop - start >= 32 + 3 * size:
        _add_by_turns(codes, rows, work, size, start, stop)
        return _list_filled(work, work.histogram, 0, size)
    _gather(codes, rows, start, stop)
    bits = _add_rows(rows.spare, rows, work, start, stop, width)
    if size <= 64:
        return _list_bits(work, bits, 0, 0)
    if size <= 2 * (stop - start):
        return _list_filled(work, work.histogram, 0, size)
    for at in range(stop - start):
        _mark(work, rows.spare[at])
    return _list_marked(work, size)


@helper
def fill_by_order(
    ranks: ColumnRanks,
    rows: TreeRows,
    work: Scratch,
    feature: int,
    start: int,
    stop: int,
    width: int,
) -> int:
    """As `fill_histogram`, for at most FEW_KEYS rows, with a bin for each rank among their codes.

    It does nothing, and returns 0, if any has no order.
    """
    if _gather(ranks.codes[feature], rows, start, stop) >= ranks.ordered[feature]:
        return 0
    rank_keys(rows.spare, stop - start, work)
    for at in range(stop - start):
        work.code_of_rank[work.rank[at]] = rows.spare[at]
    return _list_bits(work, _add_rows(work.rank, rows, work, start, stop, width), 0, 0)


@helper
def _gather(codes: Array, rows: TreeRows, start: int, stop: int) -> int:
    """Put the node's codes in `spare`, and return the highest."""
    highest = 0
    for at in range(stop - start):
        code = rows.spare[at] = codes[rows.position[start + at]]
        highest = max(highest, code)
    return highest


@helper
def _add_rows(
    codes: Array, rows: TreeRows, work: Scratch, start: int, stop: int, width: int
) -> int:
    """Return a bit for each of their codes, if those are below 64."""
    bits, following = 0, codes[0]
    for at in range(stop - start):
        code, following = following, codes[at + 1]
        bits |= 1 << (code & 63)
        if width == TARGET + 1:
            add(work.histogram, code, load(rows.sums, start + at))
        else:
            sums, weight = work.histogram[code], rows.sums[start + at, WEIGHT]
            part = rows.output[start + at]
            sums[ROWS], sums[WEIGHT], sums[part] = (
                sums[ROWS] + 1,
                sums[WEIGHT] + weight,
                sums[part] + weight,
            )
    return bits


@helper
def _add_by_turns(
    codes: Array, rows: TreeRows, work: Scratch, size: int, start: int, stop: int
) -> None:
    """Rows take turns at copies of the histogram, so that none waits for the last one's sum."""
    histogram, rest = work.histogram, stop - (stop - start) % COPIES
    for turn in range((stop - start) // COPIES):
        for copy in range(COPIES):
            row = start + turn * COPIES + copy
            add(histogram, codes[rows.position[row]] + copy * size, load(rows.sums, row))
    for last in range(rest, stop):
        add(histogram, codes[rows.position[last]], load(rows.sums, last))
    for code in range(size):
        for copy in range(1, COPIES):
            add(histogram, code, load(histogram, code + copy * size))
            store(histogram, code + copy * size, zeros())


@helper
def rank_keys(keys: Array, count: int, work: Scratch) -> None:
    """Count the lower keys for each of the first few, which unlike a sort takes no branches."""
    for at in range(count):
        work.rank[at] = count_below(keys, 0, keys[at], count)
    for group in range(1, (count + COMPARED - 1) // COMPARED):
        for at in range(count):
            work.rank[at] += count_below(keys, group, keys[at], count)


@helper
def _list_filled(work: Scratch, histogram: Array, first: int, size: int) -> int:
    """Of the bins from the `first` on."""
    count = 0
    for word in range((size + 63) >> 6):
        bits = 0
        for bit in range(min(size - 64 * word, 64)):
            bits |= (histogram[first + 64 * word + bit, ROWS] > 0) << bit
        count = _list_bits(work, bits, 64 * word, count)
    return count


@helper
def _mark(work: Scratch, code: int) -> None:
    work.marks[code >> 6] |= 1 << (code & 63)
    work.marked_words[code >> 12] |= 1 << (code >> 6 & 63)


@helper
def _list_marked(work: Scratch, size: int) -> int:
    count = 0
    for group in range((size >> 12) + 1):
        words, work.marked_words[group] = work.marked_words[group], 0
        while words:
            word = group * 64 + lowest_bit(words)
            count = _list_bits(work, work.marks[word], word * 64, count)
            work.marks[word] = 0
            words &= words - 1
    return count


@helper
def _list_bits(work: Scratch, bits: int, first_code: int, count: int) -> int:
    while bits:
        work.occupied[count] = first_code + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    return count


@helper
def clear_histogram(work: Scratch, count: int, width: int) -> None:
    fours = len(work.histogram[0]) >> 2
    for part in range((width + PADDED - 1) >> 2):
        for at in range(count):
            store(work.histogram, work.occupied[at] * fours + part, zeros())


@helper
def band_shift(ranks: ColumnRanks, feature: int, rows: int) -> int:
    """The bits of a code that its band ignores, or 0 if bands would not pay or do not apply."""
    ordered, shift = ranks.ordered[feature], 0
    if rows < _LEAST_ROWS or ranks.size[feature] != ordered + 1:
        return 0
    while (ordered >> shift) ** 2 > BANDS_PER_ROOT**2 * rows:
        shift += 1
    return shift if shift >= _LEAST_SHIFT else 0


@helper
def fill_by_bands(
    ranks: ColumnRanks,
    rows: TreeRows,
    work: Scratch,
    feature: int,
    start: int,
    stop: int,
    shift: int,
    min_leaf: int,
    to_beat: float,
) -> int:
    """As `fill_histogram`, for the variance of one output. Cuts below a merit may be left out.

    Rows are first added into bands of neighbouring codes, which fit the cache. A band's sums bound
    the gain of every cut in it or at its edges. Only bands that could hold the best cut get a bin
    for each code, and each run of others is lumped into one, so the best split stays the same.
    """
    codes = rows.spare
    lead = -ranks.ordered[feature] & ((1 << shift) - 1)  # so that the gaps start their own band
    gaps = (ranks.ordered[feature] + lead) >> shift
    mean = work.sides[WHOLE, TARGET] / work.sides[WHOLE, WEIGHT]
    _gather(ranks.codes[feature], rows, start, stop)
    for row in range(start, stop):
        rise = max(rows.sums[row, TARGET] - mean * rows.sums[row, WEIGHT], 0.0)
        sums = load(rows.sums, row) + four(0.0, 0.0, 0.0, rise)
        add(work.bands, (codes[row - start] + lead) >> shift, sums)
    _open_bands(work, gaps, min_leaf, to_beat)
    for at in range(stop - start):
        if work.is_open[(codes[at] + lead) >> shift]:
            add(work.histogram, codes[at], load(rows.sums, start + at))
            _mark(work, codes[at])
    _lump_closed_bands(work, gaps, shift, lead)
    count = _list_marked(work, ranks.size[feature])
    for at in range(1, count):  # a lump's code is none of its rows', so no cut may touch it
        work.histogram[work.occupied[at - 1], BARRED] += work.histogram[work.occupied[at], BARRED]
    return count


@helper
def _open_bands(work: Scratch, gaps: int, min_leaf: int, to_beat: float) -> None:
    """Open the bands in which a cut might match both `to_beat` and the best cut between bands.

    A left side of weight w, whose target exceeds its share by e, gains e² W / (w (W - w)).
    Within a band, e is furthest from zero if the rows above the mean come first, or last, and
    w (W - w) is least at an edge. Gaps may go either way.
    """
    bands, whole = work.bands, work.sides[WHOLE]
    all_weight, mean = whole[WEIGHT], whole[TARGET] / whole[WEIGHT]
    routes = 1 + (bands[gaps, ROWS] > 0)
    least = max(to_beat / all_weight - mean * mean, 0.0)  # the gain to match, over W
    for gaps_left in range(routes):
        count, weight, excess = _scaled(bands, gaps, gaps_left, mean)
        for band in range(gaps):
            count, weight = count + bands[band, ROWS], weight + bands[band, WEIGHT]
            excess += bands[band, TARGET] - mean * bands[band, WEIGHT]
            balance = weight * (all_weight - weight)
            is_allowed = (count >= min_leaf) & (whole[ROWS] - count >= min_leaf)
            if is_allowed & (balance > _SLACK * all_weight**2) & (excess**2 > least * balance):
                least = excess**2 / balance
    least -= _SLACK * (least + mean * mean)
    for gaps_left in range(routes):
        _, weight, excess = _scaled(bands, gaps, gaps_left, mean)
        for band in range(gaps):
            highest, balance = excess + bands[band, _RISE], weight * (all_weight - weight)
            weight += bands[band, WEIGHT]
            excess += bands[band, TARGET] - mean * bands[band, WEIGHT]
            reach = max(highest, bands[band, _RISE] - excess)
            balance = min(balance, weight * (all_weight - weight))
            work.is_open[band] |= reach * reach >= least * balance
    work.is_open[gaps] = True


@helper
def _scaled(bands: Array, band: int, times: int, mean: float) -> tuple[float, float, float]:
    """A multiple of a band's rows, weight and excess."""
    weight = bands[band, WEIGHT]
    return times * bands[band, ROWS], times * weight, times * (bands[band, TARGET] - mean * weight)


@helper
def _lump_closed_bands(work: Scratch, gaps: int, shift: int, lead: int) -> None:
    """Add each run of them into the bin of its first code, and leave all bands empty."""
    bands, lump = work.bands, -1
    for band in range(gaps + 1):
        if work.is_open[band]:
            lump = -1
        elif bands[band, ROWS]:
            if lump < 0:
                lump = max((band << shift) - lead, 0)
                _mark(work, lump)
            bands[band, BARRED] = 1.0
            add(work.histogram, lump, load(bands, band))
        store(bands, band, zeros())
        work.is_open[band] = False


@helper
def keep_histograms(
    kept: KeptHistograms, rows: TreeRows, nodes: Nodes, parent: int, best_first: bool
) -> None:
    """Fill in those of a node's two children or, for a parent of -1, of the root.

    Only the smaller child's rows are added up. The larger child's are its parent's less those.
    """
    small = large = slot = spare = 0
    cells = kept.first_cell[len(kept.first_cell) - 1]
    if parent >= 0:
        left = nodes.left[parent]
        small, slot = smaller_child(nodes, left), nodes.slot[parent]
        large = 2 * left + 1 - small
        # Depth first, smaller children go first, so their slots form a short stack.
        spare = (left + 1) // 2 if best_first else slot + 1
    visits = (nodes.stop[large] - nodes.start[large]) * len(kept.cells[0])
    if slot < 0 or _CELLS_PER_VISIT * visits <= cells:
        return
    nodes.slot[large], nodes.slot[small] = slot, spare
    weight, size = nodes.sums[large, WEIGHT], nodes.size[large]
    is_lost = weight < _LOST * kept.scale[slot, 0] or size < _LOST * kept.scale[slot, 1]
    for node in (small, large):
        if node == small or is_lost:
            _add_up(kept, rows, nodes, node, cells)
        else:
            for cell in range(cells):
                rest = load(kept.sums, slot * cells + cell) - load(kept.sums, spare * cells + cell)
                store(kept.sums, slot * cells + cell, rest)
        if parent < 0:
            break


@helper
def smaller_child(nodes: Nodes, left: int) -> int:
    return left + (nodes.sums[left, ROWS] > nodes.sums[left + 1, ROWS])


@helper
def _add_up(kept: KeptHistograms, rows: TreeRows, nodes: Nodes, node: int, size: int) -> None:
    slot, sums = nodes.slot[node], kept.sums[nodes.slot[node] * size]  # and the cells after it
    kept.scale[slot, 0], kept.scale[slot, 1] = nodes.sums[node, WEIGHT], nodes.size[node]
    for cell in range(size):
        store(sums, cell, zeros())
    for row in range(nodes.start[node], nodes.stop[node]):
        cells, own = kept.cells[rows.position[row]], load(rows.sums, row)
        for column in range(len(cells)):
            add(sums, cells[column], own)


@helper
def copy_histogram(kept: KeptHistograms, work: Scratch, slot: int, feature: int) -> int:
    """As `fill_histogram`, from the histograms that are kept in this slot."""
    start, stop = kept.first_cell[feature], kept.first_cell[feature + 1]
    first = slot * kept.first_cell[len(kept.first_cell) - 1] + start
    count = _list_filled(work, kept.sums, first, stop - start)
    # Subtraction can lose a light row's weight beside a very heavy one, but never the row.
    least = four(0.0, 1e-300, -np.inf, 0.0)
    for at in range(count):
        code = work.occupied[at]
        store(work.histogram, code, larger(load(kept.sums, first + code), least))
    return count
