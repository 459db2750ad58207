"""The build: each table that the sources allow, redone only where its inputs changed."""

from dataclasses import dataclass

import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.lake.inventory import FILES, Changes, fingerprint, identities, rows_and_refusals
from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources import SourceFile, find_files
from fleetrisk.store import Lake, Run, record
from fleetrisk.telematics.regions import find_layers

_TRIP_DEFINITIONS = 1
"""Raised when a release changes what the same pings and rules give, so that lakes and models are known to be stale."""


@dataclass(frozen=True)
class Built:
    run: Run
    tables: list[str]
    """Those that this build wrote; none where nothing was new."""
    refused: dict[str, int]
    """Rows in `rejects`, by source."""


def build(config: Config, full: bool = False, forget_missing: bool = False) -> Built:
    lake = Lake(config.lake)
    with lake.locked():
        work = Workspace(config, lake, full)
        sources, zone = config.sources, config.timezone
        files = {name: find_files(config.folder, name, parts) for name, parts in sources.tables()}
        stamps = {name: fingerprint(identities(found), zone) for name, found in files.items()}
        study_stamps = {name: stamps.pop(name) for name in sources.study_tables}
        outdated = {name for name, stamp in stamps.items() if work.is_outdated(name, stamp)}

        layers = find_layers(config.folder, sources.regions)
        definitions = (_TRIP_DEFINITIONS, config.rules.model_dump(exclude_defaults=True), zone)
        boundaries = [(layer.stamps, layer.properties) for layer in layers]
        changes, all_days = None, False
        if sources.pings:
            all_days = work.is_outdated("trips", fingerprint(definitions, boundaries, bool(sources.vehicles)))
            changes = _ping_changes(work, all_days, forget_missing)
            stamps["pings"] = fingerprint(
                work.run.facts["built_from"]["trips"],
                identities([*changes.new, *(file for file, _ in changes.unchanged)])
                | {
                    record["file_id"]: (record["size"], record["modified_ns"], record["settings"])
                    for record in changes.expired
                },
            )
        if sources.claims and work.is_outdated("claim_features", fingerprint(stamps, config.features)):
            outdated.add("claim_features")
        if (study := config.study) and study.query:
            inputs = fingerprint(study.query, study_stamps, stamps, config.features)
            if work.is_outdated(f"study_input/{study.name}", inputs):
                outdated |= {"study_input", *study_stamps}
        if sources.pings or sources.claims:
            levels = sorted({level for part in sources.regions for level in part.levels})
            window = config.features.model_dump(exclude={"max_missing_share"}, exclude_defaults=True)
            work.note("features", "fingerprint", fingerprint(definitions, levels, window))
            work.note("features", "tables", sorted(stamps))
            settings = {"timezone": zone, "highway_km": config.rules.highway_km, "window": config.features.model_dump()}
            work.note("features", "settings", settings)

        pings_changed = changes is not None and (all_days or changes.new or changes.withdrawn)
        if not outdated and not pings_changed and work.run.facts == work.published.facts:
            return Built(work.published, [], _refused(work))

        from fleetrisk.lake.stages import make_tables  # only now is Spark worth importing

        with work.undone_on_failure():
            make_tables(work, {name: files.get(name, []) for name in outdated}, changes, layers, all_days)
            work.commit("files", pa.Table.from_pylist(work.files, FILES))
            record(lake, work.run)
        written = [
            table for table, version in work.run.versions.items() if work.published.versions.get(table) != version
        ]
        return Built(work.run, written, _refused(work))


def _refused(work: Workspace) -> dict[str, int]:
    sources = sorted({file["source"] for file in work.files})
    return {source: rows for source in sources if (rows := rows_and_refusals(work.files, source)[1].total())}


def _ping_changes(work: Workspace, reread: bool, forget_missing: bool) -> Changes:
    config = work.config
    records = [record for record in work.files if record["source"] == "pings"]
    # Once a lake has pings, its landing folder may be empty, unless that is about to cost it them all.
    files: list[SourceFile] = find_files(
        config.folder, "pings", config.sources.pings, bool(records) and not forget_missing
    )
    return Changes.between(records, files, config.folder, reread, forget_missing)
