import json
import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import spearmanr

from fleetrisk.report import write_page
from fleetrisk.report.fleet import QUANTILES, ratio_tables, score_tables
from fleetrisk.report.notices import about_feeds, about_scores
from fleetrisk.report.page import _charts
from fleetrisk.store import Lake
from pages import MARKUP, about, shown_in_browser
from studies.planted import vehicles

FLEET = vehicles(300, np.random.default_rng(0))
MODEL = {"as_of": "2025-01-01", "model_version": 1, "model": "lightgbm", "beats_guess": False, "in_use": True}


def stored(folder, name, table):
    lake = Lake(folder)
    return lake, lake.write(name, pa.Table.from_pandas(table, preserve_index=False), "overwrite")


def scored(folder, p_major):
    today = FLEET.assign(as_of=date(2025, 1, 1), p_major=p_major, p_general=0.0, p_minor=1 - p_major)
    today["status"] = np.where(today["p_major"].isna(), "no_driving", "ok")
    both_days = pd.concat([today, today.assign(as_of=date(2025, 1, 2), p_major=1.0)])
    return {"scoring_model": [MODEL]} | score_tables(*stored(folder, "scores", both_days), "2025-01-01")


def page_of(folder, tables, **facts):
    return write_page(folder, {"about": [about(**facts)], "findings": []} | tables).read_text()


def test_a_large_fleet_s_rank_correlation_comes_from_a_sample(tmp_path):
    rng, count = np.random.default_rng(0), 200_000
    fleet = pd.DataFrame({"km": rng.integers(90_000, size=count) * 1.0, "ping_interval_s": rng.random(count)})
    fleet = fleet.assign(
        p_major=(fleet["ping_interval_s"] + rng.random(count)) / 2, as_of=date(2025, 1, 1), status="ok"
    )
    [row, _] = score_tables(*stored(tmp_path, "scores", fleet), "2025-01-01")["feed_correlations"]
    assert row["vehicles"] == pytest.approx(100_000, rel=0.02)
    assert row["rank_correlation"] == pytest.approx(
        fleet["p_major"].corr(fleet["ping_interval_s"], "spearman"), abs=0.01
    )


def test_ratio_quantiles_match_numpy(tmp_path):
    rows = ratio_tables(*stored(tmp_path, "vehicle_years", FLEET))["ratio_distributions"]
    assert len(rows) == 54  # one is null for the whole fleet
    for row in rows:
        expected = np.quantile(FLEET[row["ratio"]], list(QUANTILES.values()), method="inverted_cdf")
        assert [row[name] for name in QUANTILES] == pytest.approx(expected, abs=5e-5)


def test_scores_that_follow_the_ping_interval_are_flagged(tmp_path):
    p_major = (FLEET["ping_interval_s"] / 400 + FLEET["age"] / 50).where(FLEET.index >= 10)
    tables = scored(tmp_path, p_major)
    for row in tables["feed_correlations"]:
        expected = spearmanr(FLEET[row["measure"]], p_major, nan_policy="omit").statistic
        assert row["rank_correlation"] == pytest.approx(expected, abs=1e-6)
    means = [row["mean_p_major"] for row in tables["scores_by_feed"] if row["measure"] == "ping_interval_s"]
    assert means == pytest.approx(p_major.groupby(FLEET["ping_interval_s"]).mean().tolist(), abs=1e-6)
    [warning] = about_feeds(tables)
    assert warning["text"].startswith("Scores rise with the ping interval")
    assert "scored 290 of 300 vehicles" in about_scores(tables, 1)[0]["text"]


@pytest.mark.parametrize("p_major", [0.25, np.nan])
def test_equal_scores_and_none_at_all_still_make_a_page(tmp_path, p_major):
    tables = scored(tmp_path, p_major)
    assert about_feeds(tables) == []
    assert "this order may be chance" in page_of(tmp_path, tables)


def test_the_page_needs_nothing_else_and_repeats_exactly(tmp_path):
    tables = ratio_tables(*stored(tmp_path, "vehicle_years", FLEET))
    page = page_of(tmp_path, tables)
    assert page.count("<svg") == 5
    assert not re.search(r"<script|<link|<img|<image|@import|src=|href=\"[^#]|url\([^#]", page)
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([\w-]+)', page)) <= set(ids)
    _charts.cache_clear()
    assert page == page_of(tmp_path, tables)


def test_a_second_report_draws_the_figures_whose_numbers_changed(tmp_path):
    def figures(tables):
        return re.findall(r"<svg.*?</svg>", page_of(tmp_path, tables), re.DOTALL)

    tables = ratio_tables(*stored(tmp_path, "vehicle_years", FLEET))
    before = figures(tables)
    tables["ratio_distributions"][0]["median"] /= 2
    assert sum(old != new for old, new in zip(before, figures(tables), strict=True)) == 1


def test_a_synthetic_fleet_is_announced(tmp_path):
    assert "This fleet is synthetic" in page_of(tmp_path, {}, synthetic=True)
    assert "fleet is synthetic" not in page_of(tmp_path, {})


def test_a_table_that_no_section_names_is_still_shown(tmp_path):
    tables = {"path_weights": [{"source": "a<b", "weight": -0.25}]}
    page = page_of(tmp_path, tables)
    assert all(text in page for text in ("Path weights", "a&lt;b", "\N{MINUS SIGN}0.25"))
    assert json.loads((tmp_path / "results.json").read_text())["path_weights"] == tables["path_weights"]


def test_a_fleet_without_a_study_draws_in_a_browser(tmp_path):
    page_of(tmp_path, ratio_tables(*stored(tmp_path, "vehicle_years", FLEET)) | {"other": [{"iPhone": "x"}]})
    shown = shown_in_browser(tmp_path / "report.html", tmp_path, "x")
    assert f"iPhone\n{MARKUP}x" in shown


def test_a_user_s_name_is_not_taken_for_a_statistic(tmp_path):
    tables = {"ranked": [{"pd": 1.0, "chance": 0.5}], "fornell_larcker": [{"construct": "sd", "sd": 1.0}]}
    page = page_of(tmp_path, tables, kind="moderation")
    assert re.findall(r"<th [^>]*>(.*?) ?</th>", page) == ["construct", "sd", "pd", "chance"]
    assert "<td>sd</td>" in page
