"""Time one Python program on one dataset, in a process of its own."""

import json
import resource
import runpy
import sys
import time
from pathlib import Path

import numpy as np


def peak_megabytes():
    """The kernel's own mark where there is one; `ru_maxrss` would include the parent's."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(file, class_name, model, task, repeats, folder):
    program, responses = runpy.run_path(file)[class_name](), np.load(Path(folder, "responses.npy"))
    result = None if task == "fit" else program.fit(responses, model)
    seconds = []
    for _ in range(1 + int(repeats)):
        started = time.perf_counter()
        if task == "fit":
            result = program.fit(responses, model)
        else:
            getattr(program, task)(result, responses)
        seconds.append(time.perf_counter() - started)
    estimates = {
        name: np.asarray(v).tolist() for name, v in program.estimates(result, model).items()
    }
    outcome = {"seconds": seconds, "megabytes": peak_megabytes(), "estimates": estimates}
    Path(folder, "outcome.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:])
