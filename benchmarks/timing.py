"""Each side runs in a process of its own, so that neither's thread pools or memory affect the other."""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import psutil

SCRATCH = Path("data/benchmarks")
DIMBAL = [sys.executable, "-m", "dimbal"]

_MOST_RUNS, _PATIENCE = 5, 4  # No more runs start after this many seconds.


def apart(side, function, *args):
    return _process_of(side).submit(_then_stop_joblib, function, *args).result()


def _then_stop_joblib(function, *args):
    """Its idle processes would keep the side's own alive for five minutes."""
    try:
        return function(*args)
    finally:
        if loky := sys.modules.get("joblib.externals.loky"):
            loky.get_reusable_executor().shutdown()


@cache
def _process_of(side):
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def median_time(function):
    """Seconds, and the last result."""
    times = []
    while len(times) < _MOST_RUNS and sum(times) < _PATIENCE:
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


@dataclass
class Usage:
    seconds: float = 0
    total: int = 0  # peak resident bytes, of all its processes together
    driver: int = 0
    largest_child: int = 0
    children: int = 0
    addresses: set = field(default_factory=set)  # that any of its processes listened on


def command(*arguments, watch_ports=False):
    """Run a command to its end, watching its memory."""
    usage, started, seen = Usage(), time.perf_counter(), set()
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                children = process.children(recursive=True)
                own, *others = (one.memory_info().rss for one in (process, *children))
                seen.update(child.pid for child in children)
                usage.total, usage.driver = max(usage.total, own + sum(others)), max(usage.driver, own)
                usage.largest_child = max(usage.largest_child, *others, 0)
                for one in (process, *children) if watch_ports else ():
                    usage.addresses |= {c.laddr.ip for c in one.net_connections() if c.status == "LISTEN"}
                process.wait(0.1)
        log.seek(0)
        if process.returncode:
            sys.exit(f"{arguments} failed:\n{log.read()}")
    usage.seconds, usage.children = time.perf_counter() - started, len(seen)
    return usage


def report(work, peer, ours, target, check):
    """One row of a Markdown table."""
    missed = "" if peer / ours >= target else ", missed"
    print(
        f"| {work} | {peer:.3g} s | {ours:.3g} s | {peer / ours:.1f}x | {target}x{missed} | {check} |",
        flush=True,
    )


def heading():
    print("| Work | Peer | dimbal | Ratio | Target | Check |\n|---|---|---|---|---|---|")


def wanted(cases):
    """Those whose names contain every word on the command line."""
    return {name: case for name, case in cases.items() if all(word in name for word in sys.argv[1:])}
