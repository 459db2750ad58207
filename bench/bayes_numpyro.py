"""The peer of bayes.py: the same model and priors in plain NumPyro. It needs nothing of fleetrisk.

It is written as an experienced user would: centred predictors, non-centred effects, and JAX's fast 32-bit floats.
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import ndtr
from numpyro.distributions import HalfNormal, Normal
from numpyro.infer import MCMC, NUTS


def model(x: jax.Array, y: jax.Array, crash: jax.Array, crashes: int) -> None:
    columns = x.shape[1]
    beta_0 = numpyro.sample("beta_0", Normal(0, 5))
    beta = numpyro.sample("beta", Normal(0, 2.5).expand([columns]))
    alpha_0 = numpyro.sample("alpha_0", Normal(0, 1))
    alpha_sd = numpyro.sample("alpha_sd", HalfNormal(0.25))
    alpha = numpyro.deterministic("alpha", alpha_sd * numpyro.sample("alpha_raw", Normal().expand([columns])))
    sigma = numpyro.sample("sigma", HalfNormal(0.5))
    effect = sigma * numpyro.sample("effect_raw", Normal().expand([crashes]))
    propensity = beta_0 + x @ beta
    gap = jnp.exp(alpha_0 + x @ alpha + effect[crash])
    hurt, badly = ndtr(propensity), ndtr(propensity - gap)
    chance = jnp.where(y == 0, 1 - hurt, jnp.where(y == 1, hurt - badly, badly))
    numpyro.factor("y", jnp.log(jnp.maximum(chance, 1e-30)).sum())


if __name__ == "__main__":
    given = np.load(sys.argv[1])
    X, crash = given["X"], given["crash"]
    started = time.perf_counter()
    sampler = MCMC(
        NUTS(model), num_warmup=300, num_samples=1000, num_chains=4, chain_method="sequential", progress_bar=False
    )
    sampler.run(
        jax.random.key(0), jnp.array(X - X.mean(axis=0)), jnp.array(given["y"]), jnp.array(crash), int(crash.max()) + 1
    )
    kept = {
        name: np.asarray(draws, dtype=float)
        for name, draws in sampler.get_samples(group_by_chain=True).items()
        if "raw" not in name
    }
    seconds = time.perf_counter() - started
    columns = [(kept[f"{name}_0"] - kept[name] @ X.mean(axis=0), kept[name]) for name in ("beta", "alpha")]
    np.savez(sys.argv[2], seconds=seconds, draws=np.dstack([*columns[0], *columns[1], kept["sigma"], kept["alpha_sd"]]))
