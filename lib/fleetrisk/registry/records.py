"""The `models` table: an append-only log of registrations, promotions and rollbacks. Writers hold the lake's lock.

Versions count up across a lake's studies, so that `scores.model_version` alone names a model.
"""

import getpass
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version as installed_version
from typing import Any

import pyarrow as pa

from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.prepare.stored import StaleModelError
from fleetrisk.registry import artifacts
from fleetrisk.registry.bundle import Bundle
from fleetrisk.store import Lake, Run

TABLE = "models"
FORMAT_VERSION = 1
_LIBRARIES = ("fleetrisk", "lightgbm", "numpy", "pandas", "scikit-learn", "scipy")
_SCHEMA = pa.schema(
    {
        "sequence": pa.int64(),
        "event": pa.string(),  # registered, promoted or rolled_back
        "study": pa.string(),
        "version": pa.int64(),  # after a rollback, the version that is back in use
        "recorded_at": pa.timestamp("us", "UTC"),
        "recorded_by": pa.string(),
        "format_version": pa.int32(),
        "details": pa.string(),  # JSON, so that new facts need no new column
    }
)
Event = dict[str, Any]


@dataclass(frozen=True)
class ModelRecord:
    study: str
    version: int
    model: str
    beats_guess: bool
    fingerprint: str
    features: list[str]
    content_hash: str
    metrics: dict[str, Any]
    provenance: dict[str, Any]
    """The data versions, config and library versions that made it."""
    registered_at: datetime
    registered_by: str
    promoted_at: datetime | None
    """Set only on the model in use, as are `promoted_by` and `promoted_because`."""
    promoted_by: str | None
    promoted_because: str | None = None
    frequency: str | None = None
    """The model of claim frequency, where there is one."""
    challenge: dict[str, Any] | None = None
    """How its recipe fared against that of the model then in use: `against`, `no_worse`, `reason` and `scores`.

    `cannot_score` is set where that model could no longer be used.
    """

    @property
    def promoted(self) -> bool:
        return self.promoted_at is not None

    def fits_filter(self, vehicle_filter: str | None) -> bool:
        """A model of some vehicles knows nothing of the others."""
        return self.provenance.get("features", {}).get("vehicle_filter") in (None, vehicle_filter)

    def require_fit(self, build: Run) -> None:
        """Refuses a build whose features the model cannot score."""
        built, remedy = build.facts.get("features", {}), "build with the earlier settings, or run `fleetrisk train`"
        if self.fingerprint != built.get("fingerprint", ""):
            raise InputError(f"model {self.version} has features or loss levels defined differently: {remedy}")
        if not self.fits_filter(built.get("settings", {}).get("vehicle_filter")):
            raise InputError(f"model {self.version} was trained under another vehicle_filter: {remedy}")


def models(lake: Lake, study: str | None = None) -> list[ModelRecord]:
    """Oldest first."""
    log = _log(lake)
    in_use = {name: _promotions(log, name)[-1:] for name in {event["study"] for event in log}}
    return [
        _record(event, next((use for use in in_use[event["study"]] if use["version"] == event["version"]), {}))
        for event in log
        if event["event"] == "registered" and study in (None, event["study"])
    ]


def promoted(lake: Lake, study: str) -> ModelRecord | None:
    return next((record for record in models(lake, study) if record.promoted), None)


def history(lake: Lake, study: str) -> list[dict[str, Any]]:
    """Every promotion and rollback, oldest first."""
    return [
        {name: event[name] for name in ("version", "recorded_at", "recorded_by")} | {"reason": _reason(event)}
        for event in _log(lake)
        if event["study"] == study and event["event"] != "registered"
    ]


def load(lake: Lake, record: ModelRecord) -> Bundle:
    return Bundle.from_bytes(artifacts.get(lake, record.content_hash))


def register(
    lake: Lake,
    study: str,
    bundle: Bundle,
    *,
    beats_guess: bool,
    metrics: dict[str, Any],
    provenance: dict[str, Any],
    challenge: dict[str, Any] | None = None,
) -> ModelRecord:
    """A model already registered with the same evidence keeps its version.

    It is promoted where the study has no model in use that can score today's features, or where it is new and its
    `challenge` found it no worse. So training again does not undo a rollback.
    """
    content_hash = artifacts.put(lake, bundle.to_bytes())
    known = models(lake)
    identity = (study, content_hash, beats_guess, metrics)
    version = next((r.version for r in known if (r.study, r.content_hash, r.beats_guess, r.metrics) == identity), None)
    events, is_new = [], version is None
    if version is None:
        pricing = bundle.fleet.pricing if bundle.fleet else None
        libraries = {name: installed_version(name) for name in (*_LIBRARIES, *(["statsmodels"] if pricing else []))}
        version = max((record.version for record in known), default=0) + 1
        details = {
            "model": bundle.severity.model,
            "beats_guess": beats_guess,
            "fingerprint": bundle.fingerprint,
            "features": bundle.features,
            "content_hash": content_hash,
            "metrics": metrics,
            "provenance": provenance | {"libraries": libraries},
            "frequency": pricing.frequency.model if pricing else None,
            "challenge": challenge,
        }
        events.append(("registered", details))
    current = promoted(lake, study)
    if current is None or current.fingerprint != bundle.fingerprint:
        events.append(("promoted", {"reason": "first model" if current is None else "feature definitions changed"}))
    elif _is_stale(lake, current):
        events.append(("promoted", {"reason": "scikit-learn changed"}))
    elif challenge and challenge["no_worse"] and (is_new or challenge.get("cannot_score")):
        events.append(("promoted", {"reason": challenge["reason"]}))
    return _append(lake, study, version, events)


def promote(lake: Lake, study: str, version: int, build: Run) -> ModelRecord:
    record = _usable(lake, study, version, build)
    return _append(lake, study, version, [] if record.promoted else [("promoted", {"reason": "requested"})])


def rollback(lake: Lake, study: str, build: Run) -> ModelRecord:
    """Undoes the last promotion. Repeating it goes further back."""
    history = _promotions(_log(lake), study)
    if len(history) < 2:
        raise InputError(f"study {study} has no earlier promoted model to go back to")
    earlier = _usable(lake, study, history[-2]["version"], build)
    return _append(lake, study, earlier.version, [("rolled_back", {"from_version": history[-1]["version"]})])


def _is_stale(lake: Lake, record: ModelRecord) -> bool:
    try:
        if record.provenance["libraries"].get("scikit-learn") not in (None, installed_version("scikit-learn")):
            load(lake, record)
    except StaleModelError:
        return True
    return False


def _usable(lake: Lake, study: str, version: int, build: Run) -> ModelRecord:
    known = {record.version: record for record in models(lake, study)}
    if version not in known:
        remedy = f"choose from {', '.join(map(str, known))}" if known else "run `fleetrisk train` first"
        raise InputError(f"study {study} has no model {version}: {remedy}")
    known[version].require_fit(build)
    return known[version]


def _log(lake: Lake) -> list[Event]:
    log = [] if lake.version(TABLE) is None else lake.read(TABLE).sort_by("sequence").to_pylist()
    if (newest := max((event["format_version"] for event in log), default=0)) > FORMAT_VERSION:
        raise FleetriskError(
            f"{lake.path(TABLE)} has format {newest}, and this release reads {FORMAT_VERSION}: upgrade"
        )
    return log


def _promotions(log: list[Event], study: str) -> list[Event]:
    """Those not rolled back. The last is in force."""
    standing: list[Event] = []
    for event in log:
        if event["study"] == study and event["event"] == "promoted":
            standing.append(event)
        elif event["study"] == study and event["event"] == "rolled_back":
            standing[-2:] = [event]
    return standing


def _reason(event: Event) -> str:
    details = json.loads(event["details"])
    return f"rolled back from model {details['from_version']}" if "from_version" in details else details["reason"]


def _record(registration: Event, promotion: Event) -> ModelRecord:
    details = json.loads(registration["details"])
    return ModelRecord(
        study=registration["study"],
        version=registration["version"],
        registered_at=registration["recorded_at"],
        registered_by=registration["recorded_by"],
        promoted_at=promotion.get("recorded_at"),
        promoted_by=promotion.get("recorded_by"),
        promoted_because=_reason(promotion) if promotion else None,
        **{name: value for name, value in details.items() if name in ModelRecord.__annotations__},
    )


def _append(lake: Lake, study: str, version: int, events: list[tuple[str, dict[str, Any]]]) -> ModelRecord:
    """Commits the events together, and returns the record that results."""
    common = {"study": study, "version": version, "recorded_at": datetime.now(UTC), "recorded_by": _user()}
    rows = [
        common
        | {"sequence": sequence, "event": event, "format_version": FORMAT_VERSION, "details": json.dumps(details)}
        for sequence, (event, details) in enumerate(events, start=len(_log(lake)) + 1)
    ]
    if rows:
        lake.write(TABLE, pa.Table.from_pylist(rows, _SCHEMA), mode="append")
    return next(record for record in models(lake, study) if record.version == version)


def _user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # containers often run under an id that has no name
        return f"uid {os.getuid()}"
