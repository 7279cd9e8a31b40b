"""RIPPER's description length: the bits to send a set of rules, and then its mistakes."""

import math

_REDUNDANCY = 0.5  # many different sets of tests make the same rule
_TINY = 1e-12


def rule_bits(length: int, possible_tests: int) -> float:
    if not length:
        return 0.0
    count_bits = math.log2(length) + (2 * math.log2(math.log2(length)) if length > 1 else 0.0)
    tests = max(possible_tests, length)
    return _REDUNDANCY * (count_bits + _subset_bits(tests, length, length))


def error_bits(
    share: float, covered: float, uncovered: float, false_positive: float, false_negative: float
) -> float:
    """`share` is the part of all errors that is expected among the covered rows."""
    errors = false_positive + false_negative
    if covered > uncovered:
        expected = share * errors, false_negative
    else:
        expected = false_positive, (1 - share) * errors
    return (
        math.log2(covered + uncovered + 1)
        + _subset_bits(covered, false_positive, expected[0])
        + _subset_bits(uncovered, false_negative, expected[1])
    )


def _subset_bits(size: float, chosen: float, expected: float) -> float:
    """The bits to name `chosen` of `size` things, to someone who expects that many."""
    if size <= 0:
        return 0.0
    chance = min(max(expected / size, _TINY), 1 - _TINY)
    return -chosen * math.log2(chance) - (size - chosen) * math.log2(1 - chance)
