"""What a build must redo, decided from fingerprints and without Spark."""

from collections.abc import Sequence
from dataclasses import dataclass

from fleetrisk.config.columns import REGIONAL_SOURCES
from fleetrisk.config.fingerprint import fingerprint, study_input_settings
from fleetrisk.config.study.moderation import roads_of
from fleetrisk.errors import InputError
from fleetrisk.lake.deliveries import Deliveries
from fleetrisk.lake.finding import source_files
from fleetrisk.lake.inventory import Changes
from fleetrisk.lake.workspace import Workspace
from fleetrisk.telematics.regions import Layer, find_layers

_TRIP_DEFINITIONS = 1
"""Raised when a release changes what the same pings and rules give, so that lakes and models are known to be stale."""
_FEATURE_DEFINITIONS = 2
"""Likewise, for what the same trips give."""
_QUERYABLE = (
    *("trips", "vehicle_days", "vehicle_years", "vehicle_months", "claims", "claim_features", "vehicles"),
    *REGIONAL_SOURCES,
)


@dataclass(frozen=True)
class Plan:
    sources: dict[str, Deliveries]
    """Those to read whole."""
    pings: Changes | None
    vendor_trips: Deliveries | None
    all_days: bool
    layers: tuple[Layer, ...]
    claim_features: bool
    vehicle_months: bool
    study_input: bool

    @property
    def is_empty(self) -> bool:
        new_trips = self.all_days or (self.pings and (self.pings.new or self.pings.withdrawn))
        return not (self.sources or new_trips or self.claim_features or self.vehicle_months or self.study_input)


def make_plan(work: Workspace, forget: Sequence[str]) -> Plan:
    """Also notes in the run what each table will then be built from."""
    config, sources = work.config, work.config.sources
    _require_one_feed(work)
    files = {name: Deliveries.find(work, name, parts, forget) for name, parts in sources.tables()}
    stamps = {name: fingerprint(found.state, config.timezone) for name, found in files.items()}
    if sources.claims:
        stamps["claims"] = fingerprint(stamps["claims"], sources.claim_terms())
    study_stamps = {name: stamps.pop(name) for name in sources.study_tables}
    outdated = {name for name, stamp in stamps.items() if name != "trips" and work.is_outdated(name, stamp)}
    if sources.claims and _may_move_claims(work, "vehicles" in outdated):
        outdated.add("claims")

    layers = find_layers(config.folder, sources.regions)
    definitions = fingerprint(_TRIP_DEFINITIONS, config.rules, config.timezone)
    settings = fingerprint(definitions, [(layer.digest, layer.properties) for layer in layers])
    pings, all_days = None, False
    if vendor_trips := files.get("trips"):
        vendor_trips.require_readable(work)
        all_days = work.is_outdated("trip_settings", settings)
        stamps["trips"] = fingerprint(settings, stamps["trips"])
        work.note("built_from", "trips", stamps["trips"])
    if sources.pings:
        all_days = work.is_outdated("trips", settings)
        records = [record for record in work.files if record["source"] == "pings"]
        # Once a lake has pings, its landing folder may be empty.
        found = source_files(work, "pings", sources.pings, may_be_empty=bool(records))
        pings = Changes.between(records, found, config, all_days, forget)
        stamps["pings"] = fingerprint(settings, pings.identities)
        work.note("built_from", "pings", stamps["pings"])
    if sources.has_driving or sources.claims:
        _note_features(work, settings, sorted(stamps))
    else:
        _spare_the_fleet(work, stamps)

    claim_features = bool(sources.claims) and work.is_outdated(
        "claim_features", fingerprint(_FEATURE_DEFINITIONS, stamps, config.features)
    )
    driven = {name: stamp for name, stamp in stamps.items() if name != "claims"}
    vehicle_months = bool(sources.has_driving and sources.vehicles and sources.claims) and work.is_outdated(
        "vehicle_months",
        fingerprint(_FEATURE_DEFINITIONS, driven, config.features, sources.claim_terms().vehicle_filter),
    )
    study_input = False
    if (study := config.study) and study.query:
        # The lake's tables may be another config's work.
        of_lake = {name: stamp for name, stamp in work.run.facts.get("built_from", {}).items() if "/" not in name}
        inputs = fingerprint(study.query, study_stamps, of_lake if lake_tables_of(work) else None)
        if roads := roads_of(study):
            inputs = fingerprint(inputs, roads, regional_sources(work))
        study_input = work.is_outdated(f"study_input/{study.name}", inputs)
        outdated |= study_stamps.keys() if study_input else set()
    for table, stamp in study_input_settings(config).items():
        work.note("settings", table, stamp)
    whole = {name: files[name] for name in sorted(outdated)}
    for deliveries in whole.values():
        deliveries.require_readable(work)
    return Plan(whole, pings, vendor_trips, all_days, layers, claim_features, vehicle_months, study_input)


def lake_tables_of(work: Workspace) -> list[str]:
    """Those that the study's queries may read. One too many costs only time."""
    study = work.config.study
    assert study is not None
    roads = roads_of(study)
    text = f"{study.query} {(roads.model_dump(), regional_sources(work)) if roads else ''}".lower()
    return [name for name in _QUERYABLE if name in text and name not in work.config.sources.study_tables]


def regional_sources(work: Workspace) -> list[str]:
    return [name for name in REGIONAL_SOURCES if getattr(work.config.sources, name)]


def _require_one_feed(work: Workspace) -> None:
    feed = work.config.sources.feed
    other = "pings" if feed == "trips" else "trips"
    if work.config.sources.has_driving and any(record["source"] == other for record in work.files):
        raise InputError(f"sources.{feed} would replace what this lake made from {other}: give it a `lake` of its own")


def _may_move_claims(work: Workspace, new_vehicles: bool) -> bool:
    """A claim that is given as an instant is dated in its vehicle's zone."""
    had_vehicles = "vehicles" in work.published.facts.get("features", {}).get("tables", [])
    changed = new_vehicles or had_vehicles != bool(work.config.sources.vehicles)
    return changed and any(file["source"] == "claims" and "date_instant" in file["columns"] for file in work.files)


def _spare_the_fleet(work: Workspace, stamps: dict[str, str]) -> None:
    """A study's config may share a fleet's lake, but not replace the tables that the fleet is scored from."""
    for name in work.published.facts.get("features", {}).get("tables", []):
        if name in stamps and work.published.facts["built_from"].get(name, stamps[name]) != stamps[name]:
            raise InputError(
                f"sources.{name} would replace the {name} from which this lake's fleet takes its features: "
                "build the fleet's config first if the files are the same, or give this one a `lake` of its own"
            )


def _note_features(work: Workspace, trip_settings: str, sources: list[str]) -> None:
    config, terms = work.config, work.config.sources.claim_terms()
    vendor_times = sorted({part.times for part in config.sources.trips})
    window = config.features.model_dump(exclude={"max_missing_share"}, exclude_defaults=True)
    # A model's chances are of the loss levels as they were drawn when it was trained.
    grading = (terms.currency, terms.minor_below, terms.major_above, terms.perils)
    defined = fingerprint(_FEATURE_DEFINITIONS, trip_settings, vendor_times, window, grading)
    work.note("features", "fingerprint", defined)
    work.note("features", "tables", sources)
    settings = {
        "timezone": config.timezone,
        "rules": config.rules.model_dump(),
        "features": config.features.model_dump(),
    }
    work.note("features", "settings", settings | {"vehicle_filter": terms.vehicle_filter})
