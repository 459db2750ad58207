import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.stats.contingency import association

from fleetrisk.config.study import Factors
from fleetrisk.errors import InputError
from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.loop import Dataset
from fleetrisk.evaluate.predictor import Predictor
from fleetrisk.parallel import serial_map
from fleetrisk.studies import RECIPES, draw_sample
from fleetrisk.studies.effects import estimate_effects
from fleetrisk.studies.factors.description import by_category, cramers_v
from fleetrisk.studies.factors.forests import CUT, FactorExperiment, GiniCut, within_cut
from pages import MARKUP, report_of, shown_in_browser

HOSTILE = "<b>$x$ & _y"
GROUPS = {"driver": ["belt", "sex", "belt_again"], "road": ["surface", "lanes"]}


def crashes():
    """Belts matter in rollovers, and two surfaces in run-offs. Fires have 3 severe cases, and 50 rows no kind."""
    rng = np.random.default_rng(0)
    kind = np.repeat(["rollover", "run-off", "fire", None], [300, 700, 30, 50])
    table = pd.DataFrame({"kind": kind, "lanes": rng.integers(1, 4, len(kind))})
    for name, values in {"belt": ["on", "off"], "sex": ["f", "m"], "surface": ["a", HOSTILE, "c", "d"]}.items():
        table[name] = rng.choice(values, len(kind))
    risky = np.where(kind == "rollover", table["belt"] == "off", table["surface"].isin([HOSTILE, "d"]))
    severe = rng.random(len(kind)) < np.where(risky, 0.5, 0.05)
    severe[1000:1030] = np.arange(30) < 3
    return table.assign(belt_again=table["belt"].str.upper(), hurt=np.where(severe, "bad", "mild"))


def settings(**changes):
    given = {"query": "q", "target": "hurt", "levels": ["mild", "bad"], "stratum": "kind", "factors": GROUPS}
    return Factors(**given | {"folds": 3, "trees": 20, "search": None} | changes)


def run(table, **changes):
    study = settings(**changes)
    return RECIPES["factors"](draw_sample(pa.Table.from_pandas(table), study, {}), study, serial_map)


def page_of(outcome, folder):
    return report_of(outcome, "factors", folder).read_text()


@pytest.fixture(scope="module")
def outcome():
    return run(crashes())


@pytest.mark.parametrize(("stratum", "cause"), [("rollover", "belt"), ("run-off", "surface")])
def test_every_method_finds_each_stratums_own_cause(outcome, stratum, cause):
    tables = {name: table[table["stratum"] == stratum] for name, table in outcome.tables.items() if "stratum" in table}
    ranks = tables["rankings"].set_index("feature")
    assert ranks.loc[cause, ["forest_gini_rank", "forest_permutation_rank", "tree_gini_rank"]].tolist() == [1, 1, 1]
    # The logit keeps either of two identical columns, and the SVM shares their part.
    assert {ranks[name].idxmax().removesuffix("_again") for name in ("logit_z", "svm_loss_rise")} == {cause}
    assert tables["tree"]["branch"].iloc[1] == {"belt": "belt is on", "surface": "surface is a or c"}[cause]
    assert tables["rules"]["rows"].sum() == tables["strata"]["rows"].item()
    assert tables["group_importance"].set_index("feature").loc[cause, "folds_kept"] == 1

    errors = tables["out_of_bag"].groupby("forest")["error"].last()
    useful, useless = ("driver", "road") if cause == "belt" else ("road", "driver")
    assert errors[useful] < 0.35 < 0.42 < errors[useless]
    auc = tables["stratum_models"].drop_duplicates("model").set_index("model")["auc"]
    for model, curve in tables["roc"].groupby("model"):
        assert np.trapezoid(curve["sensitivity"], curve["false_alarm_rate"]) == pytest.approx(auc[model], abs=0.04)
    assert tables["roc"]["model"].nunique() == 4


def test_the_findings_name_no_column_that_is_noise(outcome):
    named = [finding.text.rpartition(": ")[2] for finding in outcome.findings if "rank highest" in finding.text]
    assert [set(text.rstrip(".").replace(" again", "").split(", ")) for text in named] == [{"belt"}, {"surface"}]


def test_a_stratum_that_fails_is_reported_and_the_rest_go_on():
    table = crashes()[:1000]
    # No early rollover is severe, so there is nothing to learn them from.
    table = table.assign(day=np.arange(1000) % 100 + 100 * ((table["kind"] == "rollover") & (table["hurt"] == "bad")))
    outcome = run(table, time="day", folds=2)
    assert "Rollover is not studied by itself, as that failed: level bad never occurs" in outcome.findings[0].text
    assert set(outcome.tables["rankings"]["stratum"]) == {"run-off"}
    assert outcome.selected


def test_the_funnel_the_screen_and_the_warnings(outcome):
    funnel = outcome.tables["sample"].set_index("step")["rows"]
    assert funnel[["in the table", "left out: no kind", "used", "of which fire"]].tolist() == [1080, 50, 1030, 30]
    dropped = outcome.tables["correlations"].query("drops_second")
    assert dropped[["first", "second"]].to_numpy().tolist() == [["belt", "belt_again"]] * 2
    assert "belt_again" not in set(outcome.tables["group_importance"]["feature"])
    warnings = " ".join(finding.text for finding in outcome.findings if finding.tone == "warning")
    assert "Fire is not studied by itself: it holds too few bad cases (3 " in warnings
    assert "Rollover holds few bad cases" in warnings
    assert "Run-off holds few" not in warnings
    assert outcome.tables["failed_models"].empty


def test_the_stored_model_covers_every_stratum(outcome):
    predictor = Predictor.from_dict(json.loads(json.dumps(outcome.selected.predictor.to_dict())))
    new = pd.DataFrame({"kind": ["rollover", "run-off"], "belt": "off", "belt_again": "OFF", "surface": "a"})
    risky, safe = predictor.predict_proba(new.assign(sex="f", lanes=2))[:, 1]
    assert risky > 0.35 > 0.15 > safe


def test_the_report_places_every_table_and_keeps_text_as_text(outcome, tmp_path):
    page = page_of(outcome, tmp_path)
    assert "Other results" not in page
    assert "<b>" not in page
    assert "&lt;b&gt;$x$" in page
    assert page.index("Rollover holds few") < page.index("Tree: rollover")
    assert f"{MARKUP}belt" in shown_in_browser(tmp_path / "report.html", tmp_path, "belt")


def test_noise_in_one_column_without_strata_or_groups_claims_nothing(tmp_path):
    outcome = run(crashes()[["sex", "hurt"]][:120], stratum=None, factors={}, split="holdout", test_share=0.3)
    assert "No model is shown to beat a guess" in outcome.findings[0].text
    assert not any("highest" in finding.text for finding in outcome.findings)
    assert "no split survives cross-validation" in page_of(outcome, tmp_path)


def test_a_column_that_decides_the_outcome_has_a_rule_but_no_odds_ratio(tmp_path):
    table = pd.DataFrame({"hurt": ["bad", "mild"] * 30, "taken_to": ["hospital", "home"] * 30})
    outcome = run(table, stratum=None, factors={}, features=["taken_to"], folds=2)
    text = " ".join(finding.text for finding in outcome.findings)
    assert "highest where taken to is hospital (100% of 30 rows)" in text
    assert "where the rows all have one outcome" in text
    assert "The clearest terms" in page_of(outcome, tmp_path)


def test_the_cut_never_sees_the_test_rows():
    rng = np.random.default_rng(1)
    frame, target = pd.DataFrame(rng.normal(size=(200, 8))).add_prefix("x"), rng.integers(2, size=200)
    data = Dataset(frame, target, ["a", "b"], np.arange(200))
    [fold, _] = stratified_folds(target, data.groups, 2, 0)
    cut = {CUT: GiniCut(keep=8, factors=(("all", tuple(frame)),), trees=10, share=0.4)}

    def kept(data):
        return FactorExperiment.prepare(data, [fold], 0, treatments=cut).treated(CUT)[0].encoding.features

    def leaking(name, rows):
        return replace(data, frame=frame.assign(**{name: np.where(np.isin(data.groups, rows), target, frame[name])}))

    unkept = next(name for name in frame if name not in kept(data))
    assert kept(leaking(unkept, fold.test)) == kept(data)
    assert kept(leaking(unkept, fold.train)) == [unkept]


@pytest.mark.parametrize(
    ("gini", "kept"), [([0.1, 0.5, 0.25, 0.15], [1, 2]), ([0.9, 0.1], [0]), ([0.3, 0.3, 0.2, 0.2], [0, 1])]
)
def test_the_cut_keeps_up_to_three_quarters_and_at_least_one(gini, kept):
    assert within_cut(pd.Series(gini), 0.75) == kept


def test_cramers_v_is_scipys_on_many_rows_and_not_inflated_on_few():
    rng = np.random.default_rng(0)
    first = rng.integers(4, size=50_000)
    second = (first + rng.integers(3, size=50_000)) % 5
    assert cramers_v(first, second) == pytest.approx(association(pd.crosstab(first, second).to_numpy()), abs=1e-3)
    first, second = rng.integers(30, size=(2, 100))
    assert cramers_v(first, second) < 0.25 < 0.5 < association(pd.crosstab(first, second).to_numpy())


@given(st.lists(st.tuples(st.integers(0, 12) | st.none(), st.booleans()), min_size=1, max_size=60))
def test_each_band_counts_the_rows_that_its_name_spans(rows):
    numbers, target = np.array(rows, float).T
    data = Dataset(pd.DataFrame({"x": numbers}), target.astype(int), ["a", "b"], np.arange(len(rows)))
    table = by_category(data, {"x": "any"})
    assert table["rows"].sum() == len(rows)
    for band in table.itertuples():
        ends = band.category.replace("(missing)", "nan").split(" to ")
        inside = np.isnan(numbers) if ends == ["nan"] else (numbers >= float(ends[0])) & (numbers <= float(ends[-1]))
        assert (band.rows, band.severe) == (inside.sum(), target[inside].sum())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"levels": ["a", "b", "c"]}, "at most 2"),
        ({"factors": {"a": ["sex"], "b": ["sex"]}}, "sex twice"),
        ({"factors": {"a": ["hurt"]}}, "cannot hold hurt"),
        ({"stratum": "hurt"}, "must differ"),
        ({"features": ["sex"]}, "remove features"),
    ],
)
def test_config_mistakes(changes, message):
    with pytest.raises(ValidationError, match=message):
        settings(**changes)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (crashes().drop(columns="kind"), "study.stratum: the table has no column 'kind'"),
        (crashes().drop(columns="sex"), "study.factors: the table has no column 'sex'"),
        (crashes().assign(kind="one"), "does not vary"),
        (crashes().assign(kind=np.arange(1080) % 20), "has 20 values"),
        (crashes()[1000:], "too few bad cases"),
    ],
)
def test_unusable_tables(table, message):
    with pytest.raises(InputError, match=message):
        run(table)


def test_the_studys_odds_ratios_are_glms(shared):
    """glm(severe ~ speed + belted + airbag + frontal + male + passenger + age, binomial), by other references."""
    answer = json.loads((shared / "reference/nass_glm_odds_ratios.json").read_text())
    table = pd.read_csv(shared / "reference/nass.csv")
    frame = table[["speed", "belted", "airbag", "frontal", "male", "passenger", "age"]]
    data = Dataset(frame, (table["sev"] == 3).to_numpy(int), ["no", "yes"], np.arange(len(table)))
    ours, theirs = estimate_effects(data, 10).table.set_index("term"), answer["odds_ratios"] | {"speeds1": 1}
    assert len(ours) == 10
    for term, row in ours.iterrows():
        if row["feature"] == "speed":
            expected = theirs[f"speed{row['category']}"] / theirs[f"speed{row['against']}"]
        else:
            step = row["standard_deviation"] if term == "age" else int(row["category"]) - int(row["against"])
            expected = theirs[row["feature"]] ** step
            assert row["std_error"] == pytest.approx(answer["std_errors"][row["feature"]] * abs(step), rel=0.03)
        assert row["odds_ratio"] == pytest.approx(expected, rel=1e-5)
