"""Ray is imported only inside `ray_map`, which confines it first."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from fleetrisk.cluster import ray_map
from fleetrisk.errors import InputError
from fleetrisk.evaluate.journal import Journal
from fleetrisk.evaluate.tasks import Runner
from fleetrisk.parallel import WithGpu
from fleetrisk.registry import Bundle
from studies import crashes
from studies.planted import claims, study_on


def on_loopback(address):
    host = ip_address(address.ip)
    return (getattr(host, "ipv4_mapped", None) or host).is_loopback


def test_a_private_cluster_stays_on_loopback_and_leaves_nothing_behind(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    environment, handler, ours = dict(os.environ), signal.getsignal(signal.SIGTERM), psutil.Process()
    earlier_children, earlier_sockets = set(ours.children(recursive=True)), set(ours.net_connections("inet"))
    with ray_map(workers=1) as spread:
        assert os.environ["HOME"] == environment["HOME"]
        [private_home] = spread(lambda name: os.environ[name], ["HOME"])
        assert Path(private_home, "ray_bootstrap_config.yaml").is_file()
        started = set(ours.children(recursive=True)) - earlier_children
        assert {"gcs_server", "raylet"} <= {process.name() for process in started}
        sockets = set(ours.net_connections("inet")) - earlier_sockets
        sockets |= {socket for process in started for socket in process.net_connections("inet")}
        assert sum(socket.status == psutil.CONN_LISTEN for socket in sockets) >= 3
        assert [
            socket for socket in sockets if not all(on_loopback(e) for e in (socket.laddr, socket.raddr) if e)
        ] == []

    _, alive = psutil.wait_procs(started, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert not Path(private_home).exists()
    assert signal.getsignal(signal.SIGTERM) == handler
    assert os.environ["HOME"] == environment["HOME"]
    assert "RAY_AUTH_TOKEN" in environment or "RAY_AUTH_TOKEN" not in os.environ


class TestOnTwoWorkers:
    @pytest.fixture(scope="class")
    @classmethod
    def spread(cls):
        with ray_map(workers=2, gpus=1) as spread:
            yield spread

    @pytest.mark.slow
    def test_a_study_gives_the_same_as_in_one_process(self, spread):
        table = claims(200, strength=2)
        here, there = study_on(table), study_on(table, spread)
        assert [name for name in here.tables if not here.tables[name].equals(there.tables[name])] == []
        assert Bundle([], "", here.selected.predictor).to_bytes() == Bundle([], "", there.selected.predictor).to_bytes()

    def test_a_search_gives_the_same_as_in_one_process(self, spread):
        settings = {"models": ["lightgbm"], "treatments": ["smote"], "search": {"trials": 5}}
        here, there = (crashes.study_on(crashes.crashes(300), *where, **settings) for where in ([], [spread]))
        assert [name for name in here.tables if not here.tables[name].equals(there.tables[name])] == []
        assert Bundle([], "", here.selected.predictor).to_bytes() == Bundle([], "", there.selected.predictor).to_bytes()

    def test_only_tasks_that_ask_get_a_gpu(self, spread):
        def granted(_):
            import ray

            return ray.get_runtime_context().get_assigned_resources().get("GPU", 0)

        assert [*spread(WithGpu(granted, 0.25), [0]), *spread(granted, [0])] == [0.25, 0]

    def test_a_fit_that_kills_its_worker_fails_alone(self, spread):
        def fit(job, fold, seed):
            return {"job": job} if job else os._exit(1)

        fold = SimpleNamespace(identity="one")
        before, dead, after = Runner(spread, 0, Journal())("", fit, [(1, fold), (0, fold), (2, fold)])
        assert (before, after) == ({"job": 1}, {"job": 2})
        assert "could not finish" in dead["failure"]

    def test_a_shared_value_is_stored_once(self, spread):
        @dataclass
        class Counted:
            numbers: np.ndarray
            sent: int = 0

            def __getstate__(self):
                self.sent += 1
                return vars(self)

        data = Counted(np.arange(5) * 10)
        for _ in range(2):
            assert list(spread(lambda job, shared: shared.numbers[job], [3, 1, 2], data)) == [30, 10, 20]
        assert data.sent == 1

    def test_a_worker_s_message_arrives_as_it_was_raised(self, spread):
        def refuse(job):
            raise InputError(f"{job} is wrong")

        with pytest.raises(InputError, match=r"^age is wrong$"):
            list(spread(refuse, ["age"]))

    def test_ray_address_joins_a_cluster_and_leaves_it_running(self, spread):
        import ray

        [private_home] = spread(os.getenv, ["HOME"])
        script = "import os\nfrom fleetrisk.cluster import ray_map\nwith ray_map() as m: print(*m(os.getenv, ['HOME']))"
        settings = {"RAY_ADDRESS": ray.get_runtime_context().gcs_address, "HOME": private_home}
        done = subprocess.run([sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True)
        assert (done.stdout.strip(), done.stderr) == (private_home, "")
        assert list(spread(abs, [-1])) == [1]
