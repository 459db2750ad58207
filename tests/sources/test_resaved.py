"""Claims, vehicles, pings and a crash table, saved again as other tools would, give the clean file's rows."""

import csv
import io
import re
from datetime import date, datetime

import pandas as pd
import pytest

from fleetrisk.config.sources import ClaimPart, Part, PingPart, VehiclePart
from loading import load

TABLES = {
    PingPart: {
        "vehicle_id": ["007", "Bü 2"],
        "time": [datetime(2023, 5, 13, 9), datetime(2023, 6, 2, 21, 30, 15)],
        "lat": [35.251, 35.5],
        "lon": [-97.5125, -97.125],
        "load": [12000.5, None],
    },
    ClaimPart: {
        "claim_id": ["C1", "1E5"],
        "vehicle_id": ["007", "Bü 2"],
        "date": [date(2023, 2, 3), date(2023, 11, 25)],
        "amount": [1234567.5, 800.0],
    },
    VehiclePart: {
        "vehicle_id": ["007", "Bü 2"],
        "capacity": [12000.0, 1500.25],
        "region": ["01001", None],
        "cover_start": [date(2023, 1, 15), date(2023, 2, 1)],
    },
    Part: {"crash": ["201706E012894", "2017010001708"], "town": ["Köln, Süd", "Bonn"], "aadt": [12500.5, None]},
}


def text(table, separator=",", number=str, day="%Y-%m-%d", header=str, quoting=csv.QUOTE_MINIMAL, empty=""):
    def cell(value):
        if isinstance(value, date):
            return value.strftime(day + " %H:%M:%S" * isinstance(value, datetime))
        return empty if value is None else number(value) if isinstance(value, float) else value

    out = io.StringIO()
    rows = [map(header, table), *(map(cell, row) for row in zip(*table.values(), strict=True))]
    csv.writer(out, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    return out.getvalue()


def continental(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


SAVINGS = {
    "German": lambda table: text(table, ";", continental, "%d.%m.%Y"),
    "American": lambda table: text(table, ",", "{:,}".format, "%m/%d/%Y", empty="N/A"),
    "British": lambda table: text(table, "\t", day="%d/%m/%Y", header=lambda name: name.replace("_", " ").title()),
    "quoted, from Windows": lambda table: "\ufeff" + text(table, quoting=csv.QUOTE_ALL).replace("\n", "\r\n"),
    "titled, with doubled returns": lambda table: ("Export\nof May\n" + text(table)).replace("\n", "\r\r\n"),
    "in another order": lambda table: text(dict(reversed(table.items())), "|"),
    "with empty rows": lambda table: re.sub("\n", "\n\n" + "," * (len(table) - 1) + "\n", text(table)),
}
WRITERS = {
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=1),
    "a.parquet": pd.DataFrame.to_parquet,
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("part", TABLES)
def test_other_savings_give_the_same_rows(tmp_path, part):
    table = TABLES[part]
    clean, _ = load(tmp_path, text(table), part=part)
    assert [[row[name] for row in clean] for name in table if name != "time"] == [
        values for name, values in table.items() if name != "time"
    ]
    for name, save in SAVINGS.items():
        assert load(tmp_path, save(table), part=part) == (clean, []), name
    for name, write in WRITERS.items():
        write(pd.DataFrame(table), tmp_path / name)
        assert load(tmp_path, name=name, part=part) == (clean, []), name


@pytest.mark.parametrize("part", TABLES)
def test_a_row_of_totals_is_set_aside(tmp_path, part):
    clean, _ = load(tmp_path, text(TABLES[part]), part=part)
    table = {name: [*values, 9.5 if isinstance(values[0], float) else None] for name, values in TABLES[part].items()}
    table[next(iter(table))][-1] = "Total"
    (tmp_path / "a.csv").write_text(text(table))
    pd.DataFrame(table).to_excel(tmp_path / "a.xlsx", index=False)
    for name in ("a.csv", "a.xlsx"):
        rows, [reject] = load(tmp_path, name=name, part=part)
        assert (rows, reject["reason"], reject["row"]) == (clean, "row of totals", 4)
