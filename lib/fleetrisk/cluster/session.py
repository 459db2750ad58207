"""The one place where Ray starts. Left to itself it queries cloud metadata and listens on the outside address."""

import logging
import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from fleetrisk import progress
from fleetrisk.errors import FleetriskError
from fleetrisk.extras import require
from fleetrisk.parallel import Map

_NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
# Despite its name it works on Linux too: no address detection through public DNS, and every socket on loopback.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_TOKEN = secrets.token_hex(32)
"""One for the life of the process, because Ray keeps the first that it reads."""
_LONGEST_TEMP_PATH = 20
"""Ray's sockets lie some 80 characters below it, and a socket's path holds 103 on macOS."""


@contextmanager
def ray_map(workers: int | None = None, gpus: int | None = None) -> Iterator[Map]:
    """Joins the cluster at RAY_ADDRESS, or else runs a private one on loopback, by default on every core and GPU."""
    require("ray")
    if os.environ.get("RAY_AUTH_MODE", "token").lower() != "token":
        raise FleetriskError("without a token, anyone who can reach Ray can run code on it: set RAY_AUTH_MODE=token")
    address = os.environ.get("RAY_ADDRESS") or "local"
    on_this_machine = address == "local" or address.startswith(("127.", "localhost:", "[::1]:"))
    with ExitStack() as stack:
        stack.enter_context(_environment(_NO_REPORTS | (_LOOPBACK if on_this_machine else {})))
        # Ray reads its environment on import.
        import ray

        from fleetrisk.cluster.tasks import RayMap

        if not ray.is_initialized():
            if threading.current_thread() is threading.main_thread():  # Ray takes SIGTERM over and keeps it
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
            with progress.step("Starting Ray"):
                stack.enter_context(_private_cluster(workers, gpus) if address == "local" else _connected(address))
        yield RayMap()


@contextmanager
def _private_cluster(workers: int | None, gpus: int | None) -> Iterator[None]:
    from ray._private.ray_constants import ENABLE_RAY_CLUSTER

    if ENABLE_RAY_CLUSTER:
        raise FleetriskError(
            "Ray was imported before it could be confined to this machine: import it after training starts, "
            "or set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 first"
        )
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH else "/tmp"
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir=parent, ignore_cleanup_errors=True))
        # Finding this file in HOME is all that keeps Ray from asking metadata addresses which cloud it is on.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
            stack.enter_context(_environment({"RAY_AUTH_TOKEN": _TOKEN}))
        # At Ray's own low priority, a study all but stops beside any other busy program.
        priority = {"RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0")}  # noqa: SIM112
        with _environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase()} | priority):
            stack.enter_context(
                _connected("local", num_cpus=workers, num_gpus=gpus, include_dashboard=False, _temp_dir=home)
            )
        yield


@contextmanager
def _connected(address: str, **options: Any) -> Iterator[None]:
    import ray

    try:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise FleetriskError(f"cannot use Ray at {address}: {error}") from error
        yield
    finally:
        ray.shutdown()


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)
