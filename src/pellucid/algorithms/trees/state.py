"""The settings and arrays that a growing tree's kernels share.

A node, like a bin of a histogram, is a vector of sums: rows, weight, and each output's target.
"""

from typing import NamedTuple

from pellucid.runtime.arrays import Array

ROWS, WEIGHT, TARGET = range(3)  # places in a vector of sums
# Gini impurity is the variance of the classes' indicators.
VARIANCE, ENTROPY, POISSON, ERROR = range(4)
PADDED = 4  # the sums for one output, padded to one vector
BARRED = 3  # a bin's padding: not zero if there must be no cut after it
NODES, WAITING, RANDOM = range(3)  # places in `Scratch.counters`
# Places in `Scratch.sides`: the unordered codes on the left, the whole left side, the node, and the
# means towards which levels are drawn.
SENT_LEFT, LEFT, WHOLE, COLLECTIVE = range(4)
UNLIMITED = 2**30


class TreeSettings(NamedTuple):
    """How far a tree may grow, and by what impurity."""

    max_depth: int = UNLIMITED
    max_leaves: int = UNLIMITED  # with a limit, the best split is made first
    min_split: int = 2
    min_leaf: int = 1
    max_features: int = UNLIMITED
    criterion: int = VARIANCE


class ColumnRanks(NamedTuple):
    """The columns. A column's ordered values have the first codes, and its other bins the rest."""

    codes: Array  # uint32 (columns, rows)
    size: Array  # how many codes each column has
    ordered: Array  # and how many of those have an order
    direction: Array  # of each column's monotone constraint


class TreeRows(NamedTuple):
    """The tree's rows. The first three arrays are moved about so that each node's lie together."""

    position: Array  # uint32, in `ColumnRanks.codes`
    sums: Array  # (rows, 4): each row's own, if there is one output; and else 1 and its weight
    output: Array  # uint8, for several: the row's class; in a search, its place in the node's sums
    spare: Array  # uint32, for positions or codes
    given: Array  # (all the table's rows, 2): the weight, and the target or class


class Nodes(NamedTuple):
    """A node's split is found when the node is made, and `left` is set if it is carried out."""

    start: Array  # its rows
    stop: Array
    depth: Array
    sums: Array
    size: Array  # the sum of its weighted targets' absolute values
    slot: Array  # its place in `KeptHistograms.sums`, or -1 if it has none
    bounds: Array  # (nodes, 2), if there are monotone constraints: the range allowed for its mean
    constant: Array  # a bit for each of the first 63 columns that is known to have one value here
    gain: Array
    feature: Array
    between: Array  # (nodes, 2): the ranks on either side of the threshold, or -1 for none
    left: Array
    lists_left: Array
    list_start: Array  # (nodes + 1): where each node's part of `listed` starts
    listed: Array  # unordered codes that go to the smaller child

    def first(self, count: int) -> "Nodes":
        """Views of only so many."""
        per_node = (part[:count] for part in self[:-2])
        return Nodes._make([*per_node, self.list_start[: count + 1], self.listed])


class Scratch(NamedTuple):
    counters: Array
    waiting: Array  # a heap of the nodes that have a split
    features: Array  # the columns to split on, shuffled as they are drawn
    histogram: Array  # (codes, sums), of one column. Zero between uses, as are the next three.
    marks: Array  # a bit for each of its bins
    marked_words: Array  # a bit for each word of `marks`
    is_listed: Array  # for each unordered code, after one place that stands for all the ordered
    occupied: Array  # the codes that a node's rows have, rising
    keys: Array  # by which levels are sorted
    rank: Array  # of each of a few keys among them
    code_of_rank: Array
    running: Array  # the left side's weight at each cut
    sides: Array  # (4, sums)
    credibility: Array  # of each column's levels in the whole table, or NaN if they are few
    trust: Array  # how much of each level's own mean is credible
    spread: Array  # a node's number, and what `credibility.py` has found of its rows
    part_of_class: Array  # a search leaves out the classes that its node lacks
    bands: Array  # (bands, sums), a coarse histogram. Zero between uses, as is the next.
    is_open: Array


class KeptHistograms(NamedTuple):
    """Those of the columns of few codes, side by side, for each node that awaits its split."""

    cells: Array  # (rows, those columns): each code, counted on from the columns before it
    first_cell: Array  # of each column, and then the number of all cells. The others have none.
    sums: Array  # (slots times cells, 4)
    scale: Array  # (slots, 2): the weight and size of the node whose rows were last added up there
