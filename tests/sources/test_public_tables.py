"""Each public table through config alone, with the rows and totals that its publisher's notes give."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from fleetrisk.config import load_config
from fleetrisk.config.sources import Part
from fleetrisk.errors import InputError
from fleetrisk.sources import ARROW_TYPES, Tally, checked_tallies, find_files, group_pieces, read, table_columns
from loading import load

GEO_ID, FIPS = "columns: {region: GEO_ID}", "columns: {region: FIPS}"
BUSES = "columns: {time: timestamp, lat: latitude, lon: longitude}"
TRUCKS = "columns: {vehicle_id: driver, time: ping_time}"
CABS = "header_rows: 0, from_path: 'new_{vehicle_id}.txt.gz', columns: {lat: 1, lon: 2, time: 4}"
CLAIMS = "columns: {claim_id: IDclaim, vehicle_id: IDpol, date: OccurDate, amount: Payment}"
POLLS = "header_rows: 0, columns: {lat: 1, lon: 2, vehicle_id: 3, time: 5}"
SAS, STATS19 = "crash/fars-2010-aux-sas/Auxiliary_FARS_SAS_2010.ZIP", "crash/stats19-2017/dftRoadSafetyData"
ISLAND, WASHINGTON = "crash/fars-puerto-rico", "crash/hsis-washington/wa*"


def total(name):
    return lambda table: round(pc.sum(table[name]).as_py(), 2)


def count(name, value):
    return lambda table: table[name].to_pylist().count(value)


def distinct(name):
    return lambda table: len(table[name].unique())


def counties(table):
    return pc.sum(pc.starts_with(table["region"], "0500000US")).as_py()


def text_columns(table):
    return table.schema.types.count(pa.string())


def top_median(table):
    return pc.max(table["s1901_c01_012e"]).as_py()


def width(table):
    return table.num_columns


# Source, path, settings, rows, and a measure with its value.
TABLES = [
    ("pings", "telematics/us-long-haul-trucks/*.gz", TRUCKS, 62_987, distinct("vehicle_id"), 5),
    ("pings", "telematics/austin-buses/2015*", BUSES, 56_918, distinct("vehicle_id"), 190),
    ("pings", "telematics/austin-buses/2016*", BUSES, 115_088, distinct("vehicle_id"), 247),
    ("pings", "telematics/jersey-city-refuse-trucks/polls*", POLLS, 198_075, distinct("vehicle_id"), 139),
    ("pings", "telematics/jersey-city-refuse-trucks/all*", POLLS, 7_971, distinct("vehicle_id"), 68),
    ("pings", "telematics/sf-cabs/*.gz", CABS, 183_591, distinct("vehicle_id"), 10),
    ("t", "telematics/india-truck-trips/*.gz", "", 6_880, count("transportation_distance_in_km", None), 712),
    ("t", "claims/australia-auto-0405/*.gz", "", 67_856, total("claimamount"), 9_314_604.44),
    ("t", "claims/french-fleet-pg16/*pol*", "", 87_228, total("claimnb"), 4_568),
    ("t", "claims/french-fleet-pg16/*claim*", "", 4_568, total("claimcharge"), 6_403_022.20),
    ("claims", "claims/french-motor-dated/*sev*", CLAIMS, 9_246, total("amount"), 11_102_932),
    ("t", "claims/french-motor-dated/*freq*", "", 64_234, distinct("idpol"), 32_117),
    ("t", "claims/french-telematic/*.csv", "", 1_177, count("claim", "yes"), 158),
    ("census", "census/acs-county-income/*2011*", GEO_ID, 3_222, counties, 3_221),
    ("census", "census/acs-county-income/*2018*", GEO_ID, 3_221, counties, 3_220),
    ("census", "census/acs-tract-oakland/*S1901-Data*", GEO_ID, 120, top_median, 250_000),
    ("census", "census/acs-tract-oakland/*S1501-Data*", GEO_ID, 120, text_columns, 2),
    ("census", "census/acs-tract-oakland/*B15001-Data*", GEO_ID, 120, width, 168),
    ("census", "census/svi-2018-county/*.gz", FIPS + ", missing: [-999]", 3_142, count("e_pci", None), 1),
    ("weather", "census/noaa-county-climate-2019/*.gz", FIPS, 3_185, width, 49),
    ("t", "crash/baac-dom-2005-2010/*.csv", "encoding: latin-1", 14_228, lambda table: table["grav"][0].as_py(), 0.44),
    ("t", "crash/crss-2018-aux/ACC*", "", 48_443, count("a_crainj", 4), 884),
    ("t", "crash/crss-2018-aux/VEH*", "", 86_105, width, 9),
    ("t", SAS, "member: acc_aux.sas7bdat", 30_296, width, 36),
    ("t", SAS, "member: veh*", 44_862, width, 16),
    ("t", SAS, "member: per*", 74_863, count("a_perinj", 1), 32_999),
    ("t", "crash/fars-2015-accident/*.bz2", "", 32_166, total("fatals"), 35_092),
    ("t", f"{ISLAND}/2010-sas/accident*", "", 330, width, 47),
    ("t", f"{ISLAND}/2010-sas/vehicle*", "", 448, width, 116),
    ("t", f"{ISLAND}/2010-sas/person*", "", 733, count("inj_sev", 4), 340),
    ("t", f"{ISLAND}/2015-csv/accident*", "encoding: latin-1", 296, width, 52),
    ("t", f"{ISLAND}/2015-csv/vehicle*", "", 395, width, 102),
    ("t", f"{ISLAND}/2015-csv/person*", "", 669, count("inj_sev", 4), 309),
    ("t", "crash/ges-2001-flat/*.gz", "", 42_183, count("max_sev_ir", 2), 466),
    ("t", f"{WASHINGTON}acc.csv.gz", "missing: [.]", 268_561, count("severity", 5), 4_804),
    ("t", f"{WASHINGTON}road.csv.gz", "missing: [.]", 234_794, count("aadt", None), 8_332),
    ("t", f"{WASHINGTON}curv.csv.gz", "missing: [.], from_path: 'wa{year}curv*'", 95_414, distinct("year"), 6),
    ("t", f"{WASHINGTON}grad.csv.gz", "missing: [.]", 203_394, width, 4),
    ("t", "crash/nhtsa-codebooks/fars*", "", 15_446, width, 16),
    ("t", "crash/nhtsa-codebooks/ges*", "", 39_035, width, 16),
    ("t", f"{STATS19}_Accidents_2017.zip", "", 129_982, count("accident_index", "201706E012894"), 1),
    ("t", f"{STATS19}_Vehicles_2017.zip", "missing: [-1]", 238_926, count("vehicle_type", 19), 12_479),
    ("t", f"{STATS19}_Casualties_2017.zip", "missing: [-1]", 170_993, width, 16),
]  # fmt: skip


@pytest.mark.parametrize(
    ("source", "path", "settings", "rows", "measure", "value"), TABLES, ids=[row[1] for row in TABLES]
)
def test_rows_and_totals(shared, tmp_path, source, path, settings, rows, measure, value):
    study = "study: {kind: classifiers, query: TABLE t, target: y, levels: [a, b]}" if source == "t" else ""
    (tmp_path / "a.yaml").write_text(
        f"timezone: UTC\nsources:\n  {source}: {{path: '{shared / 'data' / path}', {settings}}}\n{study}"
    )
    files = find_files(tmp_path, source, dict(load_config(tmp_path / "a.yaml").sources)[source])
    columns, tallies, tables = table_columns(files), {file.id: Tally() for file in files}, []
    for piece in (piece for group in group_pieces(files, 10**6) for piece in group):
        for batch in read(piece, columns, "UTC"):
            tallies[piece.file.id].count(batch)
            typed = {
                c.name: batch.columns[c.name].cast(ARROW_TYPES[c.kind]) for c in columns if c.name in batch.columns
            }
            tables.append(pa.table(typed).filter(batch.kept))
    checked_tallies(files, [tallies])
    table = pa.concat_tables(tables)
    assert (len(table), measure(table)) == (rows, value)


def test_a_sas_file_that_is_cut_anywhere_is_refused(shared, tmp_path):
    whole = (shared / "data" / ISLAND / "2010-sas/accident.sas7bdat").read_bytes()
    for size in (0, 100, *range(1024, len(whole), 4096), len(whole) - 1):
        with pytest.raises(InputError, match=r"a.sas7bdat: cannot be read; is it damaged or cut"):
            load(tmp_path, whole[:size], "a.sas7bdat", Part)
