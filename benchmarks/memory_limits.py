"""Each command on two workers with little memory: `python -m benchmarks.memory_limits [words]`.

Every cell must be a time or an exit code. The last row gives the job what `--dry-run` asks for, and an empty
kernel cache, so it must finish.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

from benchmarks.timing import DIMBAL, SCRATCH, wanted

FOLDER = SCRATCH / "memory-limits"
DATA, MODEL, OUT = FOLDER / "rows.parquet", FOLDER / "model", FOLDER / "output"
JOB = ["submit", "--data", DATA, "--target", "y"]
COMMANDS = {
    "`submit`": [*JOB, "--output", OUT],
    "`--dry-run`": [*JOB, "--dry-run"],
    "`resample`": ["resample", DATA, OUT, "--target", "y"],
    "`predict`": ["predict", MODEL, DATA, OUT],
}
LIMITS = {name: name for name in ("300 MB", "400 MB", "500 MB", "600 MB", "750 MB", "1 GB", "2 GB")}
PATIENCE = 300  # seconds


def write_rows(n_rows=3_000_000):
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < 0.03).astype(int)
    pd.DataFrame(rng.normal(size=(n_rows, 4)) + y[:, None], columns=list("abcd")).assign(y=y).to_parquet(DATA)


def outcome(arguments, limit, **environment):
    shutil.rmtree(OUT, ignore_errors=True)
    line, started = [*DIMBAL, *arguments, "--workers", "2", "--memory-limit", limit], time.perf_counter()
    # Raises if the command hangs.
    done = subprocess.run(
        line, capture_output=True, text=True, timeout=PATIENCE, env=os.environ | environment
    )
    if done.returncode and (done.returncode not in (2, 4) or not re.search(r"\d GB", done.stderr)):
        sys.exit(f"{line} failed without the sizes:\n{done.stderr}")
    return f"exit {done.returncode}" if done.returncode else f"{time.perf_counter() - started:.0f} s"


def output_of(*arguments):
    return subprocess.run([*DIMBAL, *arguments], capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    write_rows()
    output_of(*JOB, "--output", MODEL)  # This also compiles the kernels.
    print(f"| Limit | {' | '.join(COMMANDS)} |\n{'|---' * (len(COMMANDS) + 1)}|")
    for limit in wanted(LIMITS):
        print(f"| {limit} | {' | '.join(outcome(one, limit) for one in COMMANDS.values())} |", flush=True)
    estimate = re.search(r"about ([\d.]+ GB)", output_of(*JOB, "--dry-run", "--workers", "2"))[1]
    with tempfile.TemporaryDirectory() as cache:
        cold = outcome(COMMANDS["`submit`"], estimate, NUMBA_CACHE_DIR=cache)
    print(f"| {estimate}, the estimate, with a cold kernel cache | {cold} | | | |")
