import os
from pathlib import Path

import pytest
from hypothesis import settings

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of public datasets and the fits of established programs."""
    if not REFERENCE.exists():
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI needs the reference data at {REFERENCE}")
        pytest.skip("the reference data are not beside the checkout")
    return REFERENCE


@pytest.fixture
def compilations():
    """A list that grows by the name of each program that JAX compiles."""
    import jax.monitoring

    names = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)
