"""What training adds to a severity model for a fleet: shrinkage, frequency, costs, and what reasons count against."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk import progress
from fleetrisk.config import Config
from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.study import LossLevel
from fleetrisk.errors import FleetriskError
from fleetrisk.parallel import Map
from fleetrisk.pipeline.hindsight import with_hindsight
from fleetrisk.prepare.history import KM_PER_DAY, Shrinkage
from fleetrisk.registry import Bundle
from fleetrisk.registry.scoring import for_a_fleet
from fleetrisk.store import Lake, Run
from fleetrisk.studies import Sample, draw_sample
from fleetrisk.studies.outcome import Finding, Outcome
from fleetrisk.studies.pricing.experience import Experience, NoPricing, typed
from fleetrisk.studies.pricing.forecasts import Backtest
from fleetrisk.studies.pricing.recipe import Priced, price
from fleetrisk.studies.pricing.severity import DatedClaims, SeverityRecipe
from fleetrisk.studies.roles import SCORES, assign_roles

_USUAL_ROWS = 20_000


@dataclass
class Fleet:
    config: Config
    study: LossLevel
    lake: Lake
    build: Run
    claims: pa.Table
    versions: dict[str, int] = field(default_factory=dict)
    """Of the tables read here."""
    findings: list[Finding] = field(default_factory=list)
    test: Backtest | None = None
    priced: Priced | None = None

    @classmethod
    def of(cls, config: Config, lake: Lake, build: Run, claims: pa.Table) -> Self | None:
        """None where the config's study scores no fleet."""
        study = config.study
        return (
            cls(config, study, lake, build, claims) if config.scores_a_fleet and isinstance(study, LossLevel) else None
        )

    def _query(self, sql: str, table: str) -> pa.Table:
        self.versions[table] = self.build.versions[table]
        return self.lake.query(sql, {table: self.versions[table]})

    @cached_property
    def _years(self) -> pa.Table:
        return self._query("SELECT * FROM vehicle_years ORDER BY vehicle_id, year", "vehicle_years")

    @cached_property
    def shrinkage(self) -> Shrinkage:
        """Toward the whole fleet's driving, and not the claimants': so it holds nothing of the claims to be tested."""
        return Shrinkage.fit(self._years.to_pandas(), self.config.scoring)

    def sample(self) -> Sample:
        """Of the claims, with their driving shrunk."""
        table, built = self.claims, self.build.facts["features"]
        shrunk = self.shrinkage.apply(table.select([*self.shrinkage.credible, *self.shrinkage.centres]).to_pandas())
        for name in self.shrinkage.centres:
            table = table.set_column(table.column_names.index(name), name, pa.array(shrunk[name], from_pandas=True))
        return with_hindsight(draw_sample(table, self.study, built), self.claims, self._years, self.study, built)

    def completed(self, bundle: Bundle, recipe: SeverityRecipe, spread: Map) -> Bundle:
        try:
            features = self._features()
            data = self._experience(features)
            test = Backtest(
                data, data.forward_folds(self.config.scoring.folds, self.study.seed), self.study.seed, spread
            )
            driving = [*self.build.facts["features"]["ratios"], KM_PER_DAY]
            self.priced = price(test, features, driving, self.config.scoring, lambda: self._chances(test, recipe))
        except NoPricing as lack:
            text = f"There is no model of claim frequency, so scores have no claim_rate or expected_loss: {lack}."
            self.findings.append(Finding(text, "warning"))
            used = self.claims.filter(pc.is_null(self.claims["exclusion"])).sort_by("claim_id")
            return for_a_fleet(bundle, self.shrinkage, None, self._at_most(typed(used, self.study.categorical)))
        self.test, self.findings = test, self.priced.findings + self.findings
        months = data.frame[data.scorable]
        recent = months[months["month"] > months["month"].max() - pd.DateOffset(years=1)]
        return for_a_fleet(bundle, self.shrinkage, self.priced.pricing, self._at_most(recent))

    def added_to(self, outcome: Outcome) -> Outcome:
        outcome = replace(outcome, findings=outcome.findings + self.findings)
        if self.priced and outcome.selected:
            selected = outcome.selected._replace(evidence=outcome.selected.evidence | self.priced.metrics)
            return replace(outcome, tables=outcome.tables | self.priced.tables, selected=selected)
        return outcome

    @property
    def provenance(self) -> dict[str, Any]:
        config = self.config
        return {
            "build": self.build.run_id,
            "claims_through": str(pc.max(self.claims.filter(pc.is_null(self.claims["exclusion"]))["date"])),
            "features": self.build.facts["features"]["settings"],
            "claims": config.sources.claim_terms().model_dump(mode="json"),
            "scoring": config.scoring.model_dump(mode="json"),
        }

    def _at_most(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.sample(_USUAL_ROWS, random_state=self.study.seed) if len(frame) > _USUAL_ROWS else frame

    def _features(self) -> list[str]:
        roles = assign_roles(self.claims.schema, self.study, "vehicle_id", self.build.facts["features"])
        names = [role.feature for role in roles if role.use == SCORES] + [KM_PER_DAY]
        return [name for name in dict.fromkeys(names) if name not in self.study.exclude]

    def _experience(self, features: Sequence[str]) -> Experience:
        remedy = "it needs cover periods. Give sources.vehicles a `cover_start`, and a `cover_end` for cover that ended"
        if not self.config.sources.vehicles:
            raise NoPricing(remedy)
        if "vehicle_months" not in self.build.versions:
            raise NoPricing("the last build made no vehicle_months table. Run `fleetrisk build`")
        with progress.step("Reading vehicle_months"):
            months = self._query("SELECT * FROM vehicle_months", "vehicle_months")
            if not len(months):
                raise NoPricing(f"{remedy}, in the months that the pings span")
            frame, most_missing = typed(months, self.study.categorical), self.config.features.max_missing_share
            return Experience.of(frame, self.claims, self.last_mature, features, self.config.scoring, most_missing)

    @cached_property
    def last_mature(self) -> date:
        terms = self.config.sources.claim_terms()
        latest = self._query("SELECT max(greatest(date, report_date, valuation_date)) FROM claims", "claims")
        return (terms.valued_on or latest[0][0].as_py()) - timedelta(terms.immature_days)

    def _chances(self, test: Backtest, recipe: SeverityRecipe) -> list[np.ndarray]:
        """Of each level, for each fold's tested months, by the severity recipe as it would have been fitted then."""
        data = test.data
        with progress.step("Fitting severity on earlier claims"):
            claims = DatedClaims.of(self.claims, self.study, self.build.facts["features"], recipe.features, "date")
            try:
                fits = claims.fits_before(recipe, test)
            except FleetriskError as error:
                text = f"The out-of-time test of expected loss uses class shares, as early claims fit no more: {error}."
                self.findings.append(Finding(text, "warning"))
                earlier = (data.claims_before(fold)["level"] for fold in test.folds)
                shares = (np.bincount(levels, minlength=len(LOSS_LEVELS)) / len(levels) for levels in earlier)
                return [np.tile(own, (len(fold.test), 1)) for own, fold in zip(shares, test.folds, strict=True)]
            frames = (recipe.shrinkage.apply(data.frame.iloc[fold.test]) for fold in test.folds)
            return [fit.predict_proba(frame) for fit, frame in zip(fits, frames, strict=True)]
