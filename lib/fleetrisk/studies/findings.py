"""Results in plain words."""

from fleetrisk.evaluate.comparison import MIN_EVENTS, Comparison
from fleetrisk.evaluate.treatments import treatment_title
from fleetrisk.models.catalogue import title_of
from fleetrisk.models.learner import effective_rows
from fleetrisk.studies.outcome import Finding
from fleetrisk.studies.sample import Sample

FEW_EVENTS = 100
"""The customary least number of events on which to validate a prediction model."""
MANY_UNITS = 30


def about_models(comparison: Comparison, sample: Sample) -> list[Finding]:
    selection, rows = comparison.selection, comparison.tables["confusion"]["rows"].sum()
    gain, low, high = (selection[name] / selection["guess_log_loss"] for name in ("gain", "gain_low", "gain_high"))
    model = title_of(selection["model"])
    if selection["treatment"] != "none":
        model += f" with {treatment_title(selection['treatment'])}"
    evidence = (
        f"over {rows:,} {sample.unit}, each predicted without being seen, its log loss is {abs(gain):.1%} "
        f"{'lower' if gain >= 0 else 'higher'} (95% interval of the gain: {low:.1%} to {high:.1%})"
    )
    if comparison.beats_guess:
        findings = [Finding(f"The best model, {model}, beats a guess from class shares: {evidence}.", "good")]
    else:
        verdict = f"The best model, {model}, is not shown to beat a guess from class shares: {evidence}."
        if low > 0:
            verdict += f" That rests on fewer than {MIN_EVENTS} independent tested cases of some level."
        findings = [Finding(f"{verdict} Do not base decisions on its scores.", "warning")]
    labelled = comparison.tables["confusion"].query("rows > 0")["predicted"].unique()
    if len(labelled) == 1:
        findings.append(Finding(f"It labels all {sample.unit} {labelled[0]}.", "warning"))
    for (name, reason), failed in comparison.tables["failed_models"].groupby(["model", "reason"], sort=False):
        treatments = ", ".join(map(treatment_title, failed["treatment"]))
        under = "" if list(failed["treatment"]) == ["none"] else f", with {treatments},"
        findings.append(Finding(f"The model {title_of(name)}{under} failed and was left out ({reason}).", "warning"))
    return findings + _about_weights(sample)


def _about_weights(sample: Sample) -> list[Finding]:
    data = sample.scoring
    if data.weights is None:
        return []
    units = data.groups.max() + 1
    text = (
        "Shares, probabilities and scores use the survey weights, so they describe the population; counts are of the "
        f"sample. Its {len(data.target):,} rows tell as much as "
        f"{effective_rows(data.weights):,.0f} equal ones. Folds and intervals keep its {units:,} sampling units whole."
    )
    if units < MANY_UNITS:
        return [Finding(f"{text} With under {MANY_UNITS} units, intervals tend to be too narrow.", "warning")]
    return [Finding(text)]


def about_events(sample: Sample) -> list[Finding]:
    data = sample.scoring
    rarest, groups = data.counts.argmin(), min(data.groups_per_level)
    if data.counts[rarest] < FEW_EVENTS:
        text = (
            f"There are too few events for firm conclusions: only {data.counts[rarest]} of the {len(data.target):,} "
            f"{sample.unit} are {data.levels[rarest]}, where about {FEW_EVENTS} are needed. Real effects may not show, "
            "and the order of the models may be chance."
        )
    elif groups < MIN_EVENTS:
        text = f"There are too few events for firm conclusions: one level occurs for only {groups} of {sample.group}."
    else:
        return []
    return [Finding(text, "warning")]
