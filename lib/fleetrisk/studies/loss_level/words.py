"""The `loss_level` study in plain words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from fleetrisk.evaluate.comparison import Comparison
from fleetrisk.evaluate.importance import FALSE_DISCOVERY_RATE
from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import GUESS, title_of
from fleetrisk.studies.effects import Effects
from fleetrisk.studies.findings import FEW_EVENTS
from fleetrisk.studies.loss_level.forms import ALL, PLAIN, RANDOM
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.sample import Sample
from fleetrisk.studies.terms import CAPPED

Tables = Mapping[str, pd.DataFrame]
ENOUGH_IMPORTANCE = 0.8
_MOST_NAMED = 5
_POWER = 2.8
"""Standard errors that an effect needs to be significant at 5% four times in five."""
_COPYING, _CLINGING, _DETECTED = 0.5, 0.35, 0.8


def about_effects(effects: Effects, sample: Sample) -> list[Finding]:
    table = effects.table
    if table.empty:
        return [Finding(f"There are too few {sample.unit} to estimate any effect.", "warning")]
    clear = table[table["q_value"] < FALSE_DISCOVERY_RATE].drop_duplicates("term")
    outcome = "losses" if sample.scoring.levels[-1] == "major" else "levels"
    findings = [
        Finding(f"{direction} {outcome} go with {_listed(terms)}.")
        for direction, terms in (("Higher", clear[clear["estimate"] > 0]), ("Lower", clear[clear["estimate"] < 0]))
        if len(terms)
    ]
    terms, estimated = table["term"].nunique(), table["term"][table["p_value"].notna()].nunique()
    if findings:
        text = "These are associations, not causes. Odds are per standard deviation, or against the commonest category."
        findings.append(Finding(text))
    elif estimated > 1:
        text = f"Of {estimated} effects estimated, none stands out from chance once their number is allowed for."
        findings.append(Finding(text))
    elif estimated:
        findings.append(Finding("The one effect estimated does not stand out from chance."))
    else:
        findings.append(Finding("No effect could be estimated.", "warning"))
    limits = []
    if capped := (effects.omitted["reason"] == CAPPED).sum():
        limits.append(
            f"This many {sample.unit} support only {terms} {'term' if terms == 1 else 'terms'}, "
            f"so {capped} more {'was' if capped == 1 else 'were'} not examined."
        )
    errors = table["std_error"][table["standard_deviation"].notna()].dropna()
    if (capped or sample.scoring.counts.min() < FEW_EVENTS) and len(errors):
        limits.append(
            "To be significant at 5% four times in five, an effect must multiply the odds by about "
            f"{np.exp(_POWER * errors.median()):.1f} per standard deviation. Synthetic rows cannot change that."
        )
    return findings + [Finding(text, "warning") for text in (" ".join(limits), *effects.problems) if text]


def _listed(effects: pd.DataFrame) -> str:
    names = [
        f"{'higher ' if pd.notna(row['standard_deviation']) else ''}{row['term'].replace('_', ' ')} "
        f"(odds \N{MULTIPLICATION SIGN}{row['odds_ratio']:.2f}{_at(row['cut'])})"
        for row in effects.head(_MOST_NAMED).to_dict("records")
    ]
    return _joined(names + [f"{len(effects) - _MOST_NAMED} more"] * (len(effects) > _MOST_NAMED))


def _joined(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _at(cut: object) -> str:
    return f" at the cut {cut}" if isinstance(cut, str) else ""


def about_explanation(tables: Tables, sample: Sample) -> list[Finding]:
    if tables["effects"]["p_value"].isna().all():
        return []  # a fit that ran away says nothing of the states either
    return [*_about_states(tables, sample), *_about_elimination(tables), *_about_fit(tables)]


def _about_states(tables: Tables, sample: Sample) -> Iterator[Finding]:
    if "state_variance" not in tables:
        if "state_flows" in tables and sample.explaining.survey:
            yield Finding("Survey weights rule out a random intercept for each state, so the states enter as terms.")
        elif "state_flows" in tables:
            yield Finding("A random intercept for each state could not be fitted, so they enter as terms.", "warning")
        return
    [spread] = tables["state_variance"].to_dict("records")
    forms = tables["forms"].set_index(["form", "terms"])
    plain, mixed = forms.loc[PLAIN, ALL], forms.loc[RANDOM, ALL]
    verdict = "differ" if spread["p_value"] < 0.05 else "are not shown to differ"
    yield Finding(
        f"The {spread['states']} states {verdict}: the variance between them is {spread['variance']:.2f} "
        f"({spread['variance_low']:.2f} to {spread['variance_high']:.2f}), and so few states say little about it. "
        f"With a random intercept for them AIC goes from {plain['aic']:,.0f} to {mixed['aic']:,.0f}, and log loss "
        f"on unseen {sample.unit} from {plain['log_loss']:.3f} to {mixed['log_loss']:.3f}."
    )


def _about_elimination(tables: Tables) -> Iterator[Finding]:
    features = tables["feature_importance"]
    kept = features["importance"][features["kept"]].sum(min_count=1)
    if kept < ENOUGH_IMPORTANCE:
        text = f"The features that the effects keep hold under 80% of LightGBM's importance: {kept:.1%}"
        covered = features["importance"][features["kept"] | features["has_stand_in"]].sum()
        if covered >= ENOUGH_IMPORTANCE:
            yield Finding(f"{text}, but {covered:.0%} with the near-copies that they stand for.")
        else:
            yield Finding(f"{text}, so the effects may miss part of what it sees.", "warning")


def _about_fit(tables: Tables) -> Iterator[Finding]:
    checks = tables["residual_checks"]
    if len(failed := checks["check"][checks["p_value"] < 0.05 / len(checks)]):
        named = _joined(list(failed.str.replace("_", " ")))
        yield Finding(f"The logit fails the residual check of {named}, so its effects are approximate.", "warning")


def about_wgan(tables: Tables, comparison: Comparison) -> Iterator[Finding]:
    if "wgan_quality" not in tables:
        return
    board = comparison.tables["leaderboard"]
    board = board[board["model"] != GUESS].groupby("treatment")["log_loss"].min()
    if "wgan" in board and len(board) > 1:
        others = ", ".join(f"{loss:.3f} with {treatment_title(name)}" for name, loss in board.drop("wgan").items())
        yield Finding(f"With the WGAN's rows the best log loss is {board['wgan']:.3f}, against {others}.")
    quality = tables["wgan_quality"]
    if quality.empty:
        return
    by_level = quality.groupby("level", sort=False)[["steps", "nearest_ratio", "detection_auc"]].median()
    if not by_level["steps"].any():
        yield Finding("Within a level too few numbers vary for the WGAN to learn from, so its rows repeat real ones.")
        return
    if len(copied := by_level.index[(by_level["nearest_ratio"] < _COPYING) | (by_level["detection_auc"] < _CLINGING)]):
        text = f"The WGAN's {_joined(list(copied))} rows stay close to real ones, so they add little beyond copies."
        yield Finding(text, "warning")
    if len(told := by_level[by_level["detection_auc"] > _DETECTED]):
        yield Finding(
            f"A classifier tells the WGAN's {_joined(list(told.index))} rows from real ones (AUC "
            f"{told['detection_auc'].max():.2f}). More steps, in study.wgan.max_steps, may mend that."
        )


def about_calendar_year(audit: pd.DataFrame) -> Iterator[Finding]:
    if audit.empty:
        return
    row = audit.loc[audit["optimistic_auc"].idxmax()]
    if row["optimistic_auc"] > row["honest_auc"] + 0.02:
        yield Finding(
            f"Ratios over the claim's whole calendar year would credit {title_of(row['model'])} with an AUC of "
            f"{row['optimistic_auc']:.2f}. They include driving after the crash; from before it, AUC is "
            f"{row['honest_auc']:.2f}."
        )
