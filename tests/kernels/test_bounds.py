import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The search's own tests, in float64. Compiling it for float32 too would double the time.
SEARCH = "tests/neighbors/test_nearest.py", "-k", "not float32 and not cluster and not thousands"


@pytest.mark.timeout(900)
def test_no_kernel_indexes_out_of_bounds(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/kernels/extremes.py"]
    done = subprocess.run(
        [*command, *SEARCH], cwd=ROOT, env=os.environ | checked, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
