import locket
import numba
import numpy as np
import psutil
import pytest

from dimbal import SMOTE
from dimbal.cli.startup import compiling_ahead
from dimbal.kernels import distances, numba_internals, precompile


def compilers():
    running = (one for one in psutil.Process().children() if one.status() != psutil.STATUS_ZOMBIE)
    return [one for one in running if "dimbal.kernels.precompile" in one.cmdline()]


def test_only_the_first_job_that_runs_starts_a_compiler_and_none_outlives_it(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("dask.system.CPU_COUNT", 2)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with pytest.raises(KeyError), compiling_ahead():
        raise KeyError("a typing error in the job")
    assert not compilers()
    with compiling_ahead():
        assert len(compilers()) == 1
    with compiling_ahead():
        assert not compilers()


def test_the_search_that_is_compiled_ahead_serves_both_precisions():
    precompile.search()
    rows, labels = np.random.default_rng(0).normal(size=(3000, 3)), np.arange(3000) % 3 == 0
    for dtype in (np.float32, np.float64):
        SMOTE().fit_resample(rows.astype(dtype), labels)
    assert len(distances._search.signatures) == 1


def test_a_process_compiles_other_kernels_while_one_is_held(tmp_path, monkeypatch):
    held, order = locket.lock_file(tmp_path / "kernel.nbl"), []
    held.acquire()
    steps = [lambda: order.append("not needed"), lambda: order.append("other") or held.release()]
    monkeypatch.setattr(numba_internals, "while_waiting", steps)
    numba_internals._compile_in_turn(order.append, tmp_path / "kernel.nbl", "wanted")
    assert order == ["other", "wanted"]
