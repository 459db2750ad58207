"""Runs the user's SQL, and stores the study's input."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from fleetrisk.config.study.moderation import ROAD_SEGMENTS, roads_of
from fleetrisk.errors import InputError
from fleetrisk.lake.plan import lake_tables_of, regional_sources
from fleetrisk.lake.records import with_plain_names
from fleetrisk.lake.segments import road_segments
from fleetrisk.lake.workspace import Workspace


def commit_study_input(work: Workspace, views: dict[str, DataFrame]) -> None:
    study = work.config.study
    assert study is not None and study.query is not None
    table = f"study_input/{study.name}"
    views = {name: work.table(name) for name in lake_tables_of(work) if name in work.run.versions} | views

    def query(key: str, sql: str) -> DataFrame:
        with _blaming(key):
            # As a subquery, it can only be a query.
            return with_plain_names(work.spark.sql(f"SELECT * FROM ({sql.strip().removesuffix(';')}\n)"), key)

    try:
        for name, rows in views.items():
            rows.createOrReplaceTempView(f"`{name}`")
        work.run.facts.pop(table, None)
        if roads := roads_of(study):
            with work.step("Assigning crashes to road segments"), _blaming("study.roads"):
                regional = {name: views[name] for name in regional_sources(work)}
                segments, work.run.facts[table] = road_segments(roads, query, regional)
                segments.createOrReplaceTempView(ROAD_SEGMENTS)
        with work.step("Running the study's query"), _blaming("study.query"):
            work.commit(table, query("study.query", study.query))
    finally:
        for name in (*views, ROAD_SEGMENTS):
            work.spark.catalog.dropTempView(name)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        # The SQL standard's classes for cardinality, data, syntax and support. Others are not the query's fault.
        if mistake := re.search(r"(\[[A-Z_.]+\] (?:(?!SQLSTATE).)*)SQLSTATE: (21|22|42|0A)", str(error)):
            raise InputError(f"{key}: {mistake[1].strip()}") from None
        raise
