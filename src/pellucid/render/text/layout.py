"""Plain-text layout that is safe to send to a terminal or a spreadsheet."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:  # the command line's help uses this module, and must not wait for pandas
    import pandas as pd

# Control characters, and the marks that reorder the text around them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+@-].|[\t\r]", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+([eE][+-]?\d+)?")


def visible(text: str) -> str:
    """Spell out the characters that a terminal would obey, not show."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def inert_in_spreadsheets(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def clipped(text: str, most: int) -> str:
    """Cut from the middle, since names and levels often differ only in their ends."""
    text = visible(text)
    tail = (most - 3) // 3
    return text if len(text) <= most else f"{text[: most - 3 - tail]}...{text[-tail:]}"


def clipped_test(text: str, most: int) -> str:
    """Leave whole levels out of a long set, where cutting letters would make up new ones."""
    if len(text) > most and (found := re.fullmatch(r"(.*? in \{)(.*)(\}.*)", text, re.DOTALL)):
        levels = re.split(r'(?<=["\d]), (?=["\d-])', found[2])
        for kept in range(min(len(levels) - 1, most), -1, -1):
            rest = f"{len(levels) - kept} more" if kept else counted(len(levels), "level")
            listed = ", ".join([*levels[:kept], rest])
            if len(text := f"{found[1]}{listed}{found[3]}") <= most:
                break
    return clipped(text, most)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def joined(words: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def rounded(value: float, sign: str = "", digits: int = 4) -> str:
    """This many significant digits, or all the digits before the point."""
    return (
        f"{value:{sign},.0f}"
        if 10 ** (digits - 1) <= abs(value) < 1e12
        else f"{value + 0.0:{sign}.{digits}g}"
    )


def percent(share: float) -> str:
    """Whole per cent, with a decimal near either end, and never rounded to certainty."""
    edge = min(share, 1 - share)
    if 1e-9 < edge < 0.001:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{abs(share):.{int(1e-9 < edge < 0.02)}%}"


def aligned(lines: Sequence[Sequence[str]], right: Sequence[bool]) -> list[str]:
    """Pad cells into columns; `right` marks the columns that align on the right."""
    cells = [[visible(cell) for cell in line] for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, on_right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if on_right else cell + gap

    return ["  ".join(map(padded, line, widths, right)).rstrip() for line in cells]


def head_text(frame: "pd.DataFrame", most: int, attribute: str) -> list[str]:
    """Its first lines, and how many more the result's `attribute` has."""
    more = len(frame) - most
    return frame_text(frame[:most]) + [f"and {more:,} more in .{attribute}"] * (more > 0)


def frame_text(frame: "pd.DataFrame", label: Callable[[Any], str] | None = None) -> list[str]:
    """Numbers are rounded for reading. `label` writes classes and the rest, or they are cut."""
    is_number = [name != "class" and one.dtype.kind in "iuf" for name, one in frame.items()]
    columns = []
    for (name, values), number in zip(frame.items(), is_number, strict=True):
        write = rounded if number else label or (lambda value: clipped(str(value), 40))
        cells = zip(values, values.isna(), strict=True)
        columns.append([str(name), *("" if is_gap else write(one) for one, is_gap in cells)])
    return aligned(list(zip(*columns, strict=True)), is_number)
