"""`python -m benchmarks.startup FILE KEY`: whole processes, from a CSV to items and scores."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.entrants import HERE, rscript_with

IN_R = """
args <- commandArgs(trailingOnly = TRUE)
answers <- read.csv(args[1])
key <- read.csv(args[2])
X <- 1 * t(t(answers[key$item]) == key$key)
fit <- mirt::mirt(X, 1, "2PL", SE = TRUE, verbose = FALSE)
write.csv(mirt::coef(fit, IRTpars = TRUE, printSE = TRUE, as.data.frame = TRUE), "items.csv")
write.csv(mirt::fscores(fit, full.scores.SE = TRUE), "scores.csv")
"""


def seconds(command, folder, cache):
    started, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": str(cache)}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


@click.command()
@click.argument("file", type=click.Path(exists=True, resolve_path=True))
@click.argument("key", type=click.Path(exists=True, resolve_path=True))
@click.option("--omitted", help="The code of a skipped item.")
@click.option("--repeats", default=5, show_default=True, help="The median is shown.")
@click.option("--peer/--no-peer", default=True, help="Whether to run R's mirt too.")
def main(file, key, omitted, repeats, peer):
    """Time the 2PL with standard errors and scores, by `irtjax fit`, `irtjax report` and mirt."""
    reading = [file, "--key", key, *(["--omitted", omitted] if omitted else [])]
    commands = {
        name: [sys.executable, "-m", "irtjax", name, *reading, "--out", name]
        for name in ("fit", "report")
    }
    compileall.compile_dir(HERE.parent / "irtjax", quiet=1)  # as an installation does
    rscript, times = peer and rscript_with("r", "mirt", "TAM"), {}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            for name, command in commands.items():
                for cache in ("empty", "warm"):
                    taken = seconds(command, folder, Path(folder, f"{name}-cache"))
                    times.setdefault(f"irtjax {name}, {cache} cache", []).append(taken)
            if rscript:
                Path(folder, "job.R").write_text(IN_R)
                taken = seconds([rscript, "job.R", file, key], folder, folder)
                times.setdefault("Rscript with mirt", []).append(taken)
            size = Path(folder, "report").stat().st_size
    for name, each in times.items():
        print(f"  {name:30}{statistics.median(each):6.2f} s")
    print(f"  The report has {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
