import os
import shutil
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import boto3
import pytest
from s3fs import S3FileSystem

import fleetrisk
import nights

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def evening(tmp_path_factory):
    return nights.evening(tmp_path_factory.mktemp("evening"))


@pytest.fixture(scope="session")
def built(evening, tmp_path_factory):
    config = nights.copy_of(evening, tmp_path_factory.mktemp("built") / "fleet")
    fleetrisk.build(config)
    return config


@pytest.fixture(scope="session")
def morning(built, tmp_path_factory):
    """After the night's build and score, in this process and undisturbed."""
    config = nights.copy_of(built, tmp_path_factory.mktemp("morning") / "fleet")
    fleetrisk.score(config)
    return config


@pytest.fixture(scope="session")
def retrained(morning, tmp_path_factory):
    config = nights.copy_of(morning, tmp_path_factory.mktemp("retrained") / "fleet")
    fleetrisk.train(config)
    return config


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Gives the folder of a new Python that has the wheel with those extras alone, and a copy of jobs/.

    FLEETRISK_TEST_INSTALLS names a folder in which the dependencies stay from one run to the next.
    """
    wheels = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", wheels, ROOT], check=True)
    [wheel] = wheels.iterdir()

    def with_extra(extra):
        folder = Path(os.environ.get("FLEETRISK_TEST_INSTALLS") or wheels.parent) / f"only-{extra.replace(',', '-')}"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, "--force-reinstall", "--no-deps", wheel], check=True)
        subprocess.run([*pip, "--constraint", ROOT / "constraints.txt", f"{wheel}[{extra}]"], check=True)
        shutil.copytree(ROOT / "jobs", folder / "jobs", dirs_exist_ok=True)
        return folder

    return with_extra


@pytest.fixture(scope="module")
def s3():
    port = nights.free_port()
    environment = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1", "AWS_DEFAULT_REGION": "us-east-1"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (environment | nights.SECRETS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
            patch.setenv(name, value)
        for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROFILE"):
            patch.delenv(name, raising=False)
        command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            nights.until(lambda: nights.listens(port))
            S3FileSystem.clear_instance_cache()  # of clients for another module's server
            yield boto3.client("s3")
        finally:
            nights.end(server)


@pytest.fixture
def bucket(s3):
    s3.create_bucket(Bucket=(name := uuid4().hex))
    return name


@pytest.fixture
def start(tmp_path):
    """Starts a process whose output goes to NAME.log, and ends it with the test."""
    started = []

    def run(name, *command, **environment):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "PYSPARK"))}
        with (tmp_path / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                list(map(str, command)), cwd=tmp_path, env=inherited | environment, stdout=log, stderr=log
            )
        process.said = (tmp_path / f"{name}.log").read_text
        started.append(process)
        return process

    yield run
    for process in reversed(started):
        nights.end(process)
