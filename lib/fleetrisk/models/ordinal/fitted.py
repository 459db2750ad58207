"""A fitted linear-cuts model without its data: all that prediction and the table of coefficients need."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fleetrisk.errors import InputError
from fleetrisk.models.ordinal.design import Design, blocks
from fleetrisk.models.ordinal.inference import wald_table
from fleetrisk.models.ordinal.labels import one_per_row, recode, some
from fleetrisk.models.ordinal.links import LINKS, per_level
from fleetrisk.models.ordinal.quadrature import for_shift
from fleetrisk.models.ordinal.sample import cut_names
from fleetrisk.models.ordinal.thresholds import LinearCuts, uncrossed


@dataclass
class Fitted:
    link: str
    design: Design
    levels: list[Any]
    present: np.ndarray
    form: LinearCuts
    params: np.ndarray
    """Standardised, and followed by the group standard deviation if there are groups."""
    covariance: np.ndarray | None = None
    degrees: int | None = None
    loose: list[int] = field(default_factory=list)
    """Parameters that the data do not bound."""
    group_labels: list[Any] = field(default_factory=list)
    group_effects: np.ndarray = field(default_factory=lambda: np.empty((3, 0)))
    """Rows: mode, standard deviation, mean."""
    thin: list[int] = field(default_factory=list)
    """Parameters that rest on too few units for a sandwich error."""
    between: list[int] = field(default_factory=list)
    """Design columns that are constant within each group."""

    @property
    def group_sd(self) -> float:
        return float(self.params[-1]) if self.group_labels else 0.0

    @cached_property
    def to_raw(self) -> np.ndarray:
        """The matrix that takes parameters to the units of the user's columns."""
        form, design = self.form, self.design
        matrix = np.zeros((len(self.params) + 1,) * 2)
        slopes = np.flatnonzero(form.column_of >= 0)
        np.fill_diagonal(matrix, 1.0)
        matrix[slopes, slopes] = 1 / design.scale[form.column_of[slopes]]
        for position in form.position:
            used = position[1:] < form.size
            matrix[position[0], position[1:][used]] = (design.centre / design.scale)[used]
        return matrix[:-1, :-1]

    def describe(self) -> pd.DataFrame:
        """What each parameter is, and where it stands in a table: thresholds, then slopes in the order of X."""
        form, cuts = self.form, cut_names(self.levels, self.present)
        feature_of = {column: name for name, span in self.design.spans.items() for column in span}
        rows: list[tuple[str, str, str | None, str | None, int]] = []
        rows += [(cut, "threshold", None, cut, at) for cut, at in zip(cuts, form.position[:, 0], strict=True)]
        for column, term in enumerate(self.design.terms):
            positions, feature = form.position[:, 1 + column], feature_of[column]
            if column in form.free:
                rows += [(f"{term}:{cut}", "slope", feature, cut, at) for cut, at in zip(cuts, positions, strict=True)]
            else:
                rows.append((term, "slope", feature, None, positions[0] if column in form.parallel else -1))
        if self.group_labels:
            rows.append(("group_sd", "group_sd", None, None, form.size))
        return pd.DataFrame(rows, columns=["term", "kind", "feature", "cut", "position"]).set_index("term")

    def raw_covariance(self) -> np.ndarray:
        """With NaN for what has no standard error."""
        if self.covariance is None:
            return np.full(self.to_raw.shape, np.nan)
        covariance = self.to_raw @ self.covariance @ self.to_raw.T
        unknown = self.loose + self.thin + [self.form.size] * (bool(self.group_labels) and not self.group_sd)
        covariance[unknown, :] = covariance[:, unknown] = np.nan
        return covariance

    def table(self, level: float) -> pd.DataFrame:
        terms = self.describe()
        position = terms.pop("position").to_numpy()
        estimate = np.append(self.to_raw @ self.params, np.nan)[position]
        error = np.append(np.sqrt(np.diag(self.raw_covariance())), np.nan)[position]
        of_groups = np.isin(np.append(self.form.column_of, (-2, -2))[position], (-1, *self.between))
        table = self.tests(estimate, error, of_groups, level).set_axis(terms.index)
        flagged = [position < 0, np.isin(position, self.loose), np.isin(position, self.thin)]
        note = np.select(flagged, ["left out", "separated", "too few units"], "")
        return table.assign(**{name: terms[name].to_numpy() for name in terms}, note=note)

    def tests(self, estimate: np.ndarray, error: np.ndarray, of_groups: Any, level: float) -> pd.DataFrame:
        """What only differences between groups can tell is tested as in a regression of the group means.

        Maximum likelihood divides their variance by the number of groups, where that regression has fewer degrees.
        """
        if self.degrees is not None or not self.group_labels:
            return wald_table(estimate, error, self.degrees, level)
        groups = len(self.group_labels)
        left = groups - 1 - len(self.between) if groups > 1 + len(self.between) else np.nan
        degrees, widen = np.where(of_groups, left, np.inf), np.where(of_groups, np.sqrt(groups / left), 1)
        return wald_table(estimate, error, degrees, level, widen)

    def effects_for(self, groups: Any, rows: int, plug_in: bool) -> tuple[np.ndarray, np.ndarray]:
        """The mean effect in each row's group, or with `plug_in` the most likely, and its standard deviation."""
        if groups is None:
            return np.zeros(rows), np.full(rows, self.group_sd)
        if not self.group_labels:
            raise InputError("groups were given, but the model was fitted without any. Leave them out, or refit.")
        place, strangers = recode(one_per_row(groups, "groups", rows), self.group_labels)
        if strangers and (place < 0).all() and isinstance(strangers[0], str) != isinstance(self.group_labels[0], str):
            raise InputError(
                f"groups are like {some(strangers, 1)} here and were like {some(self.group_labels, 1)} in the fit. "
                "Give them the same type."
            )
        mode, sd, mean = self.group_effects
        return np.append(mode if plug_in else mean, 0.0)[place], np.append(sd, self.group_sd)[place]

    def cumulative(self, x: np.ndarray, effect: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """P(y <= level) at each cut, averaged over a normal group effect."""
        z, link = uncrossed(self.form.at(self.params, x))[0] - effect, LINKS[self.link]
        rule = for_shift(self.group_sd if sd.any() else 0.0)
        total = sum(weight * link.distribution(z - sd * node)[0] for node, weight in zip(*rule, strict=True))
        return np.minimum(np.maximum.accumulate(total), 1.0)

    def probabilities(self, X: Any, groups: Any, plug_in: bool, unseen: str) -> np.ndarray:
        columns, count = self.design.read(X, unseen)
        effect, sd = self.effects_for(groups, count, plug_in)
        chances = np.zeros((count, len(self.levels)))
        for rows in blocks(0, count):
            cumulative = self.cumulative(self.design.block(columns, rows), effect[rows], sd[rows] * (not plug_in))
            chances[rows, self.present] = per_level(cumulative).T
        return chances

    def to_dict(self) -> dict[str, Any]:
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        stored |= {name: value.tolist() for name, value in stored.items() if isinstance(value, np.ndarray)}
        form = asdict(self.form) | {"parallel": list(self.form.parallel), "free": list(self.form.free)}
        return stored | {"design": self.design.to_dict(), "form": form}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Fitted:
        form = stored["form"] | {name: tuple(stored["form"][name]) for name in ("parallel", "free")}
        arrays = ("present", "params", "covariance", "group_effects")
        restored: dict[str, Any] = stored | {
            name: np.array(stored[name]) for name in arrays if stored[name] is not None
        }
        restored.update(design=Design.from_dict(stored["design"]), form=LinearCuts(**form))
        return cls(**restored)
