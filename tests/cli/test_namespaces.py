"""A cluster as on separate machines: own networks, TLS, S3, and no folder in common."""

import ctypes
import os
import pkgutil
import shutil
import subprocess
import uuid
from contextlib import ExitStack

import pytest

from dimbal.storage import Location
from tests.cli.jobs import THOROUGH, Store
from tests.cli.processes import Command, eventually

ADDRESSES = {"hub": "10.0.0.1", "scheduler": "10.0.0.2", "worker-a": "10.0.0.3", "worker-b": "10.0.0.4"}
S3 = {"endpoint_url": "http://10.0.0.1:9000", "key": "dummy-key-id", "secret": "dummy-secret-key"}
IMPATIENT = {f"DASK_DISTRIBUTED__COMM__TIMEOUTS__{name}": "15s" for name in ("TCP", "CONNECT")}
CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def network():
    """Namespaces joined by a bridge in the hub. Nothing links them to the machine's own network."""
    probe = ["unshare", "--net", "--mount", "ip", "link", "add", "probe", "type", "bridge"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs Linux, iproute2 and the privilege to make network namespaces (root)")
    names = {role: f"dimbal-{uuid.uuid4().hex[:8]}" for role in ADDRESSES}
    with ExitStack() as made:
        for role, name in names.items():
            ip(f"netns add {name}")
            made.callback(ip, f"netns delete {name}")
            if role == "hub":
                ip(f"-n {name} link add eth0 type bridge")
            else:
                ip(f"-n {name} link add eth0 type veth peer name {role} netns {names['hub']}")
                ip(f"-n {names['hub']} link set {role} master eth0 up")
            ip(f"-n {name} address add {ADDRESSES[role]}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
            ip(f"-n {name} link set lo up")
        yield names


def inside(arguments):
    """Run a command in a namespace, with an empty folder of its own in place of the test's."""
    namespace, main, *rest = arguments
    libc, folder = ctypes.CDLL(None), os.getcwd()
    assert libc.setns(os.open(f"/run/netns/{namespace}", os.O_RDONLY), CLONE_NEWNET) == 0
    assert libc.unshare(CLONE_NEWNS) == 0
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
    os.chdir(folder)
    pkgutil.resolve_name(main)(rest)


def fill_bucket(arguments):
    lake = Location("s3://lake", S3)
    lake.fs.mkdir(lake.path)
    Store(lake).filled(9000)


def print_predictions(arguments):
    print(Store(Location("s3://lake", S3)).table("run/predictions").to_pandas().to_csv(), end="")


def test_a_worker_is_cut_off_mid_run(network, tls, dimbal, disk, cluster, tmp_path):
    tls_options, tls_keys = tls
    with ExitStack() as started:

        def start(role, main, *arguments, **options):
            where = [network[role], main, *arguments]
            command = Command(tmp_path, f"{__name__}:inside", where, env=IMPATIENT, **options)
            started.callback(command.kill)
            return command

        def dask(role, kind, *arguments):
            private = ["--host", ADDRESSES[role], "--no-dashboard", *tls_options]
            return start(role, f"distributed.cli.dask_{kind}:main", *private, *arguments)

        storage = start("hub", "moto.server:main", "--host", ADDRESSES["hub"], "--port", 9000)
        scheduler, address = dask("scheduler", "scheduler"), f"tls://{ADDRESSES['scheduler']}:8786"
        for role in ("worker-a", "worker-b"):
            dask(role, "worker", address, "--no-nanny", "--nthreads", 1)
        eventually(lambda: "Running on" in storage.stderr)
        start("hub", f"{__name__}:fill_bucket").ends()

        keys = THOROUGH | tls_keys | {"cluster.scheduler": address, "cluster.min_workers": 2}
        command = Store(Location("s3://lake", S3)).submit(settings=keys)
        driver = start("hub", "dimbal.cli:main", *command, pause_at=("resample", 1)).paused()
        ip(f"-n {network['hub']} link set worker-b down")
        driver.resume().ends()
        assert f"Remove worker addr: tls://{ADDRESSES['worker-b']}" in scheduler.stderr
        predictions = start("hub", f"{__name__}:print_predictions").ends().stdout

    dimbal(*disk.filled(9000).submit(settings=THOROUGH), *cluster.flags).ends()
    assert predictions == disk.table("run/predictions").to_pandas().to_csv()
