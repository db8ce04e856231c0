"""Sparse, streamed and distributed data give what one matrix gives. The data are simulated."""

import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import irtjax
from benchmarks.workloads import WORKLOADS, simulate
from irtjax.model import stores

SAME = {"atol": 2e-4, "rtol": 1e-4, "check_dtype": False}


def answers(name="small", seen=1.0, persons=1500, items=30, seed=0):
    """Some persons answer many more items than others."""
    random = np.random.default_rng(seed)
    codes = simulate(WORKLOADS[name]._replace(persons=persons, items=items), seed)
    share = seen ** random.uniform(0.1, 1.6, (persons, 1))
    return np.where(random.random(codes.shape) < share, codes, np.int8(-1))


def as_long(codes):
    item, person = np.nonzero(codes.T >= 0)
    names = np.array([f"item{i + 1}" for i in range(codes.shape[1])])
    return pd.DataFrame({"id": person, "item": names[item], "resp": codes[person, item]})


@pytest.fixture
def listed(monkeypatch):
    monkeypatch.setattr(stores, "is_sparse", lambda *_: True)


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr(stores, "STREAMED_FROM", 1000)
    monkeypatch.setattr(stores, "BLOCK_CELLS", 12_000)


def results(fit):
    return {
        "items": fit.items,
        "eap": fit.score().sort_index(),
        "wle": fit.score(method="wle").sort_index(),
        "fit": irtjax.item_fit(fit),
    }


def assert_same(found, expected):
    for name, table in expected.items():
        pd.testing.assert_frame_equal(found[name], table, obj=name, check_index_type=False, **SAME)


@pytest.mark.parametrize(
    ("name", "model"), [("small", "2pl"), pytest.param("grm", "grm", marks=pytest.mark.slow)]
)
def test_a_long_table_that_stays_a_list_changes_nothing(name, model, request):
    table = as_long(answers(name, seen=0.4))
    dense = irtjax.fit(table, model)
    expected = results(dense)
    request.getfixturevalue("listed")
    fit = irtjax.fit(table, model)
    assert isinstance(fit.data.stored, stores.Sparse)
    assert fit.loglik == pytest.approx(dense.loglik, abs=1e-3)
    assert_same(results(fit), expected)


@pytest.mark.parametrize("form", [sparse.coo_array, sparse.csr_array, sparse.csc_matrix])
def test_the_stored_zeros_of_a_scipy_array_are_wrong_answers(form, listed):
    codes = answers(seen=0.4)
    at = np.nonzero(codes >= 0)
    assert_array_equal(irtjax.read(form((codes[at], at), codes.shape)).codes, codes)


def test_a_scipy_array_that_lost_its_zeros_is_refused():
    with pytest.raises(irtjax.InputError, match="store the zeros"):
        irtjax.read(sparse.csr_array(answers().clip(0)))


@pytest.mark.parametrize("layout", ["listed", "streamed"])
@pytest.mark.parametrize("seed", range(3))
def test_every_layout_reads_the_same_codes(layout, seed, request, tmp_path):
    codes = answers("grm", seen=0.6, items=9, seed=seed)
    codes[:, 0] = codes[:, 0].clip(0)
    raw = np.where(np.random.default_rng(seed).random(codes.shape) < 0.05, 8, codes + 1)
    raw[codes < 0] = -1
    options = {"missing": -1, "omitted": 8, "not_reached": True, "reverse": ["item2"]}
    expected = irtjax.read(raw, **options)
    request.getfixturevalue(layout)
    np.save(tmp_path / "raw.npy", raw)
    found = irtjax.read(as_long(raw) if layout == "listed" else tmp_path / "raw.npy", **options)
    assert isinstance(found.stored, stores.Store)
    assert_array_equal(found.codes, expected.codes)
    assert_array_equal(found.tally, expected.tally)
    some = np.random.default_rng(seed).permutation(1500)[:400]
    assert_array_equal(found.take(some).codes, expected.codes[some])


def test_a_streamed_parquet_file_changes_nothing(tmp_path, request):
    frame = pd.DataFrame(answers(seen=0.9)).add_prefix("q").replace(-1, np.nan)
    frame.insert(0, "person", [f"p{n:04}" for n in range(len(frame))])
    frame.assign(school=np.arange(len(frame)) % 2).to_parquet(tmp_path / "data.parquet")
    whole = irtjax.fit(tmp_path / "data.parquet", group="school")
    expected = results(whole)
    request.getfixturevalue("streamed")
    fit = irtjax.fit(tmp_path / "data.parquet", group="school")
    assert isinstance(fit.data.stored, stores.Streamed)
    assert_same(results(fit), expected)
    pd.testing.assert_frame_equal(fit.population, whole.population, **SAME)


def test_a_memory_map_is_streamed_for_fitting_and_scoring(tmp_path, request):
    np.save(tmp_path / "data.npy", codes := answers())
    whole = irtjax.fit(codes)
    request.getfixturevalue("streamed")
    mapped = np.load(tmp_path / "data.npy", mmap_mode="r")
    fit = irtjax.fit(mapped)
    assert isinstance(fit.data.stored, stores.Streamed)
    pd.testing.assert_frame_equal(fit.items, whole.items, **SAME)
    pd.testing.assert_frame_equal(whole.score(mapped), whole.score(), atol=1e-6)


SHARE = """
import os, sys, jax, numpy as np
address, number, fate = sys.argv[1], int(sys.argv[2]), sys.argv[3]
jax.distributed.initialize(
    address, 2, number, coordinator_bind_address=address, cluster_detection_method="deactivate",
    heartbeat_timeout_seconds=10,
)
import irtjax
data = irtjax.read(f"share{number}.npy", missing=-1, distributed=True)
if number == 1 and fate == "dies":
    os._exit(1)
try:
    fit = irtjax.fit(data, "grm")
except ConnectionError as error:
    print(error, flush=True)
    os._exit(3)
fit.items.to_csv(f"items{number}.csv")
fit.score().to_csv(f"scores{number}.csv")
"""


def two_processes(folder, shares, fate):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    started = []
    for number, share in enumerate(shares):
        np.save(folder / f"share{number}.npy", share)
        line = [sys.executable, "-c", SHARE, address, str(number), fate]
        on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
        started.append(subprocess.Popen(line, cwd=folder, env=on_cpu, stdout=subprocess.PIPE))
    try:
        return [(each.communicate(timeout=120)[0].decode(), each.returncode) for each in started]
    finally:
        for each in started:
            each.kill()


@pytest.mark.slow
def test_two_processes_give_the_estimates_of_one(tmp_path):
    codes = answers("grm", seen=0.9, items=8)
    # The second share is the weaker persons, and lacks the top category.
    weak = (codes < 4).all(axis=1)
    shares = codes[~weak], codes[weak]
    assert [code for _, code in two_processes(tmp_path, shares, "lives")] == [0, 0]
    fit = irtjax.fit(np.concatenate(shares), "grm", missing=-1)
    found = [pd.read_csv(tmp_path / f"items{n}.csv", index_col=0) for n in range(2)]
    pd.testing.assert_frame_equal(*found, check_exact=True)
    assert_allclose(found[0].select_dtypes(float), fit.items.select_dtypes(float), atol=1e-4)
    scores = pd.concat(pd.read_csv(tmp_path / f"scores{n}.csv") for n in range(2))
    assert_allclose(scores["theta"], fit.score()["theta"], atol=1e-4)


def test_a_process_that_dies_gives_the_other_an_error(tmp_path):
    (printed, code), _ = two_processes(tmp_path, np.split(answers("grm", items=8), 2), "dies")
    assert code == 3 and "Another process has stopped" in printed
