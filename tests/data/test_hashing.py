"""The hash tables, against plain counting."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pellucid.data.hashing import lowest_hashed, matches, numbered, row_hashes, value_hashes
from pellucid.runtime.threads import BLOCK_ROWS


def test_a_value_has_one_hash_however_it_is_spelled():
    hashes = value_hashes(np.array([0.0, -0.0, np.nan, -np.nan, 3.0]), 0)
    assert numbered(hashes)[0].tolist() == [0, 0, 1, 1, 2]
    assert value_hashes(np.array([3], np.int32), 0) == hashes[-1] != value_hashes(np.full(1, 3), 1)


def test_a_rows_hash_is_the_sum_of_its_values_on_any_threads(rng):
    columns = list(rng.normal(size=(2, BLOCK_ROWS + 5)))
    wanted = value_hashes(columns[0], 0) + value_hashes(columns[1], 1)
    assert_array_equal(row_hashes(columns, len(wanted), threads=2), wanted)


@pytest.mark.parametrize("size", [0, 1, 5000])
def test_keys_are_numbered_and_matched_as_by_a_dict(size, rng):
    keys, wanted = rng.integers(3000, size=size) * 1024, rng.integers(4000, size=500) * 1024
    number, first = numbered(keys)
    assert_array_equal(number, pd.factorize(keys)[0])
    assert_array_equal(first, np.sort(np.unique(keys, return_index=True)[1]))
    counts = Counter(keys.tolist())
    assert matches(wanted, keys, np.full(size, 2.0)).tolist() == [2 * counts[k] for k in wanted]


def test_a_sample_of_distinct_values_owes_nothing_to_their_order_or_repeats(rng):
    values = np.arange(20_000.0)
    sample, share = lowest_hashed(values, 100)
    again, _ = lowest_hashed(rng.permutation(np.append(values, values[:9].repeat(999))), 100)
    assert len(set(sample)) == 100 and set(sample) == set(again)
    assert 100 / share == pytest.approx(len(values), rel=0.3)
