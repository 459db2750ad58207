import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fleetrisk.config.search import Search
from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.journal import Journal, kept_in
from fleetrisk.evaluate.loop import Candidate, Experiment
from studies.crashes import crashes, sample_of


def search(folder, killed_at=None):
    """Its results, how many tasks it ran, and how many fits it resumed."""
    data, started = sample_of(crashes(300)).scoring, []

    def spread(function, jobs, *shared):
        for job in jobs:
            started.append(job)
            if len(started) == killed_at:
                os.kill(os.getpid(), signal.SIGKILL)
            yield function(job, *shared)

    with kept_in(folder) as journal:
        experiment = Experiment.prepare(data, stratified_folds(data.target, data.groups, 2, 0), 0, spread)
        results = experiment.cross_validate([Candidate("svm"), Candidate("knn")], Search(trials=6))
    return results, len(started), journal.resumed


def test_a_process_killed_in_a_guided_round_resumes_to_the_same_answer(tmp_path):
    victim = subprocess.run(
        [sys.executable, "-m", "evaluate.test_resume", tmp_path / "fits"], cwd=Path(__file__).parents[1], check=False
    )
    assert victim.returncode == -signal.SIGKILL
    (resumed, rest, kept), (whole, tasks, _) = search(tmp_path / "fits"), search(tmp_path / "other")
    assert kept >= 17 and rest <= tasks - 17  # all that had finished, but for preparing the two folds
    assert resumed.choices == whole.choices
    for (_, first), (_, second) in zip(resumed.predictions, whole.predictions, strict=True):
        assert first.probabilities.tolist() == second.probabilities.tolist()


def test_only_fits_of_an_earlier_run_count_as_resumed_and_only_once(tmp_path):
    first, second = Journal(tmp_path), Journal(tmp_path)
    first.put("fit", {"loss": 1.0})
    assert first.get("fit") == second.get("fit") == second.get("fit") == {"loss": 1.0}
    assert (first.resumed, second.resumed) == (0, 1)


def test_a_package_that_an_import_adds_to_the_path_does_not_lose_the_fits(tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt), kept_in(tmp_path / "fits") as journal:
        journal.put("fit", {"loss": 1.0})
        raise KeyboardInterrupt
    (tmp_path / "vendored-1.dist-info").mkdir()
    (tmp_path / "vendored-1.dist-info/METADATA").write_text("Name: vendored\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with kept_in(tmp_path / "fits") as journal:
        assert journal.get("fit") == {"loss": 1.0}


if __name__ == "__main__":
    search(Path(sys.argv[1]), killed_at=20)
