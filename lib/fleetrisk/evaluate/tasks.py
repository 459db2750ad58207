"""Runs jobs on folds: each travels with its own fold alone, is kept when finished, and may fail by itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fleetrisk import progress
from fleetrisk.errors import FleetriskError
from fleetrisk.evaluate.fitting import Candidate
from fleetrisk.evaluate.journal import Entry, Journal, digest
from fleetrisk.evaluate.preparation import PreparedFold
from fleetrisk.models.catalogue import code_of
from fleetrisk.parallel import Map, WithGpu

GPU_SHARE = 0.25
"""A booster on a study's rows fills no GPU."""

Task = Callable[[Any, PreparedFold, int], Entry]


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, FleetriskError) else f"{type(error).__name__}: {error}"


def _guarded(task: Task, job: Any, fold: PreparedFold, seed: int) -> Entry:
    try:
        return task(job, fold, seed)
    except Exception as error:  # whatever sinks one model must not sink the others
        return {"failure": reason_of(error)}


def _candidates_in(job: Any) -> list[Candidate]:
    return [part for part in (job if isinstance(job, tuple) else [job]) if isinstance(part, Candidate)]


@dataclass(frozen=True)
class Runner:
    spread: Map
    seed: int
    journal: Journal

    def __call__(self, title: str, task: Task, jobs: Sequence[tuple[Any, PreparedFold]]) -> list[Entry]:
        """Each job's `task(job, fold, seed)`. A job that fails gives `{"failure": reason}`, and is not kept."""
        code = [code_of(model) for model in sorted({own.model for job, _ in jobs for own in _candidates_in(job)})]
        context = digest(task.__module__, task.__name__, "".join(code), self.seed)
        keys = [digest(context, job, fold.identity) for job, fold in jobs]
        done = {key: entry for key in dict.fromkeys(keys) if (entry := self.journal.get(key))}
        batches: dict[tuple[str, bool], dict[str, Any]] = defaultdict(dict)
        for key, (job, fold) in zip(keys, jobs, strict=True):
            if key not in done:
                batches[fold.identity, any(candidate.wants_gpu for candidate in _candidates_in(job))][key] = job

        folds, guarded = {fold.identity: fold for _, fold in jobs}, partial(_guarded, task)
        # Every batch is sent before any is awaited, so that no worker idles.
        running: list[tuple[str, Iterator[Entry]]] = []
        for (identity, gpu), batch in batches.items():
            function = WithGpu(guarded, GPU_SHARE) if gpu else guarded
            results = self.spread(function, list(batch.values()), folds[identity], self.seed)
            running += [(key, results) for key in batch]
        total = len(done) + len(running)
        with progress.step(title) as update:
            for key, results in running:
                try:
                    done[key] = next(results)
                except FleetriskError as error:  # its worker died
                    done[key] = {"failure": str(error)}
                if "failure" not in done[key]:
                    self.journal.put(key, done[key])
                update(len(done), total)
        return [done[key] for key in keys]
