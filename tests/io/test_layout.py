"""Encodings, separators, headers, and rows that are not data."""

import bz2
import gzip
import io
import lzma

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pellucid import DataError, PellucidWarning
from pellucid.io import delimited

CLEAN = "city,größe,price\nKöln,3,1.5\nSão Paulo,4,\nOrléans,5,-2.25\n"
EXPECTED = pd.read_csv(io.StringIO(CLEAN))
LONG = "a,b,c\n" + "".join(f"r{row},{row},{row}.5\n" for row in range(500))

SAME = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "no last line break": CLEAN.rstrip(),
    "spaces between cells": "# made on a Monday\n" + EXPECTED.to_csv(index=False, sep=" "),
    "aligned columns": '  city   größe price\n Köln 3\t1.5 \n"São Paulo"  4 NA\nOrléans  5 -2.25\n',
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": "Sales report\n" + CLEAN,
    "padded title": "Sales report,,\n,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",3,", ', "3",'),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "no-break space": CLEAN.replace(" ", "\u00a0"),
}
WARNED = {
    "read as Windows-1252: 'größe'.*--encoding": CLEAN.encode("cp1252"),
    "line 5 .totals, 'Total:'": CLEAN + "Total:,12,0.3\n",  # one of them is a rate
    "line 4 as the header": "Exported:,2024-01-05\nBy,Ann\n\n" + CLEAN,
    "line 5 .totals": CLEAN + "Total,12,-0.75\n",
    "line 3 .totals, .Subtotal": CLEAN.replace("São", "Subtotal,3,1.5\nSão"),
    "line 2 .units": CLEAN.replace("Köln", ",m2,EUR\nKöln"),
    "line 2 .dashes": CLEAN.replace("Köln", "-,-,-\nKöln"),
    "line 6 .a note": CLEAN + "\nFigures are provisional,,\n",
    "line 5 .a note": CLEAN + "Source: our survey\n",
    "line 3 .the header again": CLEAN.replace("São", "city,größe,price\nSão"),
    "column 1, which has no name. Name": '"city" "größe" "price"\n"1" "Köln" 3 1.5\n'
    '"2" "São Paulo" 4 NA\n"3" "Orléans" 5 -2.25\n',
    "column 1, which has no name": EXPECTED.to_csv(),
}
REFUSED = {
    "line 3 should have 3 cells, like line 1, not 4": CLEAN.replace("São ", "São,"),
    "line 4 should have 3 cells, like line 1, not 2": CLEAN.removesuffix(",-2.25\n"),
    "line 402 should have 3 cells": LONG.replace("r400,", "r400,,"),
    "line 402 opens a quote": LONG.replace("r400", '"r400'),
    "line 402, column 'b': 'x'": LONG.replace("r400,400", "r400,x"),
    "line 403, column 'b': 'y'": LONG.replace("r400,400", "r400,y").replace("r300", '"r\n300"'),
    "line 403, column 'b': 'z'": LONG.replace("r400,400", "\nr400,z"),
    "line 402, column 'b': 'p.nq'": LONG.replace("r400,400", 'r400,"p\nq"'),
    "columns 1 and 3 are both named 'a'": "a,b, a\n1,2,3\n",
    "line 1 holds numbers.*--header-row 0": "a,1,2.5\nb,3,4.5\n",
    "line 1 holds numbers.*--header-row 1": "a,?,2.5\nb,3,4.5\n",
    "line 1 holds dates": "a,2021-03-04\nb,2021-03-05\n",
    "line 1 holds values that recur below, such as 'low'": "low,red\nhigh,blue\nlow,red\n",
    "line 2, column 'b': 'unknown'": LONG.replace("r0,0,0.5", "r0,unknown,refused"),
    "line 2, column 'b': 'refused'": LONG.replace("r0,0,0.5", ",refused,"),
    "line 502 opens a quote": LONG + 'r500,500,"5',
    "no rows below the header": "a,b\n",
    "is empty": "",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_another_spelling_gives_the_clean_table(read, content):
    assert_frame_equal(read(content), EXPECTED)


@pytest.mark.parametrize("message", WARNED)
def test_what_is_left_out_is_reported(read, message):
    with pytest.warns(PellucidWarning, match=message):
        assert_frame_equal(read(WARNED[message]), EXPECTED)


@pytest.mark.parametrize("message", REFUSED)
def test_a_fault_is_placed_in_one_line(read, message):
    with pytest.raises(DataError, match=f"table.csv: .*{message}") as caught:
        read(REFUSED[message])
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("word", ["é", "5 €", "Åsa ½", "“x” – y…", "§±¶©"])
def test_short_western_files_are_decoded(read, word, encoding):
    assert read(f"x\na{word}\n".encode(encoding))["x"].tolist() == [f"a{word}"]


def test_another_encoding_can_be_named(read):
    with pytest.warns(PellucidWarning, match="Windows-1252: 'Æóê'"):
        read("x\nЖук\n".encode("cp1251"))
    assert read("x\né\n".encode("cp1252"), encoding="cp1252")["x"].tolist() == ["é"]
    assert read("x\nЖук\n".encode("cp1251"), encoding="cp1251")["x"].tolist() == ["Жук"]


@pytest.mark.parametrize("cell", ["r400", '"two\nlines"', '"say ""a,b"""'])
def test_long_files_match_pandas(read, cell):
    text = LONG.replace("r400", cell)
    assert_frame_equal(read("Title\n\n" + text + "\n\n"), pd.read_csv(io.StringIO(text)))


def test_unlabelled_sums_are_left_out(read):
    with pytest.warns(PellucidWarning, match="line 502 .the sums"):
        assert read(LONG + ",124750,125000\n")["b"].tolist() == list(range(500))


def test_a_level_named_total_is_data(read):
    assert read("loss,x\nTotal,1\nPartial,2\nTotal,3\n")["x"].tolist() == [1, 2, 3]


def test_years_can_be_names(read):
    assert list(read("land,2019,2020\nPeru,1,2\n")) == ["land", "2019", "2020"]


def test_the_header_and_separator_can_be_named(read):
    assert read("k v\n10 20\n1 2\n", header_row=2, separator=" ").to_dict("list") == {
        "10": [1],
        "20": [2],
    }
    assert read("1\t2\n", header_row=0, separator=r"\t").to_dict("list") == {"x0": [1], "x1": [2]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_stretches_may_end_anywhere(read, encoding, end, monkeypatch):
    text = "a,b\n" + "".join(f'"€\n""{row}"", é",{row}\n5" pipe,{row}.5\n' for row in range(9))
    for size in range(70, 76):
        monkeypatch.setattr(delimited, "STRETCH", size)
        assert_frame_equal(
            read(text.replace("\n", end).encode(encoding)), pd.read_csv(io.StringIO(text))
        )


@pytest.mark.parametrize(
    "word",
    [
        *(
            "Subtotal colectomy",
            "Total hip replacement",
            "Knee total",
            "Average joe",
            "Sum insured",
        ),
        *("Source water", "Notes payable", "#42", "*starred", "a"),
    ],
)
@pytest.mark.parametrize("place", [0, 3, 30])
def test_no_row_goes_for_its_words(read, word, place):
    for numbers in (f"{place},1.5", ","):  # at place 3, the first is the sum of 0, 1 and 2
        rows = [f"r{row},{row},{row}.25" for row in range(30)]
        rows.insert(place, f"{word},{numbers}")
        assert read("\n".join(["a,b,c", *rows]))["a"].tolist() == [r.split(",")[0] for r in rows]


def test_a_lone_last_row_is_not_set_apart_by_long_cells_or_double_spacing(read):
    for text in ('a,b\nx,"two\nlines"\ny,\n', "a,b\n\nx,1\n\ny,\n"):
        assert read(text)["a"].tolist() == ["x", "y"]


def test_a_total_that_is_no_sum_stays(read):
    with pytest.warns(PellucidWarning, match="Kept line 502 .'Total'. as data"):
        assert len(read(LONG + "Total,7,8\n")) == 501


@pytest.mark.parametrize("label", ["Subtotal", "SUBTOTAL"])
def test_subtotals_that_are_no_sums_stay_with_a_warning(read, label):
    with pytest.warns(PellucidWarning, match=f"Kept line 4 .'{label}'. as data"):
        assert len(read("k,v\n" + f"a,1\nb,2\n{label},9\n" * 2 + "c,5\n")) == 7


def test_subtotals_and_their_total_go_on_proof(read):
    lines = ["k;v"]
    for group in "ABC":
        lines += [*(f"{group};1.00{row},5" for row in range(6)), f"{group} Total;6.018,0"]
    with pytest.warns(PellucidWarning, match="line 8 .*line 15 .*line 22 .*line 23 .*line 24 "):
        table = read("\n".join([*lines, "Grand total;18.054,0", "Average;1.003,0"]))
    assert table["v"].tolist() == [1000.5 + row for row in range(6)] * 3


def test_rows_like_the_first_stay_in_a_table_of_words(read):
    text = "low,red\nhigh,red\nlow,blue\nlow,red\n"
    assert (len(read(text, header_row=0)), len(read(text, header_row=1))) == (4, 3)


@pytest.mark.parametrize("text", ["city\nNew York\nSan Jose\n", "opened on\n4 Mar 2021\n"])
def test_spaces_in_one_column_part_nothing(read, text):
    assert list(read(text)) == [text.split("\n")[0]]


def test_spaces_may_come_with_a_tab(read):
    text = '18.0   8   307.0\t"ford torino"\n15.0   8    35.0\t"amc"\n'
    assert read(text, header_row=0).iloc[0].tolist() == [18, 8, 307, "ford torino"]


def test_a_dropped_name_may_be_repeated(read):
    assert read("a,b,a\n03/04/2021,1,x\n", drop=["A"]).to_dict("list") == {"b": [1]}
    with pytest.raises(DataError, match="no column 'c'"):
        read("a,b\nx,1\n", drop=["c"])
