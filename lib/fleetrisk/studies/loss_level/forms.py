"""The generalized ordered logit with the states left out, as terms, and as a random intercept, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.config.study import LossLevel
from fleetrisk.evaluate.comparison import compare
from fleetrisk.evaluate.decision import DecisionRule
from fleetrisk.evaluate.folds import Fold
from fleetrisk.evaluate.loop import Candidate, Dataset, OutOfFold, Predictions
from fleetrisk.models.catalogue import GUESS
from fleetrisk.models.ordinal.problems import quietly
from fleetrisk.models.pls.inference import holm
from fleetrisk.parallel import Map
from fleetrisk.studies.logit import Logit
from fleetrisk.studies.terms import Elimination, choose_terms

PLAIN, FIXED, RANDOM = "without states", "states as terms", "random effects"
ALL, SIGNIFICANT = "all", "significant"
_FAMILY_ERROR = 0.05
_ROWS_FOR_LABELS = 20_000

Form = tuple[str, str]
"""How the states enter, and which terms stay."""


@dataclass(frozen=True)
class Specification:
    """All that is learnt from the rows before the forms part, so that a fold can learn it from its own."""

    elimination: Elimination
    main: Logit
    """On all terms, the states among them. It alone allows for the study's groups, so p-values are taken from it."""
    parallel_test: pd.DataFrame
    state: str | None
    significance: float

    @classmethod
    def learn(cls, data: Dataset, study: LossLevel, state: str | None) -> Self:
        elimination = choose_terms(data, study.vif_limit)
        main = Logit(elimination.terms, data)
        tests = _parallel_test(main)
        if study.slopes == "free":
            main = replace(main, free={main.terms.column_of(term) for term in main.terms.chosen})
        elif study.slopes == "partial" and tests["departs"].any():
            main = replace(main, free=set(tests["feature"][tests["departs"]]))
        return cls(elimination, main, tests.assign(freed=tests["feature"].isin(main.free)), state, study.significance)

    @cached_property
    def p_values(self) -> pd.Series:
        return term_p_values(self.main.slopes)

    @property
    def significant(self) -> list[str]:
        return list(self.p_values.index[self.p_values < self.significance])

    @cached_property
    def forms(self) -> dict[Form, Logit]:
        main, state, kept = self.main, self.state, self.significant
        reduced = replace(main, terms=main.terms.where(lambda term: term.name in kept or term.feature == state))
        forms = {}
        for terms, logit in ((ALL, main), (SIGNIFICANT, reduced)):
            plain = replace(logit, terms=logit.terms.where(lambda term: term.feature != state)) if state else logit
            forms[PLAIN, terms] = plain
            if state:
                forms[FIXED, terms] = logit
            # A random intercept needs one survey weight for each state.
            if state and not main.data.survey:
                states = main.data.frame[state].to_numpy()
                forms[RANDOM, terms] = replace(plain, states=states) if len(set(states)) > 1 else plain
        return forms


def term_p_values(slopes: pd.DataFrame) -> pd.Series:
    """Clearest first. A term with a slope for each cut takes Bonferroni's bound."""
    by_term = slopes.groupby("term", sort=False)["p_value"]
    return (by_term.min() * by_term.size()).clip(upper=1).sort_values(kind="stable")


def _parallel_test(logit: Logit) -> pd.DataFrame:
    """Brant's test of each column, the more cautious of its model and clustered forms, under Holm's bound."""
    if len(logit.data.levels) < 3 or not logit.terms.chosen or not logit.fit.converged_:
        return pd.DataFrame(columns=["feature", "statistic", "df", "p_value", "departs"]).astype({"departs": bool})
    with quietly():
        tests = [fit.brant_test().drop(columns="test") for fit in logit.fits]
    table = tests[0].mask(~(tests[-1]["p_value"] <= tests[0]["p_value"]), tests[-1], axis=0)
    departs = holm(table["p_value"].iloc[1:].fillna(1)) < _FAMILY_ERROR
    return table.assign(departs=departs.reindex(table.index, fill_value=False))


def criteria(specification: Specification) -> pd.DataFrame:
    rows = [
        (
            *form,
            logit.fit.n_parameters_,
            np.nan if logit.data.survey else logit.fit.loglik_,
            logit.fit.aic_,
            logit.fit.bic_,
        )
        for form, logit in specification.forms.items()
    ]
    return pd.DataFrame(rows, columns=["form", "terms", "parameters", "log_likelihood", "aic", "bic"])


def cross_validate(
    data: Dataset, folds: Sequence[Fold], study: LossLevel, state: str | None, spread: Map
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each form's scores, overall and by level. Every fold eliminates, tests and reduces for itself."""
    with progress.step("Cross-validating the forms of the logit"):
        by_fold = list(spread(_test_forms, folds, data, study, state))
    predictions = [
        (Candidate(*form), Predictions(*map(np.concatenate, zip(*(own[form] for own in by_fold), strict=True))))
        for form in by_fold[0]
    ]
    results = replace(OutOfFold.of(data, folds), predictions=predictions)
    tables = compare(results, data.levels, study.seed, spread).tables

    def keeping(name: str, scores: Sequence[str], *others: str) -> pd.DataFrame:
        columns = [score + end for score in scores for end in ("", "_low", "_high")]
        table = tables[name][tables[name]["model"] != GUESS].rename(columns={"model": "form", "treatment": "terms"})
        return table[["form", "terms", *others, *columns]]

    overall = keeping("leaderboard", ("log_loss", "accuracy", "g_mean", "auc", "behind_best"), "as_good_as_best")
    by_level = keeping("per_level", ["recall"], "level")
    return overall, by_level.rename(columns=lambda name: name.replace("recall", "accuracy"))


def _test_forms(
    fold: Fold, data: Dataset, study: LossLevel, state: str | None
) -> dict[Form, tuple[np.ndarray, np.ndarray]]:
    train, test = data.rows(fold.train), data.frame.iloc[fold.test]
    seen = train.rows(np.arange(0, len(train.target), len(train.target) // _ROWS_FOR_LABELS + 1))
    guess = np.tile(train.shares, (len(test), 1))
    outcomes = {(GUESS, "none"): (guess, guess.argmax(axis=1))}
    for form, logit in Specification.learn(train, study, state).forms.items():
        known, unseen = (logit.predict_proba(frame, state and frame[state].to_numpy()) for frame in (seen.frame, test))
        rule = DecisionRule.for_g_mean(known, known if seen.weights is None else known * seen.weights[:, None])
        outcomes[form] = unseen, rule.apply(unseen)
    return outcomes
