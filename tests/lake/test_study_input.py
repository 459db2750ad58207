import pytest

import fleetrisk
from fleetrisk.errors import InputError
from traces import configure

SOURCES = {"people": {"path": "people.csv", "missing": [-1]}, "crashes": {"path": "crashes.csv"}}


@pytest.fixture
def study(tmp_path):
    (tmp_path / "people.csv").write_text("Crash,Role?,Age (years)\n01,driver,30\n01,rider,9\n02,driver,-1\n")
    (tmp_path / "crashes.csv").write_text("crash;light\n01;dark\n02;day\n")
    return lambda query, name="drivers": configure(
        tmp_path, SOURCES, study={"kind": "loss_level", "name": name, "query": query}
    )


def test_a_query_joins_its_sources_and_studies_share_a_lake(study, table):
    drivers = study("SELECT *, age_years + 1 FROM people JOIN crashes USING (crash) WHERE role = 'driver' -- {x}\n;")
    fleetrisk.build(drivers)
    fleetrisk.build(study("SELECT count(*) AS n FROM people", name="count"))
    assert table(drivers, "study_input/drivers").fillna(0).to_dict("records") == [
        {"crash": "01", "role": "driver", "age_years": 30, "light": "dark", "age_years_1": 31},
        {"crash": "02", "role": "driver", "age_years": 0, "light": "day", "age_years_1": 0},
    ]
    assert list(table(drivers, "study_input/count").n) == [3]
    assert fleetrisk.build(study("SELECT count(*) AS n FROM people", name="count")).tables == []


@pytest.mark.slow
def test_a_revised_query_may_change_a_column_s_type(study, table):
    for sql, shown in {"'a'": "a", "TIMESTAMP_NTZ'2020-01-02 03:04:05'": "2020-01-02 03:04:05", "7": "7"}.items():
        fleetrisk.build(config := study(f"SELECT {sql} AS value"))
        assert str(table(config, "study_input/drivers").value[0]) == shown


def test_a_study_or_its_source_may_have_the_name_of_one_of_the_lake_s_tables(tmp_path, table):
    (tmp_path / "scores.csv").write_text("driver,points\nA,3\n")
    study = {"kind": "loss_level", "name": "trips", "query": "SELECT * FROM scores"}
    config = configure(tmp_path, {"scores": {"path": "scores.csv"}}, study=study)
    fleetrisk.build(config)
    assert table(config, "study_input/trips").to_dict("records") == [{"driver": "A", "points": 3}]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT rol FROM people", "study.query: .*`rol`.*`role`"),
        ("DROP VIEW people", "study.query: .*Syntax error"),
        ("SELECT * FROM people CROSS JOIN crashes", "'crash' twice"),
        ("SELECT int(role) FROM people", "study.query: .*cannot be cast"),
    ],
)
def test_a_mistake_in_the_query_is_the_users(study, query, message):
    with pytest.raises(InputError, match=message):
        fleetrisk.build(study(query))
