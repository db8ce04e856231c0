"""`python -m benchmarks.scale`: time and memory on large simulated data, a process for each fit."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.entrants import HERE
from benchmarks.worker import peak_megabytes

COLUMNS = f"  {'':34}{'first s':>9}{'second s':>10}{'errors s':>10}{'scores s':>10}{'peak MB':>9}"


def parameters(n_items):
    random = np.random.default_rng(0)
    return random.lognormal(0.2, 0.3, n_items), random.normal(size=n_items)


def answers(random, a, b, n_persons):
    logits = (a * (random.normal(size=(n_persons, 1)) - b)).astype(np.float32)
    return (random.random(logits.shape, np.float32) * (1 + np.exp(-logits)) < 1).view(np.int8)


def write_wide(path, n_persons, n_items):
    """As a .npy or a Parquet file, a block at a time."""
    import pyarrow as pa
    import pyarrow.parquet

    random, (a, b), rows = np.random.default_rng(1), parameters(n_items), 10**7 // n_items
    sizes = np.diff([*range(0, n_persons, rows), n_persons])
    if path.suffix == ".npy":
        array = np.lib.format.open_memmap(path, "w+", np.int8, (n_persons, n_items))
        for part in np.split(array, sizes.cumsum()[:-1]):
            part[:] = answers(random, a, b, len(part))
        return path
    schema = pa.schema({f"item{i + 1}": pa.int8() for i in range(n_items)})
    with pyarrow.parquet.ParquetWriter(path, schema) as file:
        for size in sizes:
            file.write(pa.table(list(answers(random, a, b, size).T.copy()), schema=schema))
    return path


def write_long(path, n_persons, n_items, each):
    """Every person gets one item from each of `each` parts of the pool."""
    import pandas as pd

    random, (a, b) = np.random.default_rng(1), parameters(n_items)
    ends = np.linspace(0, n_items, each + 1).astype(int)
    items = random.integers(ends[:-1], ends[1:], (n_persons, each))
    columns = {"id": np.arange(n_persons).repeat(each), "item": items.ravel()}
    table = pd.DataFrame(columns | {"resp": answers(random, a[items], b[items], n_persons).ravel()})
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path)
    return path


def timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def fit_file(path):
    """From the file to estimates, twice; then with standard errors; then everyone's score."""
    import irtjax

    seconds = [timed(lambda: irtjax.fit(path, se=False).loglik)[1] for _ in range(2)]
    fit, with_errors = timed(lambda: irtjax.fit(path))
    assert fit.converged
    return [*seconds, with_errors, timed(fit.score)[1], peak_megabytes()]


def passes_and_chains(path):
    """The climb alone, with the data on the device, and 1,024 chains on a small test."""
    from unittest.mock import patch

    import irtjax
    from irtjax.estimators.run import Run

    climbs, climb, data = [], Run.climb, irtjax.read(path)

    def timed_climb(*arguments):
        done, seconds = timed(lambda: climb(*arguments))
        climbs.append(seconds)
        return done

    with patch.object(Run, "climb", timed_climb):
        device = [irtjax.fit(data, se=False).statistics.device for _ in range(2)][0]
    small = irtjax.fit(answers(np.random.default_rng(1), *parameters(30), 2000))
    posterior, seconds = timed(lambda: irtjax.sample(small, chains=1024, draws=100, seed=0))
    return device, climbs[-1], seconds, posterior.summary()["ess_bulk"].min()


def measure(function, path):
    code = (
        f"import json, sys; from benchmarks.scale import {function.__name__} as f; "
        "print(json.dumps(f(sys.argv[1])))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", code, path], cwd=HERE.parent))


def report(name, path):
    *seconds, megabytes = figures = measure(fit_file, path)
    print(f"  {name:33}" + "".join(f"{x:10.2f}" for x in seconds) + f"{megabytes:9.0f}", flush=True)
    return figures


def sparse(folder, scale, _):
    n = round(10**6 * scale)
    print(f"\nA long table of {n:,} x 10,000, with 30 responses each (target: 3,000 MB)\n{COLUMNS}")
    for kind in ("parquet", "csv"):
        report(kind, write_long(folder / f"long.{kind}", n, 10_000, 30))


def streamed(folder, scale, _):
    print(f"\nStreamed (target: 2,000 MB, and 12 times the time)\n{COLUMNS}")
    for kind in ("npy", "parquet"):
        few, many = (
            report(f"{kind}, {n:,} x 100", write_wide(folder / f"wide.{kind}", n, 100))
            for n in (round(10**6 * scale), round(10**7 * scale))
        )
        print(f"  Ten times the persons take {many[1] / few[1]:.1f} times as long")


def scaling(folder, scale, picture):
    from matplotlib.figure import Figure

    print(f"\nScaling, from a .npy file\n{COLUMNS}")
    series = {
        "Persons, with 100 items": [(round(10**power * scale), 100) for power in range(3, 8)],
        "Items, with 20,000 persons": [
            (round(20_000 * scale), n) for n in (10, 30, 100, 300, 1000, 3000)
        ],
    }
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for axis, (axes, title) in enumerate(
        zip(figure.subplots(1, 2, sharey=True), series, strict=True)
    ):
        sizes = np.array(series[title])[:, axis]
        files = (
            (f"{n:,} x {k:,}", write_wide(folder / "wide.npy", n, k)) for n, k in series[title]
        )
        first, second = np.array([report(*each) for each in files]).T[:2]
        axes.loglog(sizes, first, "s-", color="#E69F00", label="First call")
        axes.loglog(sizes, second, "o-", color="#0072B2", label="Second call")
        axes.loglog(sizes, second[-1] * sizes / sizes[-1], ":", color="grey", label="Proportional")
        axes.set(xlabel=title, ylabel="" if axis else "Seconds, 2PL", ylim=(0.005, None))
    figure.axes[0].legend(frameon=False)
    if picture:
        figure.savefig(picture, dpi=110)


def device(folder, scale, _):
    n = round(10**7 * scale)
    name, climb, sampling, draws = measure(passes_and_chains, write_wide(folder / "x.npy", n, 100))
    print(
        f"\nOn {name}\n  2PL, {n:,} x 100, data on the device: {climb:.2f} s (target on a GPU: 1)"
    )
    print(f"  1,024 chains on 2,000 x 30: {draws:,.0f} effective draws in {sampling:.1f} s")


PARTS = {part.__name__: part for part in (sparse, streamed, scaling, device)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--scale", default=1.0, show_default=True, help="Multiply the number of persons.")
@click.option("--picture", type=click.Path(dir_okay=False), help="A file for the plot of scaling.")
def main(names, scale, picture):
    """Run the parts NAMES, or all but `device`, which is meant for a GPU."""
    print("The data are simulated.")
    for name in names or list(PARTS)[:-1]:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder), scale, picture)


if __name__ == "__main__":
    main()
