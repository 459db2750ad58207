"""Vehicles in several time zones."""

import pandas as pd
import pytest

import fleetrisk
from fleetrisk.errors import InputError
from traces import Trace, configure

SOURCES = {"pings": {"path": "pings.csv"}, "vehicles": {"path": "vehicles.csv"}}


def twins(folder, with_offset=True):
    """Two vehicles drive alike, for an hour from 21:00 and from 23:10 on New Year's Eve in Chicago."""
    traces = [Trace(vehicle, "2022-12-31 21:00").drive(60, 60).stand(70).drive(20, 30) for vehicle in "AB"]
    pings = pd.concat(trace.pings for trace in traces)
    pings.assign(time=pings.time if with_offset else pings.time.dt.tz_localize(None)).to_csv(folder / "pings.csv")


def test_a_vehicle_s_zone_sets_its_bands_years_and_days(tmp_path, table):
    twins(tmp_path)
    claims = [f"{vehicle}{at},{vehicle},{date},500" for vehicle in "AB" for at, date in enumerate(DATES)]
    (tmp_path / "claims.csv").write_text("\n".join(["claim_id,vehicle_id,date,amount", *claims, ""]))
    config = configure(tmp_path, SOURCES | {"claims": {"path": "claims.csv"}})

    def build(zone):
        rows = f"vehicle_id,cover_start,timezone\nA,2022-12-01,\nB,2022-12-01,{zone}\nB,2023-06-01,\n"
        (tmp_path / "vehicles.csv").write_text(rows)
        fleetrisk.build(config)
        years, months = table(config, "vehicle_years"), table(config, "vehicle_months")
        return (
            years[["vehicle_id", "year", "km", "late_night_mileage_ratio"]].to_numpy().tolist(),
            [(claim.date.day, claim.km) for claim in table(config, "claim_features").itertuples()],
            list(months[months.as_of.astype(str) == "2023-01-01"].km),
        )

    # A trip counts once an hour's standstill has followed it.
    assert build("") == ([["A", 2022, 70, 0], ["B", 2022, 70, 0]], [(1, 60), (31, 0)] * 2, [60, 60])
    assert build("america/halifax") == (
        [["A", 2022, 70, 0], ["B", 2022, 60, 0], ["B", 2023, 10, 1]],
        [(1, 60), (31, 0), (1, 0), (1, 0)],
        [60, 0],
    )


DATES = ("2023-01-01", "2023-01-01T05:30:00Z")


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        (["America/Denvre", ""], r"vehicle 'B' has the unknown time zone 'America/Denvre'.*America/Denver"),
        (["America/Denver", "UTC"], "'B' is in America/Denver and in UTC"),
        (["America/Denver", ""], r"pings.csv.*carry no offset: set `timezone`"),
    ],
)
def test_an_unclear_zone_stops_the_build(tmp_path, zones, message):
    twins(tmp_path, with_offset=False)
    rows = [f"B,202{at}-01-01,{zone}\n" for at, zone in enumerate(zones)]
    (tmp_path / "vehicles.csv").write_text("vehicle_id,cover_start,timezone\nA,,\n" + "".join(rows))
    with pytest.raises(InputError, match=message):
        fleetrisk.build(configure(tmp_path, SOURCES))
