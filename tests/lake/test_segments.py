from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fleetrisk
from fleetrisk.config import load_config
from fleetrisk.config.study.moderation import Roads
from fleetrisk.errors import InputError
from fleetrisk.lake.regions import one_row_per_region
from fleetrisk.lake.segments import road_segments
from fleetrisk.lake.session import session
from traces import configure

FILES = {
    "road": "id,a,b,aadt,mph\n01,0,0.3,100,45\n01,0.3,1,0,55\n01,2,3,,\n01,3,3.1,10,25\n1X,0,1,10,70\n",
    "acc": "n,id,at,hurt,county\n"
    "1,01,0,0,1001\n"
    "2,01,0.3,1,1001\n"  # on a boundary: the segment that starts there
    "2,01,0.3,1,1001\n"
    "3,01,1,0,1003\n"  # where a segment ends and none starts
    "4,01,0.5,0,1003\n"
    "5,01,1.5,1,1003\n"  # in the gap
    "6,02,0.5,1,1003\n"
    "7,01,,1,1003\n"
    "8,01,2.5,,1003\n"
    "9,01,3.1,0,9\n",
    "bends": "id,at,feet\n01,0.3,2000\n01,0.9,600\n01,1.5,100\n01,3,400\n",
    "slopes": "id,at,pct\n01,0,-9\n01,0.1,0\n01,2.5,8\n01,2.5,12\n",
    "income": "GEO_ID,Income,Length\nGeography,Median income,Of coast\n0500000US01001,50,1\n0500000US01003,60,2\n",
    "ages": "FIPS,Age\n1001,40.5\n9,30\n",
}
ROADS = {
    "segments": "SELECT id AS route, a AS from_milepost, b - a + a AS to_milepost, aadt, mph AS speed_limit FROM road",
    "crashes": "SELECT n AS crash_id, id AS route, at AS milepost, hurt AS severe, county AS region FROM acc",
    "curves": "SELECT id AS route, at AS milepost, feet AS radius FROM bends",
    "grades": "SELECT id AS route, at AS milepost, pct AS grade FROM slopes",
}
STUDY = {"kind": "moderation", "constructs": {"a": ["ln_aadt"], "b": ["income"]}, "moderators": ["b"]}


def test_segments_worked_on_paper(tmp_path, table):
    for name, text in FILES.items():
        (tmp_path / f"{name}.csv").write_text(text)
    sources = {name: {"path": f"{name}.csv"} for name in ("road", "acc", "bends", "slopes")}
    sources["census"] = [
        {"path": "income.csv", "columns": {"region": "GEO_ID"}, "header_rows": 2},
        {"path": "ages.csv", "columns": {"region": "FIPS"}},
    ]
    config = configure(tmp_path, sources, study=STUDY | {"roads": ROADS, "query": "SELECT * FROM road_segments"})
    facts = fleetrisk.build(config).run.facts["study_input/moderation"]
    assert {row["step"]: row["crashes"] for row in facts["crash_funnel"]} == {
        "rows read": 10,
        "repeated rows": 1,
        "no route or milepost": 1,
        "route has no segments": 1,
        "milepost is on no segment": 1,
        "severity unknown": 1,
        "assigned to a segment": 5,
    }
    assert facts["segment_joins"][-1] == {"join": "segments whose region is in census", "rows": 5, "matched": 4}
    assert [row["rows"] for row in facts["segment_coverage"]] == [5, 3, 4, 3, 4, 2, 4]
    expected = {
        "crashes": [1, 3, 0, 1, 0],
        "severe_crashes": [0, 1, 0, 0, 0],
        "severity": ["not severe", "severe", "not severe", "not severe", "not severe"],
        "region": ["1001", "1003", "9", "9", -1],
        "length": [0.3, 0.7, 1, 0.1, 1],
        "ln_aadt": [np.log(100), -1, -1, np.log(10), np.log(10)],
        "limit_40_50": [1, 0, -1, 0, 0],
        "limit_50_up": [0, 1, -1, 0, 1],
        "curve_radius": [-1, 600, -1, 400, -1],
        "tangent": [1, 0, 1, 0, 1],
        "moderate_curve": [0, 1, 0, 0, 0],
        "grade": [3, 0, 6, 12, -1],
        "level_grade": [0, 1, 0, 0, -1],
        "steep_grade": [0, 0, 1, 1, -1],
        "income": [50, 60, -1, -1, -1],
        "census_length": [1, 2, -1, -1, -1],
        "census_age": [40.5, -1, 30, 30, -1],
    }
    found = table(config, "study_input/moderation").astype(object).fillna(-1)
    for name, values in expected.items():
        assert list(found[name]) == pytest.approx(values), name

    assert fleetrisk.build(config).tables == []
    fewer = ROADS | {"crashes": ROADS["crashes"] + " WHERE hurt = 1"}
    with pytest.raises(InputError, match="run `fleetrisk build`"):
        fleetrisk.train(configure(tmp_path, sources, study=STUDY | {"roads": fewer, "query": config.study.query}))


def values(rows, columns):
    return f"SELECT * FROM VALUES {rows} AS t({columns})"


SEGMENTS = values("('a', 0, 2)", "route, from_milepost, to_milepost")
CRASHES = values("('a', 1, true)", "route, milepost, severe")


@pytest.mark.parametrize(
    ("roads", "message"),
    [
        ({"segments": values("('a', 0, 2), ('a', 1, 3)", "route, from_milepost, to_milepost")}, "overlaps the one"),
        ({"segments": values("('a', 2, 2)", "route, from_milepost, to_milepost")}, "lacks a route or a length"),
        ({"crashes": values("('a', 1, 1)", "route, mile, severe")}, "crashes gives no column 'milepost'"),
        ({"crashes": values("('A', 1, 1)", "route, milepost, severe")}, "Spell `route` alike"),
        ({"crashes": values("(7, 'a', 1, 1), (7, 'a', 1, 0)", "crash_id, route, milepost, severe")}, "'7' has 2 rows"),
    ],
)
def test_roads_that_would_miscount_are_refused(roads, message):
    with pytest.raises(InputError, match=message):
        road_segments(
            Roads(**{"segments": SEGMENTS, "crashes": CRASHES} | roads), lambda _, sql: session().sql(sql), {}
        )


def test_files_that_disagree_on_a_region_are_refused():
    rows = session().sql(values("('01', 1), ('1', 2)", "region, income"))
    with pytest.raises(InputError, match="region '01' has both '1' and '2' for income"):
        one_row_per_region(rows, "census", files=2)


def washington_in_pandas(folder):
    def read(pattern, route):
        files = [pd.read_csv(path, dtype={route: str}, na_values=".") for path in sorted(folder.glob(pattern))]
        return pd.concat(files).rename(columns={route: "route"})

    road, crashes = read("wa09road*", "road_inv"), read("wa*acc*", "rd_inv")
    crashes = crashes[crashes.acctype.isin([1, 11, 33, 34, 50, 60, 61, 62]) & crashes.func_cls.isin([2, 6, 7])]
    curves, grades = read("wa09curv*", "curv_inv"), read("wa09grad*", "grad_inv")
    rows = []
    for route, own in crashes[crashes.severity > 0].groupby("route"):
        segments, bends = road[road.route == route], curves[curves.route == route]
        slopes = grades[grades.route == route].groupby("begmp").pct_grad.max()
        for segment in segments.itertuples():
            closed = "left" if (segments.begmp == segment.endmp).any() else "both"
            if len(here := own[own.milepost.between(segment.begmp, segment.endmp, closed)]):
                degree = bends.deg_curv[bends.begmp.between(segment.begmp, segment.endmp, "left")].max()
                steps = np.arange(round(segment.begmp * 100), round(segment.endmp * 100)) / 100 + 0.005
                grade = round(slopes.reindex(steps, method="ffill").mean(), 9)
                rows.append(
                    {
                        "route": route,
                        "from_milepost": segment.begmp,
                        "region": str(52999 + 2 * here.county.mode().min()),
                        "crashes": len(here),
                        "severe_crashes": here.severity.between(2, 6).sum(),
                        "ln_aadt": np.log(segment.aadt) if segment.aadt > 0 else np.nan,
                        "tangent": int(not degree >= 5.72958),
                        "steep_grade": np.nan if np.isnan(grade) else int(grade >= 6),
                    }
                )
    return len(crashes), pd.DataFrame(rows).sort_values(["route", "from_milepost"], ignore_index=True)


@pytest.mark.slow
def test_washington_agrees_with_pandas(shared, tmp_path, table):
    text = (Path(__file__).parents[2] / "conf/hsis-washington-moderation.yaml").read_text()
    (tmp_path / "study.yaml").write_text(text.replace("../../shared", str(shared)).replace("../out/", ""))
    config = load_config(tmp_path / "study.yaml")
    funnel = fleetrisk.build(config).run.facts["study_input/moderation"]["crash_funnel"]
    found = table(config, "study_input/moderation")
    read, expected = washington_in_pandas(shared / "data/crash/hsis-washington")
    assert (funnel[0]["crashes"], funnel[-1]["crashes"]) == (read, expected.crashes.sum())
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False)
    ages = pd.read_csv(shared / "data/census/svi-2018-county/SVI2018_US_COUNTY.csv.gz", index_col="FIPS").EP_AGE65
    assert list(found.aged_65_up) == list(ages[found.region.astype(int)])
    assert found[["income_over_50k", "precipitation"]].notna().all().all()
