import numba
import psutil
import pytest

from dimbal.cli.startup import compiling_ahead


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
