"""The WGAN as an over-sampler, with imbalanced-learn's contract but no need of that library."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from fleetrisk.balance.wgan.families import are_shares, sums_to_one
from fleetrisk.balance.wgan.layout import Layout
from fleetrisk.balance.wgan.parents import Parents
from fleetrisk.balance.wgan.recipe import Job, Recipe
from fleetrisk.balance.wgan.results import Order, fulfil
from fleetrisk.balance.wgan.tables import Table, repeated
from fleetrisk.balance.wgan.targets import Target
from fleetrisk.balance.wgan.training import find_device, train
from fleetrisk.errors import InputError

MOST_CLASSES = 100
"""Each has a network, so many more would be a target that was meant to be banded."""


class WGANSampler(OneToOneFeatureMixin, BaseEstimator):
    """Adds rows to the rarer classes from a WGAN-GP for each, all trained as one computation on a CPU or GPU.

    Numbers are generated. Categories, flags and gaps come from the nearest real row of the class.

    Parameters
    ----------
    sampling_strategy : as for imbalanced-learn's over-samplers. By default every class is filled to the largest.
    categorical_features : number columns that are really codes, by name, position or mask. All others always are.
    families : lists of columns that sum to 1. "auto" finds them.
    noise, generator, critic : the size of the noise, and the widths of the hidden layers.
    batch_size, critic_steps, learning_rate, penalty : of WGAN-GP.
    max_steps, patience : a network stops after `max_steps`, or `patience` steps without a gain in quality.
    min_nearest_ratio : it also stops once its rows are this much nearer to real rows than those are to each other.
    device : "auto" takes a CUDA GPU where torch sees one.
    threads : of the CPU. More than one helps only on idle cores.

    Attributes
    ----------
    sampling_strategy_ : the rows added to each class.
    families_ : the columns that were kept summing to 1.
    quality_ : a row for each class that got new rows.
    history_ : each network's losses and quality at every check.
    """

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        random_state: int | np.random.RandomState | None = None,
        categorical_features: Sequence[Any] | None = None,
        families: str | Sequence[Sequence[Any]] = "auto",
        noise: int = Recipe.noise,
        generator: Sequence[int] = Recipe.generator,
        critic: Sequence[int] = Recipe.critic,
        batch_size: int = Recipe.batch_size,
        critic_steps: int = Recipe.critic_steps,
        learning_rate: float = Job.learning_rate,
        penalty: float = Job.penalty,
        max_steps: int = Recipe.max_steps,
        patience: int = Recipe.patience,
        min_nearest_ratio: float = Recipe.min_nearest_ratio,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.families = families
        self.noise = noise
        self.generator = generator
        self.critic = critic
        self.batch_size = batch_size
        self.critic_steps = critic_steps
        self.learning_rate = learning_rate
        self.penalty = penalty
        self.max_steps = max_steps
        self.patience = patience
        self.min_nearest_ratio = min_nearest_ratio
        self.device = device
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Self:
        """As in imbalanced-learn, this only checks the input and works out `sampling_strategy_`."""
        self._read(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The real rows as they were, and then each class's new ones."""
        table, target, wanted = self._read(X, y)
        recipe, device, layout = Recipe.of(self), find_device(self.device), self._layout(table)
        *seeds, seed = check_random_state(self.random_state).randint(2**31 - 1, size=len(target.classes) + 1).tolist()
        places = [np.flatnonzero(target.codes == k) for k in range(len(target.classes))]
        real = [table.values[own] for own in places]
        parents = {k: Parents(real[k], layout, seeds[k]) for k, count in wanted.items() if count}
        jobs = {
            k: Job(p.scores, p.seed, self.learning_rate, self.penalty) for k, p in parents.items() if p.needs_network
        }
        trained = dict(zip(jobs, train(list(jobs.values()), recipe, device, self.threads), strict=True))
        orders = {k: Order(parents[k], trained.get(k), wanted[k]) for k in parents}
        results = fulfil(orders, real, recipe, target.ordered, seed)

        self.families_ = [table.frame.columns[layout.numbers[own]].tolist() for own, whole in layout.families if whole]
        self.quality_, self.history_ = (
            frame.assign(level=[target.classes[k] for k in frame["level"]])
            for frame in (results.quality, results.history)
        )
        lenders = np.concatenate([places[0][:0], *(places[k][own] for k, own in results.lenders.items())])
        values = np.concatenate([table.values[:0], *results.rows.values()])
        return table.extended(lenders, layout.numbers, values), repeated(y, lenders)

    def _read(self, X: Any, y: Any) -> tuple[Table, Target, dict[int, int]]:
        self._check_settings()
        table, target = Table(X, () if self.categorical_features is None else self.categorical_features), Target(y)
        if len(table.values) != len(target.codes):
            raise InputError(f"X has {len(table.values)} rows, but y has {len(target.codes)}")
        wanted = target.wanted(self.sampling_strategy)
        if (classes := np.count_nonzero(list(wanted.values()))) > MOST_CLASSES:
            raise InputError(
                f"{classes} classes would get new rows, and the limit is {MOST_CLASSES}: "
                "band y, or name fewer in sampling_strategy"
            )
        validate_data(self, table.original, skip_check_array=True)
        self.sampling_strategy_ = {target.classes[k]: count for k, count in wanted.items()}
        return table, target, wanted

    def _check_settings(self) -> None:
        def counts(value: Any) -> bool:
            return isinstance(value, Integral) and int(value) >= 1

        for name in ("noise", "batch_size", "critic_steps", "max_steps", "patience", "threads"):
            if not counts(value := getattr(self, name)):
                raise InputError(f"{name} is {value!r}, but must be a whole number from 1")
        for name in ("generator", "critic"):
            if not (np.ndim(value := getattr(self, name)) == 1 and len(value) and all(map(counts, value))):
                raise InputError(f"{name} is {value!r}, but must list the widths of its hidden layers")
        for name in ("learning_rate", "penalty"):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < np.inf):
                raise InputError(f"{name} is {value!r}, but must be a number above 0")
        if not (isinstance(self.min_nearest_ratio, Real) and 0 <= self.min_nearest_ratio <= 1):
            raise InputError(f"min_nearest_ratio is {self.min_nearest_ratio!r}, but must be from 0 to 1")
        try:
            check_random_state(self.random_state)
        except ValueError as error:
            raise InputError(f"random_state must be a seed, a RandomState or None: {error}") from None

    def _layout(self, table: Table) -> Layout:
        names = list(table.frame.columns)
        if isinstance(self.families, str) and self.families == "auto":
            return Layout.of(table.values, table.categorical, names)
        if isinstance(self.families, str) or not isinstance(self.families, Iterable):
            raise InputError(f"families is {self.families!r}: use 'auto', lists of columns, or [] for none")
        families, taken = [table.places(members, "families") for members in self.families], list(table.categorical)
        for members in families:
            shares, shown = table.values[:, members], [names[place] for place in members]
            if len(set(members) - set(taken)) < len(members):
                raise InputError(f"families: {shown} holds a category, or a column that was named before")
            if not (are_shares(shares).all() and sums_to_one(shares)):
                raise InputError(f"families: {shown} are not shares that sum to 1 in every row of X")
            taken += members
        return Layout.of(table.values, table.categorical, names, families)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = "sampler", True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
