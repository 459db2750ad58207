"""The files in deploy/ agree with the project, and with the schemas that their operators publish."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from fleetrisk.cli import commands, parser
from fleetrisk.errors import InputError

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINS = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))


def text(name):
    return (ROOT / "deploy" / name).read_text()


def test_versions_extras_and_scripts_are_the_project_s():
    everything = "\n".join(map(text, ("Dockerfile", "nightly-spark.yaml", "train-ray.yaml")))
    assert set(re.findall(r"fleetrisk-(?:spark|ray):(\S+)", everything)) == {PROJECT["version"]}
    assert set(re.findall(r"(?:apache/spark:|sparkVersion: )(\S+)", everything)) == {PINS["pyspark"]}
    assert re.findall(r"rayVersion: (\S+)", everything) == [PINS["ray"]]
    extras = {extra for listed in re.findall(r"\.whl\)\[(.*?)\]", everything) for extra in listed.split(",")}
    assert {"spark", "cluster", "s3"} <= extras <= PROJECT["optional-dependencies"].keys()
    scripts = re.findall(r"/opt/fleetrisk/(jobs/\S+)", everything)
    copied = [
        name for names in re.findall(r"^COPY (?!--)(.*) \S+$", everything, re.MULTILINE) for name in names.split()
    ]
    assert len(scripts) == 2
    assert [name for name in scripts + copied if not (ROOT / name).exists()] == []


def test_ray_has_a_token_and_a_gpu():
    cluster = yaml.safe_load(text("train-ray.yaml"))["spec"]["rayClusterSpec"]
    assert cluster["authOptions"]["mode"] == "token"
    limits = [
        group["template"]["spec"]["containers"][0]["resources"]["limits"] for group in cluster["workerGroupSpecs"]
    ]
    assert any("nvidia.com/gpu" in limit for limit in limits)


def test_the_cron_line_builds_and_then_scores():
    lines = re.findall(r"bin/fleetrisk ([^&\n]+)", text("crontab"))
    assert [parser().parse_args(shlex.split(command)).command for command in lines] == ["build", "score"]


@pytest.mark.parametrize(
    ("job", "failing", "ran"),
    [
        *((job, None, [job]) for job in ("build", "score", "train")),
        ("nightly", None, ["build", "score"]),
        ("nightly", "build", ["build"]),
        ("nightly", "score", ["build", "score"]),
    ],
)
def test_a_job_runs_its_commands_until_one_fails_and_passes_on_the_status(monkeypatch, job, failing, ran):
    seen = []

    def command(name):
        def run(config, **_):
            seen.append((name, config))
            if name == failing:
                raise InputError("no")

        return run

    for name in ("build", "score", "train"):
        monkeypatch.setattr(commands, name, command(name))
    monkeypatch.setattr("sys.argv", [job, *(["--full"] if job == "nightly" else []), "fleet.yaml"])
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(ROOT / f"jobs/{job}.py"))
    assert (seen, ended.value.code) == ([(name, Path("fleet.yaml")) for name in ran], 2 if failing else 0)


def closed(schema):
    """Kubernetes drops a field that it does not know, so a mistyped one must fail here."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("go"), reason="the operators' schemas come as Go modules")
@pytest.mark.parametrize(
    ("name", "module", "definition"),
    [
        ("nightly-spark.yaml", "kubeflow/spark-operator/v2@v2.4.0", "sparkoperator.k8s.io_scheduledsparkapplications"),
        ("train-ray.yaml", "ray-project/kuberay/ray-operator@v1.6.0", "ray.io_rayjobs"),
    ],
)
def test_a_manifest_fits_its_operator_s_schema(tmp_path, name, module, definition):
    command = ["go", "mod", "download", "-json", f"github.com/{module}"]
    folder = json.loads(subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout)["Dir"]
    with Path(folder, "config/crd/bases", f"{definition}.yaml").open() as file:
        spec, manifest = yaml.load(file, yaml.CSafeLoader)["spec"], yaml.safe_load(text(name))
    assert manifest["kind"] == spec["names"]["kind"]
    [version] = [one for one in spec["versions"] if f"{spec['group']}/{one['name']}" == manifest["apiVersion"]]
    validator = Draft7Validator(closed(version["schema"]["openAPIV3Schema"]))
    assert [error.message for error in validator.iter_errors(manifest)] == []
    assert not validator.is_valid(manifest | {"spec": manifest["spec"] | {"mistyped": 1}})
