"""A first study of crash tables."""

import re

import pyarrow as pa

from fleetrisk.config.names import column_name
from fleetrisk.config.sources import ClaimTerms
from fleetrisk.intake.groups import Group
from fleetrisk.intake.proposal import Block, Setting, listed, question
from fleetrisk.intake.vocabulary import candidates
from fleetrisk.sources.formats import MISSING
from fleetrisk.sources.text import trimmed

_MOST_LEVELS = 12
_IN_ORDER = (
    "none|no|uninjured|unhurt|no_(apparent_)?injury|pdo|(property_)?damage_only|not_severe",
    "possible(_injury)?",
    "(slight|minor|light|non_incapacitating)(_injury)?|yes",
    "moderate|general",
    "(serious|severe|major|incapacitating)(_injury)?",
    "fatal(_injury)?|killed",
)


def table_study(tables: dict[str, Group]) -> Block:
    """Of the first table."""
    name, *others = tables
    group = tables[name]
    spelt = _in_sql(name)
    block = {
        "kind": Setting("classifiers", "or loss_level, factors, hierarchical, moderation"),
        "query": Setting(f"SELECT * FROM {spelt}", "Spark SQL" + (f"; it may join {listed(others)}" if others else "")),
    }

    def named(ours: str) -> list[str]:
        return [header for rank in candidates(ours, group.columns) for header in rank]

    if target := _severity(group):
        block["target"] = Setting(column_name(target), "it has the name of a severity", assumed=True)
        block["levels"] = _levels(group.columns[target].values)
    elif amounts := named("amount"):
        block |= _by_amount(spelt, _in_sql(column_name(amounts[0])))
    else:
        few = [one.name for one in group.columns.values() if _may_be_levels(one.values)]
        block["target"] = question(f"the column of severity, perhaps among {listed(few[::-1])}")
        block["levels"] = question("its values in brackets, from least to most severe")
    for crash in named("crash")[:1]:
        if len((keys := group.columns[crash].values).unique()) < len(keys):
            block["group"] = Setting(column_name(crash), "rows that share it stay in one fold")
    if weights := named("weight"):
        note = f"if {weights[0]} is a survey's, give `weights` instead"
        block["exclude"] = Setting([column_name(weights[0])], note, assumed=True)
    block["categorical"] = Setting([], "list the columns whose numbers are codes")
    return block


def _in_sql(name: str) -> str:
    """The name is one that `column_name` has made."""
    return name if re.fullmatch(r"[a-z]\w*", name, re.A) else f"`{name}`"


def _by_amount(table: str, amount: str) -> Block:
    terms = ClaimTerms()
    level = f"IF({amount} < {terms.minor_below:g}, 'minor', IF({amount} > {terms.major_above:g}, 'major', 'general'))"
    query = f"SELECT * EXCEPT ({amount}), {level} AS loss_level FROM {table} WHERE {amount} > 0"
    note = "the two thresholds are the defaults, which suit yuan. Leave out any other column that follows from the loss"
    return {"kind": Setting("loss_level"), "query": Setting(query, note, assumed=True)}


def promise(group: Group) -> tuple[bool, int]:
    """Highest for a table with a column of severity, and among those for the longest."""
    return _severity(group) is not None, max(len(column.values) for column in group.columns.values())


def _severity(group: Group) -> str | None:
    named = (header for rank in candidates("severity", group.columns) for header in rank)
    return next((header for header in named if _may_be_levels(group.columns[header].values)), None)


def _may_be_levels(cells: pa.Array) -> bool:
    return not pa.types.is_nested(cells.type) and 1 < len(cells.drop_null().unique()) <= _MOST_LEVELS


def _levels(cells: pa.Array) -> Setting:
    """Codes run either way, and some stand for unknown, so only words are put in order."""
    values = sorted(set(trimmed(cells.unique(), MISSING).drop_null().to_pylist()))
    ranks = {
        at: value for value in values for at, words in enumerate(_IN_ORDER) if re.fullmatch(words, column_name(value))
    }
    if len(ranks) == len(values) > 1:
        return Setting([ranks[at] for at in sorted(ranks)], "from least to most severe")
    return question(
        f"in brackets, from least to most severe, out of the sample's {listed(values)}; the query must drop any other"
    )
