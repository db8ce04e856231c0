"""The least effective draws per second of each kernel, beside NumPyro's NUTS."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.entrants import failure_of, peer_python
from irtjax.numerics.mixing import mixing

KERNELS = ("auto", "rwm", "pcn", "gibbs", "nuts")
_HEADINGS = ("whole s", "sampling s", "peak MB", "R-hat", "least ESS", "ESS/s", "warm ESS/s", "gap")


def compare_samplers(workload, responses, with_peers, on_gpu, timeout):
    """`gap` is the largest distance of a median from that of irtjax's default, in SDs."""
    print(f"  {'':16}" + "".join(f"{each:>11}" for each in _HEADINGS), flush=True)
    programs = [(f"irtjax {kernel}", sys.executable, kernel) for kernel in KERNELS]
    if with_peers and (python := peer_python(on_gpu)):
        programs.append(("NumPyro NUTS", python, "numpyro"))
    rates, first = {}, None
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "responses.npy"), responses)
        for name, python, kernel in programs:
            command = [python, "-m", "benchmarks.samplers", kernel, workload.model, folder]
            if failure := failure_of(command, timeout):
                print(f"  {name:16}{failure}", flush=True)
                continue
            run = dict(np.load(Path(folder, "outcome.npz")))
            draws, found = run["draws"], mixing(run["draws"])
            first = draws if first is None else first
            gaps = (np.median(draws, (0, 1)) - np.median(first, (0, 1))) / first.std((0, 1))
            rates[kernel] = found.ess_bulk.min() / run["seconds"]
            row = (*run["seconds"], run["megabytes"], found.rhat.max(), found.ess_bulk.min())
            cells = zip(
                (*row, *rates[kernel], abs(gaps).max()), (2, 2, 0, 3, 0, 1, 1, 2), strict=True
            )
            print(f"  {name:16}" + "".join(f"{x:11.{n}f}" for x, n in cells), flush=True)
    if {"auto", "numpyro"} <= set(rates):
        whole, warm = rates["auto"] / rates["numpyro"]
        print(
            f"  irtjax is {whole:.1f} times as fast in all, and {warm:.1f} times after warm-up",
            f"(target {workload.target})",
        )
