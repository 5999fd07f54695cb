"""Compiled code on disk, as new processes find it. Each test has a copy of the kernels to change."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dimbal

PACKAGE = Path(dimbal.__file__).parent
CALLED = "from dimbal.kernels.jit import jit_step\n\n@jit_step\ndef step(x):\n    return x + {}\n"
CALLER = """
from dimbal.kernels.called import step
from dimbal.kernels.jit import jit_in_place
from dimbal.kernels.simd import LANES

@jit_in_place
def kernel(x):
    return step(x), LANES
"""
PROGRAM = """
import sys
from llvmlite import binding
features = binding.get_host_cpu_features()
features["avx512f"] = "wide" in sys.argv
binding.get_host_cpu_features = lambda: features

from dimbal.kernels.caller import LANES
from dimbal.kernels.caller import kernel
result, compiled_lanes = kernel(10)
assert compiled_lanes == LANES
print(result, "loaded" if kernel.stats.cache_hits else "compiled")
"""


class Installation:
    def __init__(self, root):
        self.root, self.kernels = root, root / "dimbal/kernels"
        shutil.copytree(PACKAGE / "kernels", self.kernels, ignore=shutil.ignore_patterns("__pycache__"))
        (root / "dimbal/__init__.py").touch()
        (self.kernels / "caller.py").write_text(CALLER)
        (self.kernels / "called.py").write_text(CALLED.format(1))

    def run(self, *arguments):
        env = os.environ | {"NUMBA_CACHE_DIR": str(self.root / "cache"), "NUMBA_CPU_NAME": "generic"}
        command = [sys.executable, "-c", PROGRAM, *arguments]
        return subprocess.check_output(command, cwd=self.root, env=env, text=True).strip()

    def cached(self):
        return list(self.root.glob("cache/*/*"))


@pytest.fixture
def warm(tmp_path):
    installation = Installation(tmp_path)
    assert installation.run() == "11 compiled"
    return installation


def test_an_upgrade_of_a_called_module_replaces_the_old_code(warm):
    before = warm.cached()
    (warm.kernels / "called.py").write_text(CALLED.format(100))
    assert warm.run() == "110 compiled"
    assert len(warm.cached()) == len(before)


def test_generic_code_is_loaded_and_right_on_a_cpu_with_wider_vectors(warm):
    assert warm.run("wide") == "11 loaded"


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    installation = Installation(tmp_path)
    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(installation.run, "ab")) == ["11 compiled", "11 loaded"]


def test_a_damaged_cache_is_rebuilt(warm):
    empty, cut_short = (lambda data: b""), (lambda data: data[: len(data) // 2])
    for damage in (empty, cut_short, lambda data: data[:-900] + bytes(100) + data[-800:]):
        for file in warm.cached():
            file.write_bytes(damage(file.read_bytes()))
        assert warm.run() == "11 compiled"
    assert warm.run() == "11 loaded"


def test_one_module_holds_the_private_uses_of_numba():
    private = re.compile(r"numba\.core|\b_nrt\b|no_c\w+_wrapper|\._cache\b")
    users = [file.name for file in PACKAGE.rglob("*.py") if private.search(file.read_text())]
    assert users == ["numba_internals.py"]
