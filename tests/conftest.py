import gc
import os
from pathlib import Path
from unittest.mock import patch

import jax
import pytest
from click.testing import CliRunner
from hypothesis import settings

from irtjax.cli import cache, main
from irtjax.numerics import programs

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"

# Compiling is most of the suite's time, so it builds cheaply. The tests that start a process of
# their own keep the usual builds.
_CHEAP = programs._BUILDS["quick"] | {
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}
programs._BUILDS.update(quick=_CHEAP | {"xla_backend_optimization_level": 0}, thorough=_CHEAP)
cache._SMALL, cache._folder = 0, lambda: None  # either would trace everything again
_FLAGS = " ".join(f"--{name}={str(x).lower()}" for name, x in programs._BUILDS["quick"].items())
with patch.dict(os.environ, XLA_FLAGS=_FLAGS):
    jax.jit(lambda: 0)()  # XLA reads its flags once, and they serve the tests' own jax.jit

gc.set_threshold(200_000, 50, 100)  # tracing makes many objects, and few cycles

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    mark = item.get_closest_marker("slow_except")
    if mark and not any(f"{item.callspec.id}-".startswith(f"{kept}-") for kept in mark.args):
        item.add_marker("slow")


@pytest.fixture(scope="session")
def reference():
    """The folder of public datasets and the fits of established programs."""
    if not REFERENCE.exists():
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI needs the reference data at {REFERENCE}")
        pytest.skip("the reference data are not beside the checkout")
    return REFERENCE


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows by the name of each program that JAX compiles."""
    monkeypatch.setattr(programs._compiled, "_most", programs._compiled.count + 100)
    names = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in a folder that holds binary.csv."""
    from tests.test_codes import BINARY

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "use", lambda: None)
    BINARY.to_csv("binary.csv", index=False)
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory, worker_id):
    """The workers of one run share what they compile."""
    base = tmp_path_factory.getbasetemp()
    jax.config.update(
        "jax_compilation_cache_dir",
        str((base if worker_id == "master" else base.parent) / "compiled"),
    )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
