"""The `moderation` study in plain words."""

from collections.abc import Iterable, Mapping

import pandas as pd

from fleetrisk.config.study.moderation import OUTCOME, Moderation
from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import GUESS, title_of
from fleetrisk.studies.moderation.baselines import EXPOSURE, RAW
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.sample import Sample

Tables = Mapping[str, pd.DataFrame]
_MOST_NAMED = 5
_MANY_GAPS = 0.05


def _plain(name: str) -> str:
    return name.replace("_", " ").replace("*", " \N{MULTIPLICATION SIGN} ")


def _listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _p(value: float) -> str:
    return "adjusted p < 0.001" if value < 0.001 else f"adjusted p = {value:.3f}"


def about_moderations(tables: Tables, sample: Sample, study: Moderation) -> list[Finding]:
    pairs, findings = tables["moderations"], []
    slopes = tables["simple_slopes"].set_index(["source", "moderator", "at"])["slope"]
    for pair in pairs.itertuples():
        construct, moderator = _plain(pair.construct), _plain(pair.moderator)
        if pair.linear:
            low, high = (slopes[pair.construct, pair.moderator, at] for at in (-1, 1))
            text = (
                f"The link between {construct} and severity depends on {moderator}: its slope is {low:.2f} where "
                f"{moderator} is low, and {high:.2f} where it is high ({_p(pair.p_adjusted)})."
            )
            findings.append(Finding(text, "good"))
        if pair.non_linear:
            text = (
                f"The link between {construct} and severity depends on {moderator} in a way that a straight line "
                f"misses: the pattern that SHAP shows holds on unseen {sample.unit} ({_p(pair.shap_p_adjusted)})."
            )
            findings.append(Finding(text, "good"))
    if not findings:
        text = (
            f"No moderation stands out from chance, by the path model or by SHAP, among the {len(pairs)} tested: "
            f"{_listed(map(_plain, study.moderators))} {'is' if len(study.moderators) == 1 else 'are'} not shown to "
            "change any effect."
        )
        if pd.notna(widest := pairs[["ci_low", "ci_high"]].abs().max(axis=None)):
            text += f" The intervals still allow a slope to change by up to {widest:.2f} per standard deviation."
        findings.append(Finding(text))
    doubtful = pairs[(pairs["p_adjusted"] < study.alpha / 2) & ~pairs["linear"]]
    if len(doubtful):
        named = _listed(map(_plain, doubtful["construct"] + "*" + doubtful["moderator"]))
        text = (
            f"The path model alone would report {named}. That does not hold once effects may bend, or add as log "
            "odds, so it is not counted as moderation."
        )
        findings.append(Finding(text))
    return findings


def about_paths(tables: Tables, study: Moderation) -> list[Finding]:
    paths = tables["paths"].query("target == @OUTCOME and not interaction and p_adjusted < @study.alpha")
    paths = paths.sort_values("coefficient", key=abs, ascending=False).head(_MOST_NAMED)
    named = [f"{_plain(path.source)} ({path.coefficient:+.2f})" for path in paths.itertuples()]
    r2 = tables["explained_variance"].set_index("construct")["r2"][OUTCOME]
    clear = f"The clear paths to severity are from {_listed(named)}" if named else "No path to severity is clear"
    text = f"{clear}. The path model explains {r2:.1%} of its variance. All of this is association, not cause."
    return [Finding(text)]


def about_inputs(inputs: pd.DataFrame) -> list[Finding]:
    findings = []
    for row in inputs[inputs["inputs"].isin([RAW, EXPOSURE])].itertuples():
        rival = f"the {RAW}" if row.inputs == RAW else row.inputs
        verdict = "beat" if row.lead_low > 0 else "do worse than" if row.lead_high < 0 else "are not shown to beat"
        text = f"The latent scores {verdict} {rival}: log loss {inputs['log_loss'][0]:.3f} against {row.log_loss:.3f}"
        if pd.notna(row.lead):
            text += f" (95% interval of their lead: {row.lead_low:.4f} to {row.lead_high:.4f})"
        if row.inputs == EXPOSURE and verdict != "beat":
            findings.append(Finding(f"{text}. So the model's ranking may show no more than exposure.", "warning"))
        else:
            findings.append(Finding(f"{text}.", "good" if verdict == "beat" else "neutral"))
    return findings


def about_majority(averages: pd.DataFrame, sample: Sample) -> list[Finding]:
    stuck = averages[(averages["model"] != GUESS) & averages["only_predicts"].notna()]
    commonest, findings = sample.explaining.levels[sample.explaining.counts.argmax()], []
    # The labels used come last, and they matter more.
    for (kind, level), own in stuck.drop_duplicates(["model", "treatment"], keep="last").groupby(
        ["labels", "only_predicts"]
    ):
        models = [
            title_of(row.model) + ("" if row.treatment == "none" else f" with {treatment_title(row.treatment)}")
            for row in own.itertuples()
        ]
        text = (
            f"{'By their own first choice, these' if kind == 'own' else 'These'} models only ever predict "
            f"{'the majority class, ' if level == commonest else ''}{level}: {_listed(models)}. "
            "Such labels' precision, recall and F1 are those of a guess."
        )
        findings.append(Finding(text + (" The tuned labels are used instead." if kind == "own" else ""), "warning"))
    return findings


def about_ranking(tables: Tables, sample: Sample) -> list[Finding]:
    top, level = tables["ranked"], sample.explaining.levels[-1]
    text = (
        f"Of the {len(top):,} {sample.unit} ranked highest, {(top['observed'] == level).mean():.0%} were {level}, "
        f"against {sample.explaining.shares[-1]:.0%} of all. No model saw the outcomes that it ranked."
    )
    return [Finding(text)]


def about_measures(tables: Tables, sample: Sample) -> list[Finding]:
    findings = []
    if len(failed := tables["validity"].query("not passed")):
        text = (
            f"{len(failed)} of {len(tables['validity'])} checks of the path model miss their customary threshold, for "
            f"{_listed(map(_plain, failed['construct'].unique()))}. Read those paths with care."
        )
        findings.append(Finding(text, "warning"))
    if len(gaps := tables["indicator_summary"].query("missing >= @_MANY_GAPS")):
        named = _listed(f"{_plain(row.indicator)} ({row.missing:.0%})" for row in gaps.itertuples())
        findings.append(Finding(f"Many values are missing, and were set to the mean: {named}.", "warning"))
    if sample.ungrouped:
        text = f"{sample.ungrouped:,} {sample.unit} have no {sample.group}, and each counts as one by itself."
        findings.append(Finding(text, "warning"))
    return findings
