"""Each test runs on the CPU, and on a GPU where there is one. They need only torch, NumPy, pandas and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from balance.tables import CENTRES, WEIGHTS, mixture
from fleetrisk.balance import WGANSampler
from fleetrisk.balance.wgan.judge import Judge
from fleetrisk.balance.wgan.layers import Layers
from fleetrisk.balance.wgan.recipe import Job, Recipe
from fleetrisk.balance.wgan.stack import Stack
from fleetrisk.balance.wgan.training import train

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU")
SMALL = Recipe(noise=5, generator=(12, 9), critic=(11, 7), batch_size=20, critic_steps=2, max_steps=10)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return torch.device(request.param)


def job(seed, rows=40, columns=4, **settings):
    values = np.random.default_rng(seed).normal(size=(rows, columns)).cumsum(axis=1)
    return Job(((values - values.mean(axis=0)) / values.std(axis=0)).astype(np.float32), seed, **settings)


def batches(stack, random=None):
    recipe, networks = stack.recipe, len(stack.low)
    rows = recipe.critic_steps * recipe.batch_size
    real = torch.randn(networks, rows, stack.width, generator=random).to(stack.low) * (stack.span > 0)
    noise = torch.randn(networks, rows + recipe.batch_size, recipe.noise, generator=random)
    blend = torch.rand(networks, recipe.critic_steps * recipe.penalty_rows, 1, generator=random)
    return real, noise.to(stack.low), blend.to(stack.low)


def forward(flat, sizes, inputs, slope):
    layers = Layers(sizes, flat[None])
    for weight, bias in zip(layers.weights, layers.biases, strict=True):
        outputs = inputs @ weight[0] + bias[0]
        inputs = torch.nn.functional.leaky_relu(outputs, slope)
    return outputs


@pytest.mark.parametrize("hidden", [(11,), (11, 7), (6, 5, 8)])
def test_steps_equal_those_of_autograd_and_torch_s_adam(device, hidden):
    recipe = replace(SMALL, critic=hidden, generator=hidden)
    jobs = [job(0, penalty=10), job(1, columns=2, learning_rate=5e-3, penalty=0.5)]
    stack, random = Stack(jobs, recipe, device), torch.Generator().manual_seed(0)
    stack.critic.weights[-1].mul_(5)  # so that slopes lie on both sides of 1
    start = [(stack.generator.flat[at].cpu().double(), stack.critic.flat[at].cpu().double()) for at in range(2)]
    drawn = [batches(stack, random) for _ in range(3)]
    found = torch.stack([stack.step(*batch) for batch in drawn]).cpu().double()

    penalties = []
    for at, (own, (generator, critic)) in enumerate(zip(jobs, start, strict=True)):
        generator_adam, critic_adam = (
            torch.optim.Adam([flat.requires_grad_()], own.learning_rate, (0.0, 0.9)) for flat in (generator, critic)
        )
        low, span = stack.low[at].cpu(), stack.span[at].cpu()
        for step, batch in enumerate(drawn):
            reals, noise, blends = (part[at].cpu().double() for part in batch)
            *fakes, last = (low + span * forward(generator, stack.generator.sizes, noise, 0).sigmoid()).split(20)
            for real, fake, blend in zip(reals.split(20), fakes, blends.split(16), strict=True):
                between = torch.lerp(real[:16], fake[:16].detach(), blend).requires_grad_()
                scores = [forward(critic, stack.critic.sizes, rows, 0.2) for rows in (real, fake.detach(), between)]
                [slopes] = torch.autograd.grad(scores[2].sum(), between, create_graph=True)
                penalties.append(own.penalty * (slopes.norm(dim=1) - 1).relu().square().mean())
                [critic.grad] = torch.autograd.grad(scores[1].mean() - scores[0].mean() + penalties[-1], critic)
                critic_adam.step()
            loss = -forward(critic, stack.critic.sizes, last, 0.2).mean()
            [generator.grad] = torch.autograd.grad(loss, generator)
            generator_adam.step()
            assert float(found[step, at, 0] + found[step, at, 2]) == pytest.approx(penalties[-1].item(), 0.02, 1e-4)
        # Where a gradient cancels, Adam magnifies its rounding, so a few biases may differ.
        for ours, theirs in ((stack.generator, generator), (stack.critic, critic)):
            torch.testing.assert_close(ours.gradient.flat[at].cpu().double(), theirs.grad, atol=5e-3, rtol=0.02)
            assert ((ours.flat[at].cpu() - theirs).abs() < 1e-4).double().mean() > 0.9
    assert max(penalties) > 0.01


def test_a_network_learns_the_same_whichever_others_share_its_stack(device):
    [alone] = train([job(1)], SMALL, device)
    _, shared, _ = train([job(0, 7, 9, learning_rate=0.01), job(1), job(2, 90, 2, penalty=1)], SMALL, device)
    np.testing.assert_allclose(shared.weights, alone.weights, atol=2e-3)
    np.testing.assert_allclose(shared.history[:, 3:], alone.history[:, 3:], atol=0.01)


def test_a_finished_network_leaves_and_the_rest_go_on_as_before(device, monkeypatch):
    sizes, step = [], Stack.step
    monkeypatch.setattr(Stack, "step", lambda stack, *batch: sizes.append(len(batch[0])) or step(stack, *batch))
    recipe = replace(SMALL, max_steps=200, patience=50, min_nearest_ratio=0)
    idle, learning = train([job(0, learning_rate=1e-9), job(1, learning_rate=1e-3)], recipe, device)
    assert (idle.steps, learning.steps) == (100, 200)
    assert sizes == [2] * 100 + [1] * 100
    [alone] = train([job(1, learning_rate=1e-3)], recipe, device)
    assert learning.badness == pytest.approx(alone.badness, rel=0.1)


def test_it_keeps_the_modes_and_correlations_of_a_mixture(device):
    real, real_mode = mixture(2000)
    sampler = WGANSampler(sampling_strategy={0: 6000}, max_steps=1500, random_state=0, device=str(device))
    made = sampler.fit_resample(np.r_[real, real[:9] + 20], np.r_[np.zeros(2000, int), np.ones(9, int)])[0][2009:]
    distances = np.linalg.norm(made[:, None] - CENTRES, axis=2)
    # The centres are over 10 apart. Within them, the first two columns correlate by 0.8, -0.8 and 0.
    mode, inside = distances.argmin(axis=1), distances.min(axis=1) < 3
    assert inside.mean() > 0.96
    np.testing.assert_allclose(np.bincount(mode) / len(mode), WEIGHTS, atol=0.03)
    np.testing.assert_allclose(np.corrcoef(made.T), np.corrcoef(real.T), atol=0.05)
    for k in range(3):
        own = made[inside & (mode == k)]
        np.testing.assert_allclose(own.mean(axis=0), CENTRES[k], atol=0.2)
        np.testing.assert_allclose(own.std(axis=0), 0.7, atol=0.15)
        assert np.corrcoef(own[:, :2].T)[0, 1] == pytest.approx(np.corrcoef(real[real_mode == k, :2].T)[0, 1], abs=0.25)


def test_a_seed_repeats_its_rows_and_leaves_torch_as_it_was(device):
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    values, mode = mixture(200)
    first, again, other = (
        WGANSampler(max_steps=5, random_state=seed, device=str(device)).fit_resample(values, mode == 2)[0]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before


def test_steps_and_checks_read_no_value_and_keep_to_their_device():
    """Tensors on the meta device hold no values, and do not mix with the CPU's."""
    meta, jobs = torch.device("meta"), [job(0), job(1, columns=3)]
    stack, judge = Stack(jobs, SMALL, meta), Judge(jobs, SMALL.noise, 4, meta)
    assert stack.step(*batches(stack)).shape == (2, 3)
    for part in (stack, judge):
        part.keep(torch.tensor([1], device=meta))
    results = torch.cat([stack.step(*batches(stack)), judge.rate(stack.average)], dim=1)
    assert (results.shape, results.device) == ((1, 5), meta)


@needs_gpu
def test_a_step_never_waits_for_the_gpu():
    stack = Stack([job(seed) for seed in range(30)], Recipe(), torch.device("cuda"))
    batch = batches(stack)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = stack.step(*batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses.isfinite().all()
