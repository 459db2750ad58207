"""Keeps a simulation from replacing, or mixing with, anything but its own earlier files."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from os.path import lexists
from pathlib import Path

from fleetrisk.errors import InputError

_MANIFEST = ".simulation.json"
_BUILT = ("lake", "reports")


@contextmanager
def claimed(out: Path, names: Sequence[str]) -> Iterator[None]:
    """Clears `out` for the files in `names`. What was built from different files is then set aside."""
    earlier = _manifest(out)
    for name in _present(out, names, earlier):
        (out / name).unlink()
    out.mkdir(parents=True, exist_ok=True)
    # Names go in first, without digests, so that an interrupted run can be repeated.
    _record(out, dict.fromkeys(names))
    for name in names:
        (out / name).parent.mkdir(exist_ok=True)
    yield
    digests: dict[str, str | None] = {name: _digest(out / name) for name in names}
    if digests != earlier:
        _set_aside(out)
    _record(out, digests)


def _manifest(out: Path) -> dict[str, str | None]:
    if not next(path for path in (out, *out.absolute().parents) if path.exists()).is_dir():
        raise InputError(f"{out} is a file, or lies under one. Name a new or empty folder.")
    if not out.exists() or not any(out.iterdir()):
        return {}
    try:
        return dict(json.loads((out / _MANIFEST).read_text())["files"])
    except FileNotFoundError, ValueError, KeyError, TypeError:
        raise InputError(f"{out} holds files that no simulation wrote. Name a new or empty folder.") from None


def _present(out: Path, names: Sequence[str], earlier: dict[str, str | None]) -> list[str]:
    """The files in the way, all of which must be the earlier simulation's, unchanged."""
    entries = [out / top for top in sorted({Path(name).parts[0] for name in names})]
    paths = [path for entry in entries for path in (sorted(entry.iterdir()) if entry.is_dir() else [entry])]
    present = [path.relative_to(out).as_posix() for path in paths if lexists(path) and path.name[0] != "."]
    foreign = [name for name in present if name not in earlier or earlier[name] not in (None, _digest(out / name))]
    if foreign:
        listed = ", ".join(foreign[:5]) + (f" and {len(foreign) - 5} more" if len(foreign) > 5 else "")
        raise InputError(
            f"Added to {out} or changed since it was simulated: {listed}. Move that away, or name another folder."
        )
    return present


def _set_aside(out: Path) -> None:
    """Moved and not deleted, since they may hold a user's own studies."""
    aside = next(path for number in count(1) if not (path := out / f"earlier-{number}").exists())
    for name in _BUILT:
        if (out / name).exists():
            aside.mkdir(exist_ok=True)
            (out / name).rename(aside / name)


def _record(out: Path, digests: dict[str, str | None]) -> None:
    (out / _MANIFEST).write_text(json.dumps({"files": digests}, indent=1))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
