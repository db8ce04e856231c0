"""One sampler on one data set, in a process of its own. Its clock starts before any import."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.worker import peak_megabytes


def irtjax_draws(responses, model, kernel):
    import irtjax

    posterior = irtjax.sample(irtjax.fit(responses, model), kernel=kernel, seed=0)
    return posterior.draws, posterior.seconds["sampling"]


def numpyro_draws(responses, model):
    """NUTS on the joint model, with irtjax's priors, in float32, with a chain for each core."""
    import numpyro

    n_chains = max(2, min(4, len(os.sched_getaffinity(0))))
    numpyro.set_host_device_count(n_chains)
    import jax
    from numpyro.distributions import Bernoulli, Normal
    from numpyro.infer import MCMC, NUTS, init_to_value

    n_persons, n_items = responses.shape

    def joint(responses):
        a = numpyro.sample("a", Normal(1, 2).expand([n_items]))
        intercept = numpyro.sample("intercept", Normal(0, 5).expand([n_items]))
        z = numpyro.sample("theta", Normal(0, 1).expand([n_persons]))[:, None] * a + intercept
        if model == "2pl":
            return numpyro.sample("responses", Bernoulli(logits=z), obs=responses)
        c = jax.nn.sigmoid(numpyro.sample("logit_c", Normal(-1.4, 1).expand([n_items])))
        return numpyro.sample(
            "responses", Bernoulli(c + (1 - c) * jax.nn.sigmoid(z)), obs=responses
        )

    # From its default start, a chain can settle on the mirror image of the scale.
    scores, ones = responses.sum(axis=1), np.ones(n_items)
    start = {"theta": (scores - scores.mean()) / scores.std(), "a": ones}
    start |= {"intercept": 0 * ones, "logit_c": -1.4 * ones}
    chains = MCMC(
        NUTS(joint, init_strategy=init_to_value(values=start)),
        num_warmup=500,
        num_samples=1000,
        num_chains=n_chains,
        chain_method="parallel" if jax.local_device_count() >= n_chains else "vectorized",
        progress_bar=False,
    )
    chains.warmup(jax.random.key(0), responses)
    jax.block_until_ready(chains.post_warmup_state)
    warm = time.perf_counter()
    chains.run(jax.random.key(1), responses)
    found = jax.device_get(chains.get_samples(group_by_chain=True))
    seconds = time.perf_counter() - warm
    draws = {"a": found["a"], "b": -found["intercept"] / found["a"]}
    return draws | ({"c": 1 / (1 + np.exp(-found["logit_c"]))} if model == "3pl" else {}), seconds


def main(kernel, model, folder):
    responses, started = np.load(Path(folder, "responses.npy")), time.perf_counter()
    if kernel == "numpyro":
        draws, seconds = numpyro_draws(responses, model)
    else:
        draws, seconds = irtjax_draws(responses, model, kernel)
    np.savez(
        Path(folder, "outcome.npz"),
        seconds=[time.perf_counter() - started, seconds],
        megabytes=peak_megabytes(),
        draws=np.concatenate([draws[name] for name in sorted(draws)], axis=-1, dtype=float),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
