"""Workbooks, Parquet, damaged files, limits and options."""

import gzip
from contextlib import nullcontext
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from pellucid import DataError, ParameterError, PellucidWarning, read_table
from pellucid.data.files import limits
from pellucid.runtime.limits import MAX_COLUMNS

PUBLIC_TABLES = sorted((Path(__file__).parents[3] / "shared" / "data").glob("*.csv.gz"))
ROWS = [["a", "b"], [1, "x"], [2, "y"]]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])


@pytest.mark.skipif(not PUBLIC_TABLES, reason="the benchmark tables are not beside the repository")
@pytest.mark.parametrize("path", PUBLIC_TABLES, ids=lambda path: path.name)
def test_public_tables_match_pandas(path):
    expected = pd.read_csv(path)
    for name in expected.select_dtypes(exclude="number"):
        expected[name] = expected[name].str.strip()
    has_twins = path.name == "compas.csv.gz"  # "Possession of Cocaine" is also spelled with "Of"
    with pytest.warns(PellucidWarning, match="letter case") if has_twins else nullcontext():
        table = read_table(path)
    assert_frame_equal(table, expected, rtol=1e-12, atol=0)  # older pandas rounds less well


def test_workbook_cells_keep_their_types(workbook):
    rows = [
        ["Report"],
        [],
        [None, "n", "f", "when", "at", "ok", "code"],
        [None, 1, 1.234, datetime(2021, 3, 4, 5, 6), time(1, 30), True, "007"],
        [None, "2", 1e-9, date(2021, 3, 5), time(2), False, 12],
    ]
    assert read_table(workbook(data=rows)).to_dict("list") == {
        "n": [1, 2],
        "f": [1.234, 1e-9],
        "when": [datetime(2021, 3, 4, 5, 6), datetime(2021, 3, 5)],
        "at": [pd.Timedelta(minutes=90), pd.Timedelta(hours=2)],
        "ok": [True, False],
        "code": ["007", "12"],
    }


def test_decimal_applies_only_to_a_workbooks_text(workbook):
    path = workbook(data=[["a", "b"], [1.234, "1.234,5"]])
    with pytest.raises(DataError, match=r"row 2, column 'b'.*--decimal ,"):
        read_table(path)
    assert read_table(path, decimal=",").iloc[0].tolist() == [1.234, 1234.5]


def test_error_cells_are_gaps_and_merged_cells_repeat(workbook):
    def finish(book):
        [sheet] = book.worksheets()
        sheet.write_formula("A2", "=1/0", None, "#DIV/0!")
        sheet.merge_range("B2:B3", "x")

    table = read_table(workbook(finish, data=ROWS))
    assert table.fillna(-1).to_dict("list") == {"a": [-1, 2], "b": ["x", "x"]}


def test_the_only_table_is_found_among_sheets(workbook):
    def hide(book):
        book.get_worksheet_by_name("old").hide()

    path = workbook(hide, notes=[["Read me"]], empty=[], old=ROWS[:2], data=ROWS)
    assert_frame_equal(read_table(path), FRAME)


def test_several_tables_need_a_sheet(workbook):
    path = workbook(first=ROWS[:2], second=ROWS)
    with pytest.raises(DataError, match=r"'first', 'second'.*--sheet first"):
        read_table(path)
    with pytest.raises(DataError, match="Did you mean 'second'"):
        read_table(path, sheet="secnd")
    assert_frame_equal(read_table(path, sheet="Second"), FRAME)


def test_parquet_types_are_kept_and_widened(tmp_path):
    stored = {
        "small": pa.array([1, 2], pa.int8()),
        "money": [Decimal("0.10"), Decimal("1234.57")],
        "day": [date(2021, 3, 4), date(2021, 3, 5)],
        "ok": [True, None],
        "code": pa.array(["1", "NA"]).dictionary_encode(),
        "long": pa.array([2**63, 1], pa.uint64()),
    }
    pq.write_table(pa.table(stored), tmp_path / "t.PARQUET")
    expected = {
        "small": [1, 2],
        "money": [0.1, 1234.57],
        "day": pd.to_datetime(["2021-03-04", "2021-03-05"]).as_unit("us"),
        "ok": pd.array([True, None], dtype="boolean"),
        "code": ["1", "NA"],
        "long": [str(2**63), "1"],
    }
    assert_frame_equal(read_table(tmp_path / "t.PARQUET"), pd.DataFrame(expected), check_exact=True)


def test_a_parquet_index_is_no_column(read):
    assert_frame_equal(read(FRAME.set_axis(["p", "q"]).to_parquet(), "t.parquet"), FRAME)


@pytest.fixture(params=["t.csv.gz", "t.parquet", "t.xlsx"])
def packed(request, workbook):
    """A small table's bytes in each packed format, and a name for them."""
    contents = {
        "t.csv.gz": gzip.compress(FRAME.to_csv(index=False).encode()),
        "t.parquet": FRAME.to_parquet(),
        "t.xlsx": workbook(data=ROWS).read_bytes(),
    }
    return contents[request.param], request.param


def test_truncated_files_are_refused(read, packed):
    content, name = packed
    with pytest.raises(DataError, match="damaged"):
        read(content[:-10], name)


def test_unpacked_size_is_limited(read, packed, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 8)
    with pytest.raises(DataError, match="limit of 8 bytes"):
        read(*packed)


def test_width_and_sheet_area_are_limited(read, workbook):
    with pytest.raises(DataError, match="20,001 columns"):
        read("a," * MAX_COLUMNS + "a\n")
    path = workbook(lambda book: book.worksheets()[0].write("XFD10000", 1), data=ROWS)
    with pytest.raises(DataError, match="spans 163,840,000 cells"):
        read_table(path)


@pytest.mark.parametrize("content", [b"\xd0\xcf\x11\xe0\xa1", b"%PDF-1.7", b"\x89PNG\r\n\0\0"])
def test_other_formats_are_refused(read, content):
    with pytest.raises(DataError, match="Save it as CSV"):
        read(content, "table.dat")


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(DataError, match="cannot be read"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"a": "numerc"}}, "Did you mean 'numeric'"),
        ({"missing": "NA"}, "list of strings"),
        ({"decimal": ";"}, "Unknown decimal"),
        ({"date_order": "dym"}, "Unknown date_order"),
        ({"separator": "::"}, "one ASCII character"),
        ({"encoding": "klingon"}, "Unknown encoding"),
        ({"header_row": -1}, "counts from 1"),
    ],
)
def test_bad_options_are_refused(read, options, message):
    with pytest.raises(ParameterError, match=message):
        read("a\n1\n", **options)


def test_types_must_name_a_column(read):
    with pytest.raises(DataError, match="Did you mean 'income'"):
        read("income\n1\n", types={"incom": "numeric"})
