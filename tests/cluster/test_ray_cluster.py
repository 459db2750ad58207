"""`train` by `ray job submit`, on two nodes that have the wheel with the cluster extra alone."""

import json
import os
import secrets
import subprocess
import tempfile
from http.client import HTTPConnection
from pathlib import Path

import pytest

from fleetrisk.cluster import ray_map
from fleetrisk.errors import FleetriskError
from nights import copy_of, free_port, models_of, outside_sockets, running, until

# `ray start` refuses to join a second node while Ray is confined to loopback; Ray's own class for this does not.
NODES = """
import signal, sys
from ray.cluster_utils import Cluster
room = {"object_store_memory": 200_000_000, "dashboard_agent_listen_port": 0}
head = {"num_cpus": 0, "include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": int(sys.argv[1])}
cluster = Cluster(initialize_head=True, head_node_args=room | head)
cluster.add_node(num_cpus=2, **room)
print("nodes:", len(cluster.list_all_nodes()), flush=True)
signal.pause()
"""


@pytest.mark.slow
def test_the_same_as_in_process_though_a_worker_is_killed(install, morning, retrained, start, tmp_path):
    python, config, port = install("cluster"), copy_of(morning, tmp_path / "fleet"), free_port()
    assert subprocess.run([python / "bin/python", "-c", "import pyspark"], capture_output=True).returncode
    token = secrets.token_hex(32)
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:  # sockets need a short path
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "PATH": f"{python / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": token,
        }
        cluster = start("cluster", python / "bin/python", "-c", NODES, port, **environment)
        until(lambda: "nodes:" in cluster.said() or cluster.poll() is not None)
        assert "nodes: 2" in cluster.said()

        stranger = HTTPConnection("127.0.0.1", port)
        stranger.request("GET", "/api/jobs/")
        assert stranger.getresponse().status == 401

        command = python / "bin/ray", "job", "submit", "--address", f"http://127.0.0.1:{port}", "--"
        job = start("job", *command, "python", python / "jobs/train.py", config.folder / "fleet.yaml", **environment)
        busy = until(lambda: running("ray::_run", cluster) or job.poll() is not None)
        assert job.poll() is None, job.said()
        busy[0].kill()
        assert outside_sockets(cluster, job) == []
        assert job.wait() == 0, job.said()

        written = [file for folder in (tmp_path, Path(home)) for file in folder.rglob("*") if file.is_file()]
        assert [file for file in written if token.encode() in file.read_bytes()] == []
    assert models_of(config) == models_of(retrained)
    ours, theirs = (json.loads((one.reports / "loss_level/results.json").read_text()) for one in (config, retrained))
    assert ours["leaderboard"] == theirs["leaderboard"]


def test_a_cluster_without_a_token_is_refused(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    with pytest.raises(FleetriskError, match="RAY_AUTH_MODE"), ray_map():
        pass
