"""Keeps large trees as compressed bytes, in a fraction of the room that their digits would take."""

import zlib
from collections.abc import Sequence

import numpy as np

from pellucid.forms.tree import LEAF, Tree
from pellucid.runtime.limits import MAX_MODEL_BYTES
from pellucid.storage.document import PackedTreePart, require

_MOST_PLAIN_VALUES = 500
_TYPES = {
    "feature": "<i4",
    "threshold": "<f8",
    "left": "<i4",
    "lists_left": "u1",
    "list_start": "<i4",
    "listed": "<i4",
    "value": "<f8",
    "weight": "<f8",
    "rows": "<i4",
}


def are_worth_packing(trees: Sequence[Tree]) -> bool:
    """A single tree stays as lists, which a person may want to read."""
    return len(trees) > 1 and any(tree.value.size > _MOST_PLAIN_VALUES for tree in trees)


def packed(tree: Tree) -> PackedTreePart:
    content = b"".join(getattr(tree, name).astype(kind).tobytes() for name, kind in _TYPES.items())
    nodes, width = tree.value.shape
    return PackedTreePart(nodes, width, len(tree.listed), tree.output, zlib.compress(content))


def unpacked(parts: Sequence[PackedTreePart]) -> tuple[Tree, ...]:
    """A few bytes can stand for very many, so the stated sizes are checked first, and kept to."""
    fits = sum(sum(_sizes(part)) for part in parts) <= MAX_MODEL_BYTES
    require(fits, f"its trees unpack to more than {MAX_MODEL_BYTES:,} bytes")
    return tuple(map(_tree, parts))


def _sizes(part: PackedTreePart) -> list[int]:
    """Of each array, in bytes."""
    lengths = {
        "list_start": part.nodes + 1,
        "listed": part.listed,
        "value": part.nodes * part.width,
    }
    return [lengths.get(name, part.nodes) * np.dtype(one).itemsize for name, one in _TYPES.items()]


def _tree(part: PackedTreePart) -> Tree:
    ends = np.cumsum(_sizes(part))
    pieces = np.split(np.frombuffer(_inflated(part.arrays, int(ends[-1])), np.uint8), ends[:-1])
    # Copied, as kernels need each number aligned.
    arrays = {n: one.view(_TYPES[n]).copy() for n, one in zip(_TYPES, pieces, strict=True)}
    arrays["value"] = arrays["value"].reshape(part.nodes, part.width)
    tree = Tree(**arrays, output=part.output)
    _check_ranges(tree)
    return tree


def _inflated(content: bytes, size: int) -> bytes:
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(content, size + 1)
    except zlib.error as error:
        raise ValueError(f"a tree cannot be unpacked ({error})") from None
    is_whole = len(content) == size and stream.eof and not stream.unused_data
    require(is_whole, f"a tree should unpack to {size:,} bytes")
    return content


def _check_ranges(tree: Tree) -> None:
    """What JSON, and the types of `TreePart`, ensure of a tree that is written as lists."""
    unsigned = tree.left, tree.list_start, tree.listed, tree.weight, tree.rows
    suits = tree.feature.min() >= LEAF and all((one >= 0).all() for one in unsigned)
    is_finite = np.isfinite(tree.value).all() and np.isfinite(tree.weight).all()
    suits &= is_finite and not np.isinf(tree.threshold).any()
    require(suits, "a tree has a number that is out of range")
