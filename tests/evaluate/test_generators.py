import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from balance.tables import PARTITIONS, fleet
from fleetrisk.cluster import ray_map
from fleetrisk.config.wgan import Wgan
from fleetrisk.evaluate import generators, journal, stacks
from fleetrisk.evaluate.folds import stratified_folds
from fleetrisk.evaluate.generators import generate
from fleetrisk.evaluate.loop import Dataset, Experiment
from fleetrisk.parallel import WithGpu

SETTINGS = Wgan(generator=[16], critic=[16], max_steps=10, trials=4)
WANTED = [np.array([0, 300, 500]), np.array([200, 0, 0])]


def experiment_on(frame, target, **options):
    data = Dataset(frame, target, ["minor", "general", "major"], np.arange(len(target)))
    return Experiment.prepare(data, stratified_folds(target, data.groups, 5, seed=0)[:2], seed=0, **options)


def assert_same(one, other):
    np.testing.assert_equal(one.rows, other.rows)
    for name in ("quality", "history", "trials"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name))


@pytest.fixture(scope="module")
def experiment():
    return experiment_on(*fleet(156))


@pytest.fixture(scope="module")
def generated(experiment):
    return generate(experiment, SETTINGS, WANTED)


def test_each_fold_gets_its_rows_in_its_own_encoding_and_in_random_order(experiment, generated):
    for fold, rows, wanted in zip(experiment.prepared, generated.rows, WANTED, strict=True):
        assert np.bincount(rows["target"], minlength=3).tolist() == wanted.tolist()
        assert np.bincount(rows["target"][:40], minlength=3) / 40 == pytest.approx(wanted / wanted.sum(), abs=0.2)
        mean, scale = generators._units(fold.encoding)
        made, real = (
            pd.DataFrame(v, columns=fold.encoding.features) for v in (rows["values"], fold.inner.inputs.values)
        )
        for name in ("state", "insured", "limit"):
            assert set(made[name]) <= set(real[name])
        original = made * scale + mean
        np.testing.assert_allclose(original["age"], original["age"].round(), atol=1e-5)
        np.testing.assert_allclose([original[family].sum(axis=1) for family in PARTITIONS], 1, atol=1e-6)
        assert made["tonnage"].isna().any()
    quality = generated.quality
    assert quality[["fold", "level"]].values.tolist() == [[0, 1], [0, 2], [1, 0]]
    assert quality["real_rows"].tolist() == [
        *experiment.prepared[0].inner.counts[1:],
        experiment.prepared[1].inner.counts[0],
    ]
    assert quality.notna().all(axis=None)
    assert quality["lrel"].max() < 0.1


def test_each_network_takes_the_best_of_its_own_trials(generated):
    by_network = generated.trials.groupby(["fold", "level"])
    assert by_network["learning_rate"].nunique().tolist() == [4] * 3
    assert by_network["learning_rate"].first().tolist() == [SETTINGS.learning_rate] * 3
    assert by_network["badness"].idxmin().tolist() == np.flatnonzero(generated.trials["chosen"]).tolist()


def test_only_a_fold_s_inner_rows_have_a_say_in_its_rows(experiment, generated):
    fold, other = experiment.prepared
    values, target = fold.train.inputs.values.copy(), fold.train.target.copy()
    values[fold.holdout_start :], target[fold.holdout_start :] = 0, 2
    tampered = replace(fold, train=replace(fold.train, inputs=fold.encoding.expand(values), target=target), test=None)
    other = replace(other, train=replace(other.train, target=other.train.target[::-1]))
    found = generate(replace(experiment, prepared=[tampered, other]), SETTINGS, WANTED)
    np.testing.assert_equal(found.rows[0], generated.rows[0])
    assert not np.array_equal(found.rows[1]["values"], generated.rows[1]["values"], equal_nan=True)


def test_a_killed_run_resumes_from_its_finished_stacks(generated, tmp_path, monkeypatch):
    train, calls = stacks._train, []

    def dying(*arguments):
        calls.append(None)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setattr(stacks, "_train", dying)
    with pytest.raises(KeyboardInterrupt), journal.kept_in(tmp_path / "journal"):
        generate(experiment_on(*fleet(156)), SETTINGS, WANTED)
    with journal.kept_in(tmp_path / "journal") as kept:
        assert_same(generate(experiment_on(*fleet(156)), SETTINGS, WANTED), generated)
    assert (kept.resumed, len(calls)) == (7, 9)


@pytest.mark.slow
def test_ray_gives_stacks_their_share_of_a_gpu_and_the_same_rows(experiment, generated):
    granted = set()

    def placed(function):
        def run(*arguments):
            import ray

            return ray.get_runtime_context().get_assigned_resources().get("GPU", 0), function(*arguments)

        return replace(function, function=run) if isinstance(function, WithGpu) else run

    with ray_map(workers=2, gpus=1) as spread:

        def watched(function, jobs, *shared):
            for share, result in spread(placed(function), jobs, *shared):
                granted.add((getattr(function, "function", function).__name__, share))
                yield result

        on_ray = replace(experiment, run=replace(experiment.run, spread=watched))
        assert_same(generate(on_ray, SETTINGS, WANTED), generated)
        for share in (1, 0):
            generate(on_ray, SETTINGS.model_copy(update={"gpu_share": share, "trials": 1}), [[0, 1, 0], [0, 0, 0]])
    assert {share for name, share in granted if name == "_train"} == {0.5, 1, 0}
    assert {share for name, share in granted if name in ("_real_rows", "_synthesise")} == {0}


def test_a_table_without_numbers_gets_real_rows_of_the_level_again():
    frame, target = fleet(156)
    experiment = experiment_on(frame[["state", "insured"]], target)
    generated = generate(experiment, SETTINGS, [np.array([0, 0, 3000]), np.zeros(3, int)])
    real = experiment.prepared[0].inner
    made, real = (
        pd.DataFrame(v).value_counts(normalize=True)
        for v in (generated.rows[0]["values"], real.inputs.values[real.target == 2])
    )
    assert made.to_dict() == pytest.approx(real.to_dict(), abs=0.03)
    assert generated.rows[1]["values"].shape == (0, 2)
    assert generated.quality["steps"].tolist() == [0]
    assert generated.history.empty and generated.trials.empty


def test_a_long_history_is_thinned_and_keeps_its_end():
    history = pd.DataFrame({"level": [0] * 100 + [1] * 3, "step": [*range(1, 101), 1, 2, 3]})
    assert generators._thinned(history)["step"].tolist() == [*range(1, 101, 3), 1, 2, 3]


@pytest.mark.parametrize(("networks", "sizes"), [(1, [1]), (3, [2, 1]), (15, [4, 4, 4, 3]), (9, [3, 2, 2, 2])])
def test_stacks_keep_two_workers_busy(networks, sizes):
    assert [len(places) for places in stacks.split(networks, 4)] == sizes


def test_the_driver_does_not_import_torch():
    script = "import sys, fleetrisk.evaluate.generators; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
