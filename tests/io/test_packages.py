"""Files that other programs wrote: see samples/make.R."""

import gzip
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pellucid import DataError, PellucidWarning, read_table
from pellucid.data.schema import Feature, Kind, Schema

SAMPLES = Path(__file__).parent / "samples"
ENDINGS = ["rds", "RData", "dta.gz", "sav", "xpt", "sas7bdat.gz", "xls.gz", "ods"]
SEEN = ["2021-03-04 05:06:07", None, "1999-01-01 00:00:00", "2020-02-29 12:00:00"]
VISITS = pd.DataFrame(
    {
        "amount": [1.5, None, -2.25, 40],
        "city": ["Köln", "Łódź", None, "007"],
        "grade": ["low", "high", None, "mid"],
        "born": pd.to_datetime(["1939-03-16", None, "2001-12-31", "1960-01-01"]).as_unit("us"),
        "seen": pd.to_datetime(SEEN).as_unit("us"),
    }
)


@pytest.fixture(autouse=True)
def readers():
    for library in ("pyreadstat", "rdata", "arff"):
        pytest.importorskip(library)


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_gaps_and_dates_come_through(ending):
    expected = VISITS.copy()
    if ending in ("rds", "RData", "sav"):
        expected["grade"] = pd.Categorical(VISITS["grade"], ["low", "mid", "high"], ordered=True)
    assert_frame_equal(
        read_table(SAMPLES / f"visits.{ending}", sheet="visits" if ending == "RData" else None),
        expected,
    )


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_that_is_cut_short_is_refused(read, ending):
    content = (SAMPLES / f"visits.{ending}").read_bytes()
    content = gzip.decompress(content) if ending.endswith("gz") else content
    with pytest.raises(DataError, match="damaged"):
        read(content[: len(content) // 2 + 1])


def test_a_transport_file_that_lacks_its_last_rows_is_refused(read):
    with pytest.raises(DataError, match="damaged"):
        read((SAMPLES / "visits.xpt").read_bytes()[:-50])


def test_the_model_or_the_user_chooses_between_codes_and_labels():
    path = SAMPLES / "visits.dta.gz"
    for options in (
        {"types": {"grade": "numeric"}},
        {"schema": Schema((Feature("GRADE", Kind.NUMERIC),))},
    ):
        assert read_table(path, **options).iloc[:, 2].dropna().tolist() == [1, 3, 2]


def test_a_quantity_with_one_label_stays_a_quantity():
    path = SAMPLES / "visits.RData"
    with pytest.raises(DataError, match="'visits', 'ages' each hold a table"):
        read_table(path)
    with pytest.warns(PellucidWarning, match="99 = refused.*--missing refused"):
        table = read_table(path, sheet="ages")
    assert table.to_dict("list") == {
        "age": [30, 99, 52],
        "wait": [*pd.to_timedelta([1, 2, 3], "D")],
    }
    assert read_table(path, sheet="ages", missing=["refused"])["age"].dropna().tolist() == [30, 52]
    words = read_table(path, sheet="ages", types={"age": "categorical"})["age"]
    assert words.tolist() == ["30", "refused", "52"]


@pytest.mark.parametrize("unit", ["tm", "tq", "td", "tc"])
def test_statas_dates_match_pandas(tmp_path, unit):
    days = pd.DataFrame({"x": pd.to_datetime(["1958-10-01", "2011-04-01", None]).as_unit("us")})
    days.to_stata(tmp_path / "t.dta", convert_dates={"x": unit}, write_index=False)
    assert_frame_equal(read_table(tmp_path / "t.dta"), days)


def test_arff(read):
    text = """% A comment
@RELATION t
@attribute 'n of' integer
@attribute kind {1,'a, b'}
@attribute note string
@attribute day date "dd/MM/yyyy"
@data
2.5,'a, b',"Łódź",03/04/2021
?,1,?,?
"""
    table = read(text)
    assert table.iloc[0].to_dict() == {
        "n of": 2.5,
        "kind": "a, b",
        "note": "Łódź",
        "day": pd.Timestamp("2021-04-03"),
    }
    assert table.iloc[1].dropna().to_dict() == {"kind": "1"}


def test_an_absent_library_is_named_by_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(DataError, match=r"SPSS files need .*pip install .pellucid\[formats\]"):
        read_table(SAMPLES / "visits.sav")
