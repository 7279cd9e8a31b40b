"""Fits on two worker processes, against the same fits in memory and against known truths."""

import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import DataError, ParameterError
from pellucid.cluster import preparation
from pellucid.cluster.partitions import Partitions
from pellucid.cluster.shuffle import block_count, group_hashes
from pellucid.data.preparation import Declarations
from pellucid.runtime.progress import listening

pytestmark = pytest.mark.usefixtures("client")

OPTIONS = {"special_values": {"arrears": [-7]}, "monotone_constraints": {"arrears": 1}}


def saved(estimator, tmp_path):
    estimator.model_.save(tmp_path / "model.json")
    return (tmp_path / "model.json").read_bytes()


@pytest.mark.parametrize(
    ("estimator", "target", "extra"),
    [
        (pellucid.GAMRegressor(interactions=[("age", "owner")], **OPTIONS), "cost", []),
        (pellucid.GAMClassifier(n_splines=6, class_weight="balanced"), "grade", []),
        (pellucid.LassoClassifier(alpha=0.02, interactions=1, **OPTIONS), "lapsed", []),
        (
            pellucid.LassoRegressor(alpha=0.05, objective="poisson", exposure="years"),
            "claims",
            ["years"],
        ),
    ],
    ids=["gam", "gam of classes", "lasso with a pair", "lasso of rates"],
)
def test_sums_over_blocks_give_the_model_of_one_machine(
    estimator, target, extra, policies, inputs, parted
):
    frame, columns = parted(policies.sort_values(target), 1, 1, 4000), inputs + extra
    ours = estimator.fit(frame[columns], frame[target], frame["weight"]).model_
    local = estimator.fit(policies[columns], policies[target], policies["weight"]).model_
    rows = policies[policies["weight"] > 0]
    # In memory, a prediction interval may also keep a column that no score uses.
    assert ours.schema.by_encoding == local.schema.by_encoding
    assert (ours.record.rows, ours.record.fingerprint) == (len(rows), local.record.fingerprint)
    assert_allclose(ours.predict_score(rows), local.predict_score(rows), atol=2e-3)
    figures = ["term", "bin", "rows", "weight", "events", "effect"]
    pd.testing.assert_frame_equal(
        ours.table()[figures], local.table()[figures], rtol=0.01, atol=2e-3
    )
    # A sample of the rows places the cells in which a band is checked.
    assert_allclose(ours.table()["spread"], local.table()["spread"], rtol=0.2, atol=2e-3)
    pd.testing.assert_frame_equal(ours.importances(), local.importances(), rtol=0.01, atol=1e-3)


def test_groups_govern_the_lasso_s_folds_and_the_gam_s_bands(rng, parted):
    """Each of 300 patients has a label by chance, which 20 like rows would seem to confirm."""
    patient = np.arange(6000) // 20
    rows = pd.DataFrame(rng.normal(size=(300, 40))[patient]).add_prefix("x")
    rows = rows.assign(patient=patient.astype(str), y=rng.normal(size=300)[patient])
    frame = parted(rows.sample(frac=1, random_state=0))
    X = frame.drop(columns=["patient", "y"])
    lasso = pellucid.LassoRegressor().fit(X, frame["y"], groups=frame["patient"])
    found = lasso.model_.record.validation
    assert found.source == "out-of-fold"
    assert found.constant_loss == pytest.approx(rows["y"].std(), rel=0.02)
    assert lasso.path_["loss"].iloc[-1] > found.constant_loss  # it would fall if groups were split
    assert lasso.model_.complexity().terms < 10

    def band(rows):
        gam = pellucid.GAMRegressor(linear=["x0"])
        [line] = gam.fit(rows[["x0"]], rows["y"], groups=rows["patient"]).model_._fitted.form.terms
        return line.spread(np.array([2.0]))

    assert band(frame) == pytest.approx(band(rows), rel=0.05)


@pytest.mark.parametrize("kind", [pellucid.GAMRegressor, pellucid.LassoRegressor])
def test_an_eval_set_judges_as_it_does_in_memory(kind, policies, parted):
    def fitted(wrap):
        rows, held = wrap(policies.iloc[:4500]), wrap(policies.iloc[4500:])
        X, judges = rows[["age", "arrears"]], (held, held["cost"], held["weight"])
        return estimator.fit(X, rows["cost"], eval_set=judges).model_.record.validation

    estimator = kind(alpha=0.1) if kind is pellucid.LassoRegressor else kind()
    ours, local = fitted(parted), fitted(lambda rows: rows)
    assert ours.source == "eval_set"
    assert (ours.loss, ours.constant_loss) == pytest.approx((local.loss, local.constant_loss), 1e-5)


def test_one_block_is_fitted_whole_with_all_of_its_results(policies, inputs, parted):
    rows = policies.head(1500)
    frame = parted(rows)
    lasso = pellucid.LassoRegressor(alpha=0.02).fit(frame[inputs], frame["cost"])
    local = pellucid.LassoRegressor(alpha=0.02).fit(rows[inputs], rows["cost"])
    pd.testing.assert_frame_equal(lasso.coefficient_path_, local.coefficient_path_)
    assert lasso.n_jobs == -1


def test_common_rows_are_spread_over_blocks_as_a_random_sample_would_be(client, parted):
    rows = pd.DataFrame({"x": np.repeat([0, 1, 2], [4000, 1998, 2]), "y": np.arange(6000) % 2})

    def contents(rows, *cuts):
        frame = parted(rows, *cuts)
        given = frame[["x"]], frame["y"], None, None
        training = preparation.prepare(
            *preparation.shuffle_table(client, given, None, Declarations(True), 0), 5
        )
        return training.blocks.total(
            lambda one: {
                one.seed: np.bincount(
                    2 * one.sample.columns[0].astype(int) + one.sample.y.astype(int), minlength=6
                ).tolist()
            }
        )

    blocks = contents(rows)
    assert blocks == contents(rows[::-1], 17)
    counts = np.array(list(blocks.values()))
    assert counts.sum(axis=0).tolist() == [2000, 2000, 999, 999, 1, 1]
    assert_allclose(counts[:, :4], np.tile([667, 667, 333, 333], (3, 1)), rtol=0.2)


def test_columns_read_apart_from_parquet_stay_in_line(policies, tmp_path):
    """Dask merges files into partitions by how many columns are read."""
    for number in range(8):
        policies.iloc[number::8].to_parquet(tmp_path / f"{number}.parquet", index=False)
    columns = ["age", "income", "arrears", "region", "owner", "years", "opened", "weight"]
    X, y = (dd.read_parquet(tmp_path, columns=own) for own in (columns, ["cost"]))
    ours = pellucid.GAMRegressor().fit(X, y["cost"]).model_
    local = pellucid.GAMRegressor().fit(policies[columns], policies["cost"]).model_
    assert ours.record.fingerprint == local.record.fingerprint


def test_a_split_holds_the_rows_that_dask_itself_computes(client, policies, tmp_path):
    """Or else a model would have been fitted on its test rows."""
    for number in range(4):
        policies.iloc[number::4].to_parquet(tmp_path / f"{number}.parquet", index=False)
    train, _ = dd.read_parquet(tmp_path)[["age", "cost"]].random_split([0.5, 0.5], random_state=0)
    partitions = Partitions(train[["age"]], y=train["cost"])
    read = partitions.total(client, lambda part: dict.fromkeys(part.X["age"], 1))
    assert set(read) == set(train.compute()["age"])


def test_each_partition_s_columns_are_matched_by_name(client):
    parts = [pd.DataFrame({"a": [1], "b": [10]}), pd.DataFrame({"b": [20], "c": [0], "a": [2]})]

    def sums(*parts):
        frame = dd.from_map(lambda at: parts[at], [0, 1], meta=parts[0][:0])
        return Partitions(frame).total(client, lambda part: part.X.iloc[0].tolist())

    assert sums(*parts) == [3, 30]
    with pytest.raises(DataError, match="lacks 'c'"):
        sums(*parts[::-1])


def test_a_group_has_one_hash_of_its_own():
    assert len(set(group_hashes(pd.Series(10**18 + np.arange(100))))) == 100
    assert len(set(group_hashes(pd.Series([1.0, 1.5, 1e30, 2e30])))) == 4
    stored = [pd.Series([0, 7], dtype=kind) for kind in ("uint8", "Int64", "float32", "Float64")]
    assert len({tuple(group_hashes(one)) for one in stored}) == 1


def test_default_blocks_are_never_small():
    with dask.config.set({"pellucid.block-rows": None}):
        assert [block_count(rows, 20) for rows in (9, 250_000, 250_001, 10**9)] == [1, 1, 2, 4000]
        assert [block_count(rows, 5000) for rows in (49_999, 50_000, 10**6)] == [1, 2, 40]


def test_a_column_has_one_meaning_whatever_each_partition_stores():
    parts = [
        pd.DataFrame(
            {"code": pd.Categorical([1, 2]), "note": [np.nan] * 2, "n": [1, 2], "y": [0, 0]}
        ),
        pd.DataFrame(
            {"code": pd.Categorical([3, 3]), "note": ["a", "b"], "n": [0.5, np.nan], "y": [1, 1]}
        ),
    ]
    frame = dd.from_map(lambda at: parts[at], [0, 1], meta=parts[1][:0], enforce_metadata=False)
    gam = pellucid.GAMClassifier(min_samples_bin=1)
    model = gam.fit(frame.drop(columns="y"), frame["y"]).model_
    found = [(one.kind, one.levels) for one in model.schema.features]
    assert found == [("categorical", (1, 2, 3)), ("categorical", ("a", "b")), ("numeric", ())]
    assert model.classes.tolist() == [0, 1]
    parts[0]["note"] = [1.5, 2.5]
    with pytest.raises(DataError, match="'note' is categorical in some partitions and numeric in"):
        pellucid.GAMClassifier().fit(frame.drop(columns="y"), frame["y"])


def test_bad_input_is_refused_by_name(policies, inputs, parted):
    frame, gam = parted(policies), pellucid.GAMRegressor()
    X, y = frame[inputs], frame["cost"]
    other = parted(policies[::-1])["cost"]
    for arguments, message in [
        ((X, policies["cost"]), "y must be a Dask series with the same partitions"),
        ((policies[inputs], y), "y is on Dask, but X is not"),
        ((X, other), "y has other rows than X"),
        (
            (X, y.where(frame["household"] != 7)),
            "In the partition whose index starts at .* missing",
        ),
        ((X, y, frame["weight"] * 0), "no rows, or none with any weight"),
        ((X, y, None, frame["region"]), "5 groups are too few to keep whole in 3 blocks"),
        ((X.to_dask_array(), y), "must be a Dask DataFrame"),
    ]:
        with pytest.raises(DataError, match=message):
            gam.fit(*arguments)
    with pytest.raises(DataError, match="over 200 distinct values.*use a regressor"):
        pellucid.GAMClassifier().fit(X, y)
    with (
        dask.config.set({"pellucid.block-rows": "many"}),
        pytest.raises(ParameterError, match="block-rows"),
    ):
        gam.fit(X, y)


def test_a_table_that_changes_between_readings_is_refused():
    def drawn(_):
        return pd.DataFrame({"x": np.arange(np.random.default_rng().integers(100, 20_000))})

    frame = dd.from_map(drawn, range(3))
    with pytest.raises(DataError, match="other rows when it was read again"):
        pellucid.GAMRegressor().fit(frame, frame["x"])


class TestEBM:
    def test_neither_order_nor_partitions_nor_a_killed_worker_change_a_bit(
        self, client, cluster, policies, inputs, parted, tmp_path
    ):
        ebm = pellucid.EBMClassifier(**OPTIONS)

        def fitted(frame):
            return saved(ebm.fit(frame[inputs], frame["lapsed"], frame["weight"]), tmp_path)

        def kill_once(stage, _):
            if stage == "Blending" and not killed:
                holders = {address for own in client.who_has().values() for address in own}
                nanny = next(
                    one for one in cluster.workers.values() if one.worker_address in holders
                )
                killed.append(nanny.worker_address)
                os.kill(nanny.pid, signal.SIGKILL)

        killed, calm = [], fitted(parted(policies))
        with listening(kill_once):
            assert fitted(parted(policies.sort_values(["lapsed", "age"]), 0, 1, 1, 2500)) == calm
        assert killed[0] not in client.nthreads()

    def test_the_blend_is_as_good_as_one_fit_and_has_its_evidence(self, policies, inputs, parted):
        frame = parted(policies.sort_values("cost"))
        ours = pellucid.EBMRegressor(**OPTIONS).fit(frame[inputs], frame["cost"]).model_
        local = pellucid.EBMRegressor(**OPTIONS).fit(policies[inputs], policies["cost"]).model_
        errors = [np.std(one.predict(policies) - policies["truth"]) for one in (ours, local)]
        assert np.hypot(1, errors[0]) < 1.01 * np.hypot(1, errors[1])  # the noise's deviation is 1
        assert ours.record.validation.loss == pytest.approx(np.hypot(1, errors[0]), rel=0.03)
        assert ours.predict(policies).mean() == pytest.approx(policies["cost"].mean(), abs=0.01)
        table, terms = ours.table(), ours.explain(policies)
        assert {"age", "owner"} in [set(name.split(" & ")) for name in terms.names]
        assert_allclose(terms.contributions.mean(axis=0), 0, atol=1e-12)
        regions, others = (
            one[one["term"] == "region"].dropna(subset="rows") for one in (table, local.table())
        )
        assert regions["rows"].tolist() == others["rows"].tolist()
        assert_allclose(regions["events"], others["events"])
        common = regions["rows"].to_numpy() > 100
        error = np.sqrt(1 / regions["rows"][common] - 1 / len(policies))  # of a centred mean
        assert_allclose(regions["spread"][common], error, rtol=0.4)
        rising = policies.loc[[101] * 6].assign(arrears=range(6))
        assert (np.diff(ours.predict(rising)) >= 0).all()
        assert 10 < (table["term"] == "age").sum() < 128  # of 512, before they were merged

    def test_a_target_without_noise_is_validated_as_such(self, policies, parted):
        frame = parted(policies.assign(y=100.0 * policies["owner"]))
        ebm = pellucid.EBMRegressor(interactions=0).fit(frame[["age", "owner"]], frame["y"])
        assert ebm.model_.record.validation.loss < 0.1  # the blocks' means differ by about 1

    def test_a_class_that_most_blocks_lack(self, policies, inputs, parted):
        rows = policies.assign(lapsed=policies["lapsed"].mask(policies.index == 100, "died"))
        frame = parted(rows)
        ebm = pellucid.EBMClassifier(interactions=0)
        chances = ebm.fit(frame[inputs], frame["lapsed"], groups=frame["household"]).predict_proba(
            rows
        )
        assert ebm.classes_.tolist() == ["died", "no", "yes"]
        shares = rows["lapsed"].value_counts(normalize=True).sort_index()
        assert_allclose(chances.mean(axis=0), shares, atol=3e-3)
        assert np.corrcoef(chances[:, 2], rows["truth"])[0, 1] > 0.7

    def test_rates_with_exposure_and_named_pairs(self, policies, inputs, parted):
        frame, pairs = parted(policies), [("age", "owner"), ("income", "opened")]
        ebm = pellucid.EBMRegressor(objective="poisson", exposure="years", interactions=pairs)
        expected = ebm.fit(frame[[*inputs, "years"]], frame["claims"]).predict(policies)
        assert expected.sum() == pytest.approx(policies["claims"].sum(), rel=0.02)
        assert np.std(np.log(expected / policies["years"]) - policies["truth"] / 2) < 0.15
        assert len(ebm.model_.explain(policies).names) == len(inputs) + 3

    def test_a_triple_beside_the_chosen_pairs(self, rng, parted):
        rows = pd.DataFrame(rng.choice([-1.0, 1.0], (4000, 4)), columns=list("abcd"))
        truth = rows.a * rows.b * rows.c + rows.a * rows.d
        frame = parted(rows.assign(y=truth + rng.normal(0, 0.3, len(rows))))
        ebm = pellucid.EBMRegressor(interactions=["auto", ("a", "b", "c")])
        assert np.std(ebm.fit(frame[list("abcd")], frame["y"]).predict(rows) - truth) < 0.1

    def test_a_quantile_covers_its_share(self, policies, parted):
        frame = parted(policies)
        ebm = pellucid.EBMRegressor(objective="quantile", quantile=0.9, interactions=0)
        bound = ebm.fit(frame[["age", "arrears"]], frame["cost"]).predict(policies)
        assert (policies["cost"] <= bound).mean() == pytest.approx(0.9, abs=0.01)
        assert np.corrcoef(bound, policies["truth"])[0, 1] > 0.6
        ours, local = (ebm.model_.evaluate(one, one["cost"]).metrics for one in (frame, policies))
        pd.testing.assert_frame_equal(ours, local, atol=2e-3)

    def test_what_cannot_work_is_refused_before_a_row_is_read(self):
        frame = dd.from_map(lambda _: 1 / 0, [0], meta=pd.DataFrame({"x": [0.0]})[:0])
        with pytest.raises(ParameterError, match="time_limit"):
            pellucid.EBMRegressor(time_limit=5).fit(frame, frame["x"])
        with pytest.raises(ParameterError, match="eval_set"):
            pellucid.EBMRegressor().fit(frame, frame["x"], eval_set=(frame, frame["x"]))
        with pytest.raises(ParameterError, match="learning_rate"):
            pellucid.EBMRegressor(learning_rate=7).fit(frame, frame["x"])
