"""What makes a stored model's features differ from the lake's."""

from fleetrisk.lake import plan
from fleetrisk.lake.workspace import Workspace
from fleetrisk.store import Lake
from traces import configure, write_bands


def test_the_features_fingerprint_follows_definitions_and_not_data(tmp_path, monkeypatch):
    def fingerprint(feed="pings", border=50, rows="a\n1\n", **part):
        (tmp_path / "feed.csv").write_text(rows)
        write_bands(tmp_path / "r.geojson", [(0, border, {"c": "a"}), (border, 900, {"c": "b"})])
        regions = {"path": "r.geojson", "levels": {"county": "c"}}
        config = configure(tmp_path, {feed: {"path": "feed.csv"} | part, "regions": regions})
        plan.make_plan(work := Workspace(config, Lake(config.lake), full=False), ())
        return work.run.facts["features"]["fingerprint"]

    assert fingerprint() == fingerprint(rows="a\n1\n2\n")
    found = [fingerprint(), fingerprint(border=60), fingerprint("trips"), fingerprint("trips", times="booking")]
    monkeypatch.setattr(plan, "_FEATURE_DEFINITIONS", -1)
    assert len({*found, fingerprint()}) == 5
