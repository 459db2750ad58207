"""A small insured fleet on the evening before a scheduled run, and the means to compare lakes."""

import shutil
import socket
import time
from contextlib import suppress
from ipaddress import ip_address
from uuid import uuid4

import psutil
import yaml
from pandas.testing import assert_frame_equal

import fleetrisk
from fleetrisk import registry
from fleetrisk.simulate import simulate
from fleetrisk.store import Lake, last_run

BUILT = (
    *("trips", "vehicle_days", "ping_years", "vehicle_years", "vehicle_months"),
    *("vehicles", "claims", "claim_features", "rejects"),
)
SCORED = ("scores", "issued_scores", "score_features")
SECRETS = {name: f"marked{uuid4().hex}" for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")}


def evening(folder):
    """Built, trained and scored; since then three days of pings, over a month's end, and a claim have landed."""
    path = simulate(folder, 60, 92, seed=2, ping_seconds=300, claims_per_year=20).config
    study = {"kind": "loss_level", "treatments": ["none"], "slopes": "parallel", "resamples": 10, "state": None}
    study |= {"folds": 3, "models": ["ordered_logit"]}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"study": study, "scoring": {"folds": 1}}))
    config = fleetrisk.load_config(path)
    claims, new = (folder / "claims.csv").read_text(), sorted((folder / "pings").iterdir())[-3:]
    (folder / "claims.csv").write_text(claims.rstrip().rpartition("\n")[0] + "\n")
    for file in new:
        file.rename(folder / file.name)
    for job in (fleetrisk.build, fleetrisk.train, fleetrisk.score):
        job(config)
    (folder / "claims.csv").write_text(claims)
    for file in new:
        (folder / file.name).rename(file)
    return config


def copy_of(config, folder, **settings):
    shutil.copytree(config.folder, folder)
    path = folder / "fleet.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | settings))
    return fleetrisk.load_config(path)


def rows_of(lake, name, version=None):
    """In one order, and without what tells one run from another."""
    frame = lake.read(name, version).to_pandas().drop(columns=["run_id", "regional"], errors="ignore")
    return frame.sort_values(list(frame.columns), ignore_index=True)


def assert_same(config, other, names=(*BUILT, *SCORED), newest=True):
    """`newest` is what any Delta reader sees; otherwise, what the last finished runs name."""
    lakes = Lake(config.lake), Lake(other.lake)
    for name in names:
        job = "score" if name in SCORED else "build"
        ours, theirs = (rows_of(lake, name, None if newest else last_run(lake, job).versions[name]) for lake in lakes)
        assert len(theirs), name
        assert_frame_equal(ours, theirs, check_exact=True, obj=name)


def models_of(config):
    return [(model.version, model.content_hash, model.promoted) for model in registry.models(Lake(config.lake))]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def family(process):
    try:
        return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def running(name, *processes):
    """Those of their descendants that have the name in their command line."""
    found = []
    for member in (member for process in processes for member in family(process)[1:]):
        with suppress(psutil.NoSuchProcess):
            found += [member] if name in " ".join(member.cmdline()) else []
    return found


def end(process):
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


def outside_sockets(*processes):
    ours = {member.pid for process in processes for member in family(process)}
    ends = [end for one in psutil.net_connections("inet") if one.pid in ours for end in (one.laddr, one.raddr) if end]
    assert ends
    return [end for end in ends if not (getattr(host := ip_address(end.ip), "ipv4_mapped", None) or host).is_loopback]
