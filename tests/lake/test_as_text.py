"""Markup, quotes and SQL in users' ids, headers and file names pass through a build as text."""

import pandas as pd
import pytest

import fleetrisk
from fleetrisk.errors import InputError
from traces import Trace, configure

IDS = ["<script>alert(1)</script>", "x'); DROP TABLE trips; --", 'a"b`c\\', "{rows} ${x} %s", "=1+1"]
HEADER = "inc`ome'); DROP TABLE <b>x</b> {0}"


def test_a_build_keeps_them_as_they_are(tmp_path, table):
    (tmp_path / "pings").mkdir()
    pings = pd.concat(Trace(vehicle, load=900).drive(60, 60).pings for vehicle in IDS)
    pings.to_csv(tmp_path / "pings/o'neil {a}.csv", index=False)
    vehicles = pd.DataFrame({"vehicle_id": IDS, "capacity": 1000, "region": IDS, "body_type": IDS})
    vehicles.to_csv(tmp_path / "vehicles.csv", index=False)
    claims = pd.DataFrame({"claim_id": IDS, "vehicle_id": IDS, "date": "2023-06-01", "amount": 50, "peril": IDS[1]})
    claims.to_csv(tmp_path / "claims.csv", index=False)
    pd.DataFrame({"region": IDS, HEADER: range(5)}).to_csv(tmp_path / "census.csv", index=False)
    sources = {name: {"path": f"{name}.csv"} for name in ("vehicles", "claims", "census")} | {
        "pings": {"path": "pings"}
    }
    sources["claims"] |= {"perils": [IDS[1]], "immature_days": 0}
    config = configure(tmp_path, sources)
    fleetrisk.build(config)

    features = table(config, "claim_features").set_index("claim_id").loc[IDS]
    assert list(features.vehicle_id) == IDS and list(features.km) == [60] * 5 and features.exclusion.isna().all()
    assert list(features.inc_ome_drop_table_b_x_b_0) == list(range(5))

    vehicles.assign(capacity=1).to_csv(tmp_path / "vehicles.csv", index=False)
    before = table(config, "vehicles")
    with pytest.raises(InputError, match=r"o'neil \{a\}.csv: column 'load' .* different units"):
        fleetrisk.build(config)
    assert table(config, "vehicles").equals(before)
