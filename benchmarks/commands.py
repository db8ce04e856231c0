"""`python -m benchmarks.commands`: every command as a whole process, on the untidy data."""

import compileall
import sys
import tempfile
from pathlib import Path

import click
import pandas as pd

from benchmarks.entrants import HERE
from benchmarks.functions import operations, simulated
from benchmarks.startup import seconds

# Later ones read what earlier ones wrote.
LINES = (
    "fit right.csv --out 2pl",
    "fit options.csv --key key.csv --structure structure.csv --out componential",
    "report right.csv --out report.html",
    "review right.csv",
    "score 2pl/model.json right.csv --out scores.csv",
    "dif grouped.csv --group half",
    "bank 2pl/model.json --out table.csv",
    "link 2pl/model.json table.csv",
    "simulate 2pl/model.json --n {n} --out simulated.csv",
    "compare right.csv --model rasch,2pl",
    "recovery 2pl/model.json --n {n} --replications 10",
    "sample right.csv --seed 0",
    "profile right.csv a --item item1",
    "combine estimates.csv",
    "predict componential/model.json new.csv",
    "explain 2pl/model.json content.csv",
    "interpret componential/model.json inverse-probability --at 0.8",
)


def write_inputs(folder, n_persons, n_items):
    names = [f"item{number + 1}" for number in range(n_items)]
    right, options = (
        pd.DataFrame(codes, columns=names, dtype="Int8").mask(codes < 0)
        for codes in simulated(n_persons, n_items, 0.1, 0)
    )
    structure = operations(names, 4)
    tables = {
        "right": right,
        "options": options,
        "grouped": right.assign(half=right.index % 2),
        "key": pd.DataFrame({"item": names, "key": 3}),
        "structure": structure,
        "new": structure.assign(item="new " + structure["item"]),
        "content": structure.groupby("item", as_index=False)[["w", "x"]].sum(),
        "estimates": pd.DataFrame({"parameter": "mean", "estimate": range(5), "se": 1}),
    }
    for name, table in tables.items():
        table.to_csv(Path(folder, f"{name}.csv"), index=False)


@click.command()
@click.argument("persons", nargs=-1, type=int)
@click.option("--items", default=43, show_default=True)
def main(persons, items):
    """Time each with an empty cache and a warm one, for each number of PERSONS."""
    compileall.compile_dir(HERE.parent / "irtjax", quiet=1)
    for n in persons or (3_137, 31_370):
        print(f"\n{n:,} x {items}, simulated\n  empty s   warm s")
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(folder, n, items)
            for number, line in enumerate(line.format(n=n) for line in LINES):
                job = (
                    [sys.executable, "-m", "irtjax", *line.split()],
                    folder,
                    Path(folder, str(number)),
                )
                print(f"{seconds(*job):9.1f}{seconds(*job):9.1f}  {line}", flush=True)


if __name__ == "__main__":
    main()
