"""One row of plain values takes a short cut, which must end where a frame of it would."""

import datetime as dt
import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pellucid import DataError, EBMRegressor, load, read_table
from pellucid.data.encoding import encode, encoded_row
from pellucid.data.frames import as_frame
from pellucid.data.schema import Feature, Kind, Schema
from tests.faults.damage import SAVED

FEATURES = [
    Feature("x", Kind.NUMERIC),
    Feature("x", Kind.CATEGORICAL, ("a", 1, 2.5, True, "nan", "2020-01-01")),
    Feature("x", Kind.BOOLEAN, (False, True)),
    Feature("x", Kind.DATE),
    Feature("x", Kind.DATE, zoned=True),
    Feature("x", Kind.DURATION),
]
ZONES = st.sampled_from([None, dt.UTC, dt.timezone(dt.timedelta(hours=-5))])
# pandas 2 reads date objects as nanoseconds, and those that do not fit are refused.
FIRST, LAST = (1678, 2262) if pd.__version__.startswith("2.") else (2, 9998)
VALUES = st.one_of(
    st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, "a", "1", "true", "nan", pd.NA, pd.NaT]),
    st.sampled_from(
        [np.float32(0.7), np.int64(1), np.float64("nan"), 10**400, dt.date(2020, 1, 1)]
    ),
    st.sampled_from([np.True_, np.uint8(1), pd.Timestamp(-1500), pd.Timedelta(-1500)]),
    st.floats(),
    st.integers(),
    st.dates(dt.date(FIRST - 1, 12, 31), dt.date(LAST, 1, 1)),
    st.datetimes(dt.datetime(FIRST, 1, 1), dt.datetime(LAST, 1, 1), timezones=ZONES),
    st.timedeltas(dt.timedelta(-(10**5)), dt.timedelta(10**5)),
)


def check(schema, row, table):
    """Says whether the short cut was taken."""
    if (quick := encoded_row(schema, row)) is not None:
        with warnings.catch_warnings(action="error"):
            slow = encode(schema, as_frame(table), "")
        np.testing.assert_array_equal(quick[0], slow[0], strict=True)
    return quick is not None


@pytest.mark.parametrize("feature", FEATURES, ids=range(len(FEATURES)))
@settings(max_examples=120, derandomize=True, deadline=None)
@given(value=VALUES)
def test_a_value_is_encoded_as_in_a_frame(feature, value):
    schema = Schema((feature,))
    for row in ({"x": value}, [{"x": value}], [[value]], np.array([[value]], object)):
        check(schema, row, {"x": [value]})


def test_a_frames_cell_is_read_alike_whatever_stands_beside_it():
    numbers = ["float64", "float32", "Float32", "float32[pyarrow]", "Sparse[float32]"]
    wholes = ["int64", "uint8", "Int64", "bool", "boolean", "category", "str", "m8[s]", "M8[ns]"]
    columns = [
        *(pd.Series([0.7]).astype(dtype) for dtype in numbers),
        *(pd.Series([1]).astype(dtype) for dtype in wholes),
        *(pd.Series([None], dtype=dtype) for dtype in ("Int64", "str", "M8[s]")),
        pd.Series([0.7], dtype="float32").astype("category"),
        pd.Series(np.array(["9000-01-01"], "M8[us]")),
        pd.Series([dt.datetime(2020, 1, 1, tzinfo=dt.UTC)]),
    ]
    quick = 0
    for own, other in itertools.product(columns, repeat=2):
        frame = pd.DataFrame({"other": other, "x": own})
        quick += sum(check(Schema((feature,)), frame, frame) for feature in FEATURES)
    assert quick > 300
    with pytest.raises(DataError, match="More than one column"):
        encode(Schema((FEATURES[0],)), pd.DataFrame([[1, 2]], columns=["x", "x"]), "")


def test_rows_score_alone_as_they_do_together(rng):
    X = pd.DataFrame({"a": rng.integers(-7, 20, 400) / 1, "b": rng.choice(list("xyz"), 400)})
    X["years"] = rng.uniform(0.1, 1, 400)
    y = rng.poisson(np.exp(X.a / 8 + (X.b == "x") * (X.a > 5)))
    X.loc[::9, ["a", "b"]] = None
    options = {"special_values": {"a": [-7]}, "interactions": [("a", "b")], "exposure": "years"}
    model = EBMRegressor(objective="poisson", **options).fit(X, y).model_
    X.loc[1::2, "a"] += 0.5  # on the cuts
    scores, parts = model.predict_score(X), model.explain(X).contributions
    reasons = dict(list(model.reasons(X).groupby("row")))
    for at, row in enumerate(X.to_dict("records")):
        alone = model.reasons(X.iloc[[at]]).to_numpy()[:, 1:].tolist()
        assert alone == (reasons[at].to_numpy()[:, 1:].tolist() if at in reasons else [])
        assert encoded_row(model.schema, row) is not None
        assert model.predict_score(row) == scores[at]
        assert (model.explain(X.iloc[[at]].to_numpy()).contributions == parts[at]).all()
    with pytest.raises(DataError, match="exposure"):
        model.predict(row | {"years": -1.0})
    with pytest.raises(DataError, match="no column 'a'"):
        model.predict({"b": "x", "years": 1.0})
    with pytest.raises(DataError, match="expecting 3 features"):
        model.predict(np.ones((1, 2)))


@pytest.mark.filterwarnings("ignore::pellucid.UnseenLevelWarning")
@pytest.mark.parametrize(
    "file",
    sorted(set(SAVED.glob("*.json")) - {SAVED / "expected.json", SAVED / "quantiles.json"}),
    ids=lambda file: file.stem,
)
def test_a_row_has_the_same_reasons_alone(file, monkeypatch):
    model = load(file)
    X = read_table(SAVED / "synthetic_rows.csv", schema=model.schema).head(20)
    alone = [model.reasons(X.iloc[[at]], k=99).assign(row=at) for at in range(len(X))]
    monkeypatch.setattr("pellucid.inspection.reasons._BATCH_VALUES", 100)
    pd.testing.assert_frame_equal(pd.concat(alone, ignore_index=True), model.reasons(X, k=99))
