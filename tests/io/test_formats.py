"""Workbooks, Parquet, damaged files, limits and options."""

import gzip
import io
import pickle
import shutil
import subprocess
import tarfile
import zipfile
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
from pellucid.io import options as limits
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


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_merged_cells_repeat_in_what_libreoffice_saves(workbook, tmp_path):
    def finish(book):
        notes, data = book.worksheets()
        notes.merge_range("A1:A9", "Read me")
        data.merge_range("E4:E6", "x")
        data.merge_range("C7:C8", 5)

    # Runs of like cells and of empty rows are each stored as one.
    cells = [["a", "b", "c"], [1, 1, "x"], [2, 2], [3, 3], [5, 4, "y"], [None, 6, "z"]]
    path = workbook(finish, notes=[], data=[[], [], *([None, None, *row] for row in cells)])
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "ods", path]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    expected = {"a": [1, 2, 3, 5, 5], "b": [1, 2, 3, 4, 6], "c": list("xxxyz")}
    assert read_table(path.with_suffix(".ods")).to_dict("list") == expected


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


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"%PDF-1.7", "PDF"),
        (b"\x89PNG\r\n\0\0", "PNG"),
        (pickle.dumps(FRAME), "pickle"),
        (FRAME.to_html().encode(), "HTML"),
        (pa.compress(b"a,b\n1,2\n", "zstd", asbytes=True), "Zstandard"),
        (gzip.compress(tarfile.TarInfo("t.csv").tobuf()), "tar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(read, content, name):
    with pytest.raises(DataError, match=f"{name}.* files are not read"):
        read(content, "table.xls")


def zipped(**files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_a_zip_gives_its_one_table_or_the_one_named(read, workbook):
    extras = {"README.txt": "About", "__MACOSX/._t.csv": "\0", "d/": ""}
    for content in (FRAME.to_csv(index=False), FRAME.to_parquet(), workbook(a=ROWS).read_bytes()):
        assert_frame_equal(read(zipped(t=content, **extras), "t.zip"), FRAME)
    both = zipped(train=FRAME.to_csv(index=False), test="a\n1\n")
    with pytest.raises(DataError, match="'train', 'test'.*--sheet train"):
        read(both)
    assert_frame_equal(read(both, sheet="train"), FRAME)


def test_feather_keeps_an_order(tmp_path):
    stored = FRAME.assign(b=pd.Categorical(["x", "y"], ["y", "x"], ordered=True))
    stored.to_feather(tmp_path / "t")
    assert_frame_equal(read_table(tmp_path / "t"), stored)


def test_json_lines_and_lists(read):
    rows = ['{"n": 1.5, "day": "25/12/2021", "ok": true, "id": 9007199254740993}', '{"n": NaN}']
    for text in ("\r\n\r\n".join(rows), f"[{','.join(rows)}]"):
        table = read(text)
        assert table.iloc[0].tolist() == [1.5, datetime(2021, 12, 25), True, "9007199254740993"]
        assert table.iloc[1].isna().all()
    with pytest.raises(DataError, match="line 2"):
        read('{"n": 1}\n{"n": }\n')
    with pytest.raises(DataError, match="flat records"):
        read(FRAME.to_json())


def test_formulas_without_results_are_refused(workbook):
    path = workbook(data=[["a", "twice"], [1, "=A2*2"], [2, "=A3*2"]])
    with pytest.raises(DataError, match="row 2, column 'twice' has a formula with no result"):
        read_table(path)
    assert read_table(path, drop=["twice"])["a"].tolist() == [1, 2]

    def calculate(book):
        book.worksheets()[0].write_formula("B3", "=A3*2", None, 4)

    path = workbook(calculate, data=[["a", "twice"], [0, "=A2*2"], [2]])
    assert read_table(path)["twice"].tolist() == [0, 4]
    with pytest.warns(PellucidWarning, match="row 4 .totals"):
        assert len(read_table(workbook(data=[["k", "n"], "a1", "b2", ["Total", "=B2+B3"]]))) == 2


def test_long_decimals_stay_distinct(read):
    codes = [Decimal(f"{2**60 + n}.00") for n in (0, 1)]
    table = read(pd.DataFrame({"code": [*codes, None]}).to_parquet())
    assert table["code"].dropna().tolist() == [str(2**60), str(2**60 + 1)]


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
        ({"separator": [","]}, "one ASCII character"),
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
