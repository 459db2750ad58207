"""A job that dies, at any point, loses nothing and duplicates nothing."""

import shutil
import sys
import threading

import psutil
import pyarrow as pa
import pytest
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

import fleetrisk
from fleetrisk.cluster import ray_map
from fleetrisk.lake import delta
from fleetrisk.lake.session import session
from fleetrisk.store import Lake, tables
from fleetrisk.store.lock import Busy
from nights import BUILT, SCORED, assert_same, copy_of, models_of, until

pytestmark = pytest.mark.slow
COUNT = "SELECT as_of, count(*) AS n FROM scores GROUP BY 1 ORDER BY 1"
STALLS_UNPUBLISHED = """
import signal, sys
import fleetrisk.cli, fleetrisk.lake.score
fleetrisk.lake.score.record = lambda *_: signal.pause()
fleetrisk.cli.main(sys.argv[1:])
"""


def states_of(job, config, folder):
    """The project as a kill before each of the job's commits, or after the last, would leave it."""
    states = {}

    def copy(root):
        if (commits := len(list(root.glob("*/_delta_log/*.json")))) not in states:
            states[commits] = copy_of(config, folder / str(commits))

    with pytest.MonkeyPatch.context() as patch:
        for module in (delta, tables):
            patch.setattr(module, "confirm_lock", copy)
        job(config)
    copy(config.lake)
    return list(states.values())


def test_a_build_killed_before_any_of_its_commits(evening, morning, tmp_path):
    states = states_of(fleetrisk.build, copy_of(evening, tmp_path / "fleet"), tmp_path)
    assert len(states) >= 9
    for config in states[1:-1]:  # the first is undisturbed, and the last finished
        assert_same(config, evening, newest=False)
        fleetrisk.build(config)
        assert_same(config, morning, BUILT)
        assert len(Lake(config.lake).read("files")) == len(Lake(morning.lake).read("files"))


def test_a_first_build_killed_midway_or_inside_a_commit(morning, tmp_path):
    config = copy_of(morning, tmp_path / "fleet", lake="new")
    states = states_of(fleetrisk.build, config, tmp_path)
    config = states[len(states) // 2]
    (config.lake / "claim_features/_delta_log").mkdir(parents=True)
    shutil.copy(next((morning.lake / "claim_features").glob("*.parquet")), config.lake / "claim_features")
    fleetrisk.build(config)
    assert_same(config, morning, BUILT)


def test_a_scoring_killed_before_any_of_its_commits(evening, morning, built, tmp_path):
    states = states_of(fleetrisk.score, copy_of(built, tmp_path / "fleet"), tmp_path)
    assert len(states) == 5
    for config in states[1:-1]:
        assert_same(config, evening, SCORED, newest=False)
        fleetrisk.score(config)
        assert_same(config, morning, SCORED)


def test_a_training_killed_before_any_of_its_commits(morning, retrained, tmp_path):
    with ray_map():
        states = states_of(fleetrisk.train, copy_of(morning, tmp_path / "fleet"), tmp_path)
        assert len(states) >= 4
        for config in states[1:-1]:
            fleetrisk.train(config)
            assert models_of(config) == models_of(retrained)


def test_spark_writes_nothing_for_a_job_that_is_shut_out(tmp_path, monkeypatch):
    lake, rows = Lake(tmp_path), session().range(1, numPartitions=1)
    lake.write("t", pa.table({"id": [5]}), "append")

    def write_as(holder, rows):
        monkeypatch.setattr(delta, "transaction_options", lambda _: {"txnAppId": holder, "txnVersion": "0"})
        delta.append(lake, "t", rows)

    def ousted_meanwhile(batches):
        lake.shut_out(["stalled"])
        yield from batches

    with pytest.raises((PySparkException, Py4JError), match="DELTA_METADATA_CHANGED"):
        write_as("stalled", rows.mapInArrow(ousted_meanwhile, rows.schema))
    write_as("stalled", rows)
    assert lake.read("t")["id"].to_pylist() == [5]
    write_as("next", rows)
    assert sorted(lake.read("t")["id"].to_pylist()) == [0, 5]


def test_running_twice_changes_nothing(morning, tmp_path):
    config = copy_of(morning, tmp_path / "fleet")
    assert fleetrisk.build(config).tables == []
    fleetrisk.score(config)
    assert_same(config, morning)


def test_real_drivers_are_killed_while_a_reader_watches(evening, morning, start, tmp_path):
    config = copy_of(evening, tmp_path / "fleet")
    lake, seen, done = Lake(config.lake), [], threading.Event()

    def watch():
        while not done.wait(0.2):
            try:
                seen.append(lake.query(COUNT, {"scores": None}).to_pylist())
            except Exception as error:
                seen.append(error)

    def kill(command, when, *program):
        driver = start(command, sys.executable, *program, command, config.folder / "fleet.yaml")
        until(lambda: when() or driver.poll() is not None)
        assert driver.poll() is None, driver.said()
        psutil.Process(driver.pid).suspend()
        for job in (fleetrisk.build, fleetrisk.score, fleetrisk.train):
            with pytest.raises(Busy):
                job(config)
        driver.kill()  # and not its JVM, which must find out for itself
        assert driver.wait() == -9

    (reader := threading.Thread(target=watch)).start()
    try:
        kill("build", lambda: any(config.lake.glob("_staging/*/trips")), "-m", "fleetrisk")
        fleetrisk.build(config)
        published = lake.version("scores")
        kill("score", lambda: lake.version("scores") > published, "-c", STALLS_UNPUBLISHED)
        fleetrisk.score(config)
        count = len(seen)
        until(lambda: len(seen) > count + 1)
    finally:
        done.set()
        reader.join()
    assert_same(config, morning)
    assert not any(config.lake.glob("_staging/*"))
    before, after = (Lake(other.lake).query(COUNT, {"scores": None}).to_pylist() for other in (evening, morning))
    assert (seen[0], seen[-1]) == (before, after)
    assert [counts for counts in seen if counts not in (before, after)] == []
