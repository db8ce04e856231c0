"""`python -m benchmarks.reading`: `irtjax.read` beside `pandas.read_csv`, on simulated files."""

import tempfile
import time
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd

import irtjax

SHAPES = (100_000, 100), (500, 5_000)
CODES = {"0/1": "01", "letters": "ABCD"}


def write(path, shape, codes, has_ids):
    cells = np.random.default_rng(0).choice(list(codes), shape).tolist()
    lines = [",".join(row) for row in ([f"q{i + 1}" for i in range(shape[1])], *cells)]
    if has_ids:
        lines = [f"{f's{n:06}' if n else 'student'},{line}" for n, line in enumerate(lines)]
    path.write_text("\n".join(lines) + "\n")


def seconds(function, path):
    started = time.perf_counter()
    function(path)
    return time.perf_counter() - started


@click.command()
@click.option("--repeats", default=5, show_default=True, help="The median of so many is shown.")
def main(repeats):
    """Time both on each file, in turn. irtjax also checks the codes and finds the IDs."""
    click.echo(f"{'file':34}{'irtjax s':>10}{'pandas s':>10}{'ratio':>8}")
    readers = irtjax.read, pd.read_csv
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "responses.csv")
        for shape, kind, has_ids in product(SHAPES, CODES, (False, True)):
            write(path, shape, CODES[kind], has_ids)
            assert irtjax.read(path).codes.shape == shape
            times = [[seconds(reader, path) for reader in readers] for _ in range(repeats)]
            ours, theirs = np.median(times, axis=0)
            title = f"{shape[0]:,} x {shape[1]:,}, {kind}" + ", IDs" * has_ids
            click.echo(f"{title:34}{ours:10.3f}{theirs:10.3f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main()
