"""The jars for Delta and S3, fetched once and then started from a cache."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pyspark.find_spark_home import _find_spark_home

from fleetrisk import progress
from fleetrisk.errors import FleetriskError

_DELTA, _UNITY, _JAVA = "4.5.0", "0.8.0", 25
# Delta's other dependencies are older copies of Spark's own jars.
_MODULES = (
    *(
        ("io.delta", f"delta-{name}", _DELTA)
        for name in ("spark_4.3_2.13", "storage", "kernel-api", "kernel-defaults", "kernel-unitycatalog")
    ),
    *(("io.unitycatalog", f"unitycatalog-{name}", _UNITY) for name in ("client", "hadoop")),
)
_S3_MODULES = (
    ("org.apache.hadoop", "hadoop-aws", "3.5.0"),
    ("software.amazon.awssdk", "bundle", "2.35.4"),
    ("software.amazon.s3.analyticsaccelerator", "analyticsaccelerator-s3", "1.3.1"),
)
Module = tuple[str, str, str]
# Spark's default settings would also ask a third party's repository.
_IVY_SETTINGS = (
    '<ivysettings><settings defaultResolver="central"/>'
    '<resolvers><ibiblio name="central" m2compatible="true"/></resolvers></ivysettings>'
)


def java() -> str:
    """The Java that Spark will start."""
    home = os.environ.get("JAVA_HOME")
    if not (program := shutil.which("java", path=home and str(Path(home) / "bin"))):
        raise FleetriskError(f"Spark needs Java {_JAVA} or later, and none was found: install it, or set JAVA_HOME")
    said = subprocess.run([program, "-version"], capture_output=True, text=True, check=False).stderr
    if not (version := re.search(r'version "(?:1\.)?(\d+)', said)) or int(version[1]) < _JAVA:
        found = f"Java {version[1]}" if version else "no working Java"
        raise FleetriskError(
            f"Spark needs Java {_JAVA} or later, and {program} is {found}: set JAVA_HOME to a newer one"
        )
    return program


def delta_jars() -> list[Path]:
    return _cached(_MODULES, "Delta's jars", "15 MB")


def s3_jars() -> list[Path]:
    return _cached(_S3_MODULES, "Hadoop's jars for S3", "690 MB")


def _cached(modules: Sequence[Module], what: str, size: str) -> list[Path]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleetrisk" / "jars"
    folder = Path(os.environ.get("FLEETRISK_JARS") or cache).resolve()
    jars = [folder / f"{name}-{version}.jar" for _, name, version in modules]
    if not all(jar.is_file() for jar in jars):
        with progress.step(f"Fetching {what} ({size}, once)"):
            _fetch(modules, jars, what)
    return jars


def _fetch(modules: Sequence[Module], jars: list[Path], what: str) -> None:
    folder = jars[0].parent
    folder.mkdir(parents=True, exist_ok=True)
    dependencies = "".join(
        f'<dependency org="{group}" name="{name}" rev="{version}" conf="default->master" transitive="false"/>'
        for group, name, version in modules
    )
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        work = Path(scratch)
        (work / "settings.xml").write_text(_IVY_SETTINGS)
        (work / "ivy.xml").write_text(
            '<ivy-module version="2.0"><info organisation="fleetrisk" module="fleetrisk"/>'
            f"<dependencies>{dependencies}</dependencies></ivy-module>"
        )
        settings = Path(os.environ.get("FLEETRISK_IVY_SETTINGS") or work / "settings.xml").resolve()
        ivy = next(Path(_find_spark_home(), "jars").glob("ivy-*.jar"))
        options = ["-settings", str(settings), "-cache", "cache", "-retrieve", "[artifact]-[revision].[ext]", "-error"]
        fetched = subprocess.run([java(), "-jar", ivy, *options], cwd=work, capture_output=True, text=True, check=False)
        if fetched.returncode:
            raise FleetriskError(
                f"could not fetch {what} from Maven Central. Name a mirror in an Ivy settings file "
                f"(FLEETRISK_IVY_SETTINGS), or put {', '.join(jar.name for jar in jars)} in {folder} (FLEETRISK_JARS). "
                f"Ivy said: {(fetched.stdout + fetched.stderr).strip()[-400:]}"
            )
        for jar in jars:
            (work / jar.name).replace(jar)
