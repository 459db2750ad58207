import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.utils import estimator_checks
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from balance.tables import PARTITIONS, fleet, mixture
from fleetrisk.balance import WGANSampler
from fleetrisk.balance.wgan import quality
from fleetrisk.errors import InputError


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(quality, "_TREES", 5)


def brief(**settings):
    return WGANSampler(**{"max_steps": 2, "generator": (16,), "critic": (16,), "random_state": 0} | settings)


@pytest.mark.parametrize(
    "check",
    "target_type samplers_one_label samplers_fit samplers_pandas samplers_string samplers_nan samplers_list "  # noqa: SIM905
    "samplers_multiclass_ova samplers_preserve_dtype samplers_2d_target sampler_get_feature_names_out "
    "sampler_get_feature_names_out_pandas".split(),
)
def test_imbalanced_learn_s_own_checks(check):
    getattr(estimator_checks, f"check_{check}")("WGANSampler", brief())


@pytest.mark.parametrize(
    ("classes", "strategy"),
    [(3, name) for name in ("auto", "minority", "not minority", "not majority", "all")]
    + [(2, 0.7), (2, 1), (3, {"c": 25, "a": 30}), (3, lambda y: {y[-1]: 9})],
)
def test_strategies_mean_what_they_do_in_imbalanced_learn(classes, strategy):
    y = np.repeat(["b", "a", "c"][:classes], [20, 8, 5][:classes])
    X = mixture(len(y))[0][:, :1]
    ours, theirs = brief(sampling_strategy=strategy), RandomOverSampler(sampling_strategy=strategy)
    assert ours.fit_resample(X, y)[1].tolist() == theirs.fit_resample(X, y)[1].tolist()
    assert ours.sampling_strategy_ == theirs.sampling_strategy_


def test_in_a_pipeline_only_training_rows_are_resampled():
    X, mode = mixture(120)
    pipeline = clone(make_pipeline(brief(), LogisticRegression()))
    assert cross_val_score(pipeline, X, mode, cv=2, error_score="raise").min() > 0.95
    assert len(pipeline.fit(X, mode).predict(X)) == len(X)


def test_a_frame_keeps_its_real_rows_and_every_type():
    X, y = fleet(150)
    rng = np.random.default_rng(0)
    X = X.iloc[:, -6:].assign(
        nothing=np.nan,
        none=None,
        constant=0.1,
        single=rng.random(150, np.float32),
        small=rng.integers(0, 256, 150).astype(np.uint8),
        huge=2**60 + rng.integers(0, 2**40, 150),
        nullable=pd.array(np.where(X["age"] > 6, None, X["age"]), "Int16"),
        arrow=pd.array(X["tonnage"], "float64[pyarrow]"),
        boxed=np.where(X["age"] > 6, None, X["age"]),
        kind=pd.Categorical(X["state"].where(X["age"] > 2)),
        text=X["state"].astype("string"),
        day=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(X["age"], "D"),
        postcode=rng.choice([1010, 4020, 8530], 150) + rng.integers(0, 90, 150),
    )
    X.index = rng.integers(0, 9, 150)
    y = pd.Series(pd.Categorical.from_codes(y, ["minor", "general", "major"], True), X.index, name="loss")
    before, sampler = X.copy(), brief(categorical_features=["postcode"])
    more, levels = sampler.fit_resample(X, y)

    pd.testing.assert_frame_equal(X, before)
    pd.testing.assert_frame_equal(more[:150], X.reset_index(drop=True), check_exact=True)
    pd.testing.assert_series_equal(levels[:150], y.reset_index(drop=True))
    assert levels.value_counts().tolist() == [82] * 3
    assert more.index.equals(levels.index)
    assert sampler.quality_["level"].tolist() == sampler.history_["level"].tolist() == ["general", "major"]
    new, lent = more[150:], ["state", "kind", "text", "day", "postcode", "insured", "constant"]
    assert len(new.assign(y=levels).merge(X[lent].assign(y=y.array).drop_duplicates())) == len(new)
    assert new[["nothing", "none"]].isna().all(axis=None)
    assert new["tonnage"].isna().equals(new["arrow"].isna())
    assert set(new["limit"]) == {60, 80, 100}
    assert set(map(type, new["boxed"])) == {int, type(None)}
    assert new["km"].isin(X["km"]).mean() < 0.1


@pytest.mark.parametrize("named", [True, False])
def test_families_are_found_and_still_sum_to_one(named):
    X, y = fleet(156)
    X = X.drop(columns="state").astype(float)
    X.loc[::4, [name for family in PARTITIONS[:3] for name in family]] = np.nan
    sampler = brief()
    new = pd.DataFrame(sampler.fit_resample(X if named else X.to_numpy(np.float32), y)[0][156:], columns=X.columns)
    assert len(sampler.families_) == len(PARTITIONS)
    for family in PARTITIONS:
        assert new[family].isna().nunique(axis=1).eq(1).all()
        np.testing.assert_allclose(new[family].dropna().sum(axis=1), 1, atol=1e-6)
    ratios = new.filter(like="ratio")
    assert (ratios.min().min(), ratios.max().max() <= 1) == (0, True)
    assert 0.1 < new["empty_count_ratio"].isna().mean() < 0.4


def test_named_families_may_be_coarsely_rounded():
    shares = np.random.default_rng(0).dirichlet([1, 2, 3], 60).round(2)
    new = brief(families=[[0, 1, 2]]).fit_resample(shares, np.arange(60) < 15)[0][60:]
    np.testing.assert_allclose(new.sum(axis=1), 1)


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_a_class_of_a_handful_of_rows_stays_within_them(rows):
    X = np.column_stack([mixture(40)[0], np.r_[np.full(rows, np.nan), np.arange(40 - rows)]])
    new = brief().fit_resample(X, np.arange(40) < rows)[0][40:]
    assert len(new) == 40 - 2 * rows
    assert (new[:, :4] >= X[:rows, :4].min(axis=0)).all() and (new[:, :4] <= X[:rows, :4].max(axis=0)).all()
    assert np.isnan(new[:, 4]).all()


def test_a_balanced_table_comes_back_as_it_was():
    X, y = mixture(20)[0], np.arange(20) % 2
    sampler = brief()
    assert [part.tolist() for part in sampler.fit_resample(X, y)] == [X.tolist(), y.tolist()]
    assert sampler.quality_.empty


def test_training_stops_before_it_copies_a_small_class():
    X, y = np.random.default_rng(0).normal(size=(60, 6)), np.arange(60) < 8
    guarded, free = (WGANSampler(max_steps=300, min_nearest_ratio=least, random_state=0) for least in (0.5, 0))
    for sampler in (guarded, free):
        sampler.fit_resample(X, y)
    assert guarded.quality_["steps"].item() < 300
    assert free.quality_["nearest_ratio"].item() < 0.45 < guarded.quality_["nearest_ratio"].item()


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"sampling_strategy": "majority"}, None, "sampling_strategy is 'majority'"),
        ({"sampling_strategy": 0.5}, None, "two classes, not 3"),
        ({"sampling_strategy": {0: 2}}, None, "2 rows of class 0, which has 10"),
        ({"sampling_strategy": {7: 20}}, None, "names 7"),
        ({"categorical_features": ["colour"]}, None, "categorical_features has 'colour'"),
        ({"categorical_features": "age"}, None, "list of columns"),
        ({"families": [[0, 1]]}, None, "not shares that sum to 1"),
        ({"families": "none"}, None, "families is 'none'"),
        ({"max_steps": 0}, None, "max_steps is 0"),
        ({"critic": 64}, None, "critic is 64"),
        ({"learning_rate": np.nan}, None, "learning_rate is nan"),
        ({"learning_rate": 1e30}, None, "diverged"),
        ({"device": "gpu"}, None, "device is 'gpu'"),
        ({"device": "mps"}, None, "device is 'mps'"),
        ({"device": None}, None, "device is None"),
        ({"families": 3}, None, "families is 3"),
        ({"random_state": np.random.default_rng(0)}, None, "random_state must be"),
        ({}, lambda X, y: (pd.DataFrame(X, columns=list("abca")), y), "more than one column named 'a'"),
        ({}, lambda X, y: (pd.DataFrame(X, columns=["a", 1, 2, 3]), y), "only some of X's column names"),
        ({}, lambda X, y: (pd.DataFrame({"a": X.tolist()}), y), "column 'a' holds no single values"),
        ({"device": "cuda:99"}, None, "GPUs"),
        ({}, lambda X, y: (X[1:], y), "29 rows, but y has 30"),
        ({}, lambda X, y: (X[:, 0], y), "shape"),
        ({}, lambda X, y: ([[1, 2], [3]], [0, 1]), "same length"),
        ({}, lambda X, y: (X * np.inf, y), "column 0 holds infinite"),
        ({}, lambda X, y: (X, np.where(y, y, np.nan)), "no class in 10 rows"),
        ({}, lambda X, y: (np.ones((200, 2)), np.arange(200).clip(5)), "limit is 100"),
    ],
)
def test_refusals_name_the_cause(settings, change, message):
    data = mixture(30)[0], np.arange(30) % 3
    data[1][-1] = 1
    with pytest.raises(InputError, match=message):
        brief(**settings).fit_resample(*(change(*data) if change else data))
