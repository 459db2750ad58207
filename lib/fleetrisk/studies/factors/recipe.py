"""Splits the sample into strata, studies each, and fits one model for them all."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fleetrisk import progress
from fleetrisk.config.study import Factors
from fleetrisk.errors import InputError
from fleetrisk.evaluate.comparison import MIN_EVENTS, Comparison, compare
from fleetrisk.evaluate.importance import permutation_importance
from fleetrisk.evaluate.loop import Candidate, Dataset, Experiment, OutOfFold
from fleetrisk.evaluate.tasks import reason_of
from fleetrisk.evaluate.treatments import TREATMENTS
from fleetrisk.models.catalogue import GUESS
from fleetrisk.models.learner import Settings, effective_rows
from fleetrisk.parallel import Map
from fleetrisk.prepare.encoding import Encoding
from fleetrisk.prepare.screening import IDENTIFIER, Screening
from fleetrisk.studies.effects import estimate_effects
from fleetrisk.studies.factors import contrasts
from fleetrisk.studies.factors.description import by_category
from fleetrisk.studies.factors.forests import CUT, FactorExperiment, GiniCut, forest_tables
from fleetrisk.studies.factors.words import about_stratum
from fleetrisk.studies.findings import about_models
from fleetrisk.studies.leaks import without_leaks
from fleetrisk.studies.outcome import Finding, Outcome, Selected
from fleetrisk.studies.sample import Sample, leaving_out
from fleetrisk.studies.splits import folds_of

WHOLE, ONE_GROUP = "all rows", "all columns"
MAX_STRATA = 12
_WEIGHTED_LEAF = 20
"""In effective rows."""
_SVM = Candidate("svm", "class_weights")
"""Where the severe level is nowhere the likelier, an SVM without them finds no boundary at all."""
_YARDSTICKS = [Candidate("random_forest"), Candidate("lightgbm"), Candidate(GUESS)]


@dataclass(frozen=True)
class _Contest:
    experiment: Experiment
    four: list[Candidate]
    results: OutOfFold
    comparison: Comparison


def run(sample: Sample, study: Factors, spread: Map) -> Outcome:
    sample, findings = without_leaks(_without_identifiers(sample), study, spread, named=[study.stratum])
    strata, funnel = _strata(sample, study)
    sample_rows = np.logical_or.reduce(list(strata.values()))
    whole = _rows_of(sample.scoring, sample_rows)
    parts, sizes, pooled = [], [], None
    for name, rows in strata.items():
        data = _rows_of(sample.explaining, rows)
        title = name[:1].upper() + name[1:]
        sizes.append((name, len(data.target), data.counts[1], data.shares[1]))
        if obstacle := _obstacle(data):
            findings.append(Finding(f"{title} is not studied by itself: it {obstacle}.", "warning"))
            continue
        try:
            contest = _contest(data, study, spread)
            tables, found = _explain(title, contest, study)
        except Exception as error:  # whatever sinks one stratum must not sink the others
            findings.append(Finding(f"{title} is not studied by itself, as that failed: {reason_of(error)}", "warning"))
            continue
        parts.append({key: table.assign(stratum=name) for key, table in tables.items()})
        findings += found
        if data.frame.shape == whole.frame.shape:
            pooled = contest
    if obstacle := _obstacle(whole):
        raise InputError(f"study {study.name} {obstacle}: widen study.query")

    pooled = pooled or _contest(whole, study, spread)
    comparison = pooled.comparison
    predictor = pooled.experiment.final_fit(comparison.selected, study.search)
    unit = f"{sample.unit} of all strata together" if len(strata) > 1 else sample.unit
    findings += about_models(comparison, replace(sample, scoring=whole, unit=unit))
    findings.append(Finding("These are associations, not causes."))
    tables = {key: pd.concat([part[key] for part in parts], ignore_index=True) for key in (parts or [{}])[0]} | {
        "strata": pd.DataFrame(sizes, columns=["stratum", "rows", "severe", "share_severe"]),
        "sample": funnel,
        "levels": sample.tables["levels"].assign(rows=whole.counts, share=whole.shares),
    }
    return Outcome(findings, sample.tables | comparison.tables | tables, Selected(predictor, comparison.selection))


def _without_identifiers(sample: Sample) -> Sample:
    """Gini importance favours a column that tells every row from every other."""
    review = Screening().review(sample.explaining.frame).dropna(subset="reason")
    return leaving_out(
        sample, list(review["feature"][review["reason"].astype(str).str.startswith(IDENTIFIER)]), IDENTIFIER
    )


def _strata(sample: Sample, study: Factors) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Each stratum's rows, and the funnel down to them."""
    frame, funnel = sample.explaining.frame, sample.tables["sample"]
    if study.stratum is None:
        return {WHOLE: np.ones(len(frame), bool)}, funnel
    if study.stratum not in frame:
        [reason] = sample.tables["features"].set_index("feature").loc[[study.stratum], "reason"]
        raise InputError(f"study.stratum: {study.stratum} is of no use ({reason}): name another column, or none")
    column = frame[study.stratum]
    if (count := column.nunique()) > MAX_STRATA:
        raise InputError(f"study.stratum: {study.stratum} has {count} values: recode it to {MAX_STRATA} or fewer")
    strata = {name: (column == name).to_numpy() for name in column.cat.categories}
    steps = [(f"left out: no {study.stratum}", column.isna().sum()), ("used", column.count())]
    steps += [(f"of which {name}", rows.sum()) for name, rows in strata.items()]
    return strata, pd.concat([funnel[:-1], pd.DataFrame(steps, columns=funnel.columns).query("rows > 0")])


def _rows_of(data: Dataset, rows: np.ndarray) -> Dataset:
    """Without the columns that no longer vary."""
    data = data.rows(rows)
    return replace(data, frame=data.frame[Encoding.fit(data.frame).features])


def _obstacle(data: Dataset) -> str | None:
    if (cases := min(data.groups_per_level)) < MIN_EVENTS:
        level = data.levels[data.groups_per_level.index(cases)]
        return f"holds too few {level} cases ({cases} independent ones, where {MIN_EVENTS} are the least)"
    return "has no feature that varies" if data.frame.columns.empty else None


def _factor_of(data: Dataset, study: Factors) -> dict[str, str]:
    named = {name: factor for factor, names in study.factors.items() for name in names}
    return {name: "stratum" if name == study.stratum else named.get(name, ONE_GROUP) for name in data.frame}


def _tree_settings(data: Dataset, study: Factors) -> Settings:
    """Under uneven weights a leaf needs more rows, or a single heavy one would make a rule."""
    uneven = 1 if data.weights is None else len(data.weights) / effective_rows(data.weights)
    return {"max_leaves": study.max_leaves} | (
        {} if data.weights is None else {"min_samples_leaf": round(_WEIGHTED_LEAF * uneven)}
    )


def _contest(data: Dataset, study: Factors, spread: Map) -> _Contest:
    factor_of = _factor_of(data, study)
    factors = {factor: tuple(name for name in factor_of if factor_of[name] == factor) for factor in factor_of.values()}
    cut = GiniCut(
        keep=len(factor_of),
        factors=tuple(factors.items()),
        share=study.importance_cut,
        correlation_limit=study.correlation_limit,
        trees=study.trees,
    )
    folds = folds_of(data, study)
    experiment = FactorExperiment.prepare(data, folds, study.seed, spread, treatments=TREATMENTS | {CUT: cut})
    four = [
        Candidate("random_forest", CUT),
        Candidate("cart", settings=_tree_settings(data, study)),
        Candidate("logit"),
        _SVM,
    ]
    results = experiment.cross_validate(four + _YARDSTICKS, study.search)
    return _Contest(experiment, four, results, compare(results, data.levels, study.seed, spread))


def _explain(title: str, contest: _Contest, study: Factors) -> tuple[dict[str, pd.DataFrame], list[Finding]]:
    experiment, data, scores = contest.experiment, contest.experiment.data, contest.comparison.tables
    factor_of = _factor_of(data, study)
    with progress.step("Ranking the factors"):
        growing = experiment.spread(contrasts.tree_tables, [data], _tree_settings(data, study), study.seed)
        estimating = experiment.spread(estimate_effects, [data], study.vif_limit)
        tables = {"categories": by_category(data, factor_of)} | forest_tables(experiment) | next(growing)
        effects = next(estimating)
        tables |= {"odds_ratios": effects.table, "logit_omitted": effects.omitted}
    svm = pd.DataFrame({"feature": [], "loss_rise": [], "stands_out": np.empty(0, bool)})
    if any(candidate == _SVM for candidate, _ in contest.results.predictions):
        svm = permutation_importance(experiment, contest.results, _SVM)

    by_level = scores["per_level"][scores["per_level"]["level"] == data.levels[1]]
    rates = by_level.filter(regex="^(model|treatment|recall|specificity)")
    models = scores["leaderboard"].filter(regex="^(model|treatment|selected|log_loss|gain|auc|accuracy)")
    tables |= {
        "rankings": contrasts.rankings(factor_of, tables, svm),
        "roc": contrasts.roc_curves(contest.results, contest.four),
        "stratum_models": models.merge(rates.rename(columns=lambda name: name.replace("recall", "sensitivity"))),
    }
    return tables, about_stratum(title, data.levels[1], tables, contest.comparison, effects)
