"""`python -m benchmarks.ceiling`: how close a pass over the data is to what the machine can do.

A pass cannot take less than its products at the rate of a large matrix product, plus one
exponential for each person and node, plus one reading of its codes.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import jax
import numpy as np

import irtjax
from benchmarks.workloads import HEADLINE, WORKLOADS, simulate
from irtjax.estimators import loop, run
from irtjax.model.likelihood import has_one_statistic
from irtjax.numerics.cores import n_cores
from irtjax.numerics.programs import on_host


def least_time(function, repeats=15):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        jax.block_until_ready(function())
        times.append(time.perf_counter() - started)
    return min(times)


def rates():
    """For all cores, in float32: operations of a product, exponentials, and bytes, a second."""
    square, small = np.ones((2000, 2000), np.float32), np.full(8192, -1, np.float32)
    large = np.array_split(np.ones(2**28, np.int8), n_cores())
    repeated = jax.jit(lambda x: jax.lax.fori_loop(0, 1000, lambda _, y: -jax.numpy.exp(y), x))
    squares = square, jax.numpy.asarray(square)
    with ThreadPoolExecutor() as pool:
        reading = least_time(lambda: list(pool.map(np.max, large)))
    return np.array(
        [
            2 * 2000**3 / min(least_time(lambda x=x: x @ x) for x in squares),
            n_cores() * 1000 * small.size / least_time(lambda: repeated(small)),
            2**28 / reading,
        ]
    )


def work(table, data, is_rough):
    """In the units of `rates`. Each product is made twice, for the posterior and for the counts."""
    shards, n_nodes, total = getattr(data, "shards", data), len(table.theta), np.zeros(3)
    n_fine = len(table.log_weights)
    for chunks, n_rows in zip(shards.parts, shards.sizes, strict=True):
        n_items, n_features = chunks.codes.shape[1], len(chunks.features.items)
        if is_rough and has_one_statistic(table, chunks):
            total += n_rows * np.array([4 * n_features, 0, n_items])
            continue
        products = n_features + n_nodes if table.linear else n_features * n_nodes
        products += n_nodes * (
            n_items * (not chunks.features.complete) + n_fine * (n_fine > n_nodes)
        )
        total += n_rows * np.array([4 * products, n_fine, n_items])
    return total


@on_host
def measure(responses, model, ceiling):
    with patch.object(run, "iterate", wraps=loop.iterate) as iterate:
        irtjax.fit(responses, model, missing=-1, se=False)
    whole = least_time(lambda: irtjax.fit(responses, model, missing=-1, se=False).loglik, 5)
    _, _, grid, data, settings, state = iterate.call_args_list[0].args
    table = loop.tabulate(state.items, state.population, grid)
    taken = least_time(lambda: data.expect(table, settings.like))
    dtype = np.dtype(np.float32 if settings.like is None else float)
    each = work(table, data, settings.like is None)
    least = (each * [dtype.itemsize / 4, dtype.itemsize / 4, 1] / ceiling).sum()
    return (
        f"{iterate.call_count:7}{dtype.name:>9}{1e3 * taken:9.2f}{1e3 * least:10.3f}"
        f"{least / taken:8.0%}{1e3 * whole:8.0f}"
    )


def main():
    ceiling = rates()
    print("{:.0f} GFLOP/s, {:.1f} G exponentials/s, {:.0f} GB/s".format(*ceiling / 1e9))
    print(f"{'':10} passes    first  pass ms  least ms   share  fit ms")
    for name in HEADLINE:
        workload = WORKLOADS[name]
        print(f"{name:10}{measure(simulate(workload, 0), workload.model, ceiling)}", flush=True)


if __name__ == "__main__":
    main()
