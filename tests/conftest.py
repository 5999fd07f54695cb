import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Set before any worker starts, so that no test process looks for a cloud machine's credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Tests run side by side, and OpenMP's idle threads would otherwise spin on the cores that they need.
os.environ["OMP_WAIT_POLICY"] = "passive"
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "ORT_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="session")
def datasets():
    """The folder of public data sets."""
    if "DIMBAL_DATASETS" not in os.environ:
        pytest.skip("set DIMBAL_DATASETS to the folder of public data sets")
    return Path(os.environ["DIMBAL_DATASETS"])


@pytest.fixture(scope="session")
def _two_workers():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


@pytest.fixture
def client(_two_workers):
    """The current Dask client, on two real worker processes that all tests share."""
    from distributed import Client

    with Client(_two_workers) as client:
        yield client


@pytest.fixture(scope="session")
def _s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(_s3_endpoint):
    """The URL of a fresh bucket on a local S3 server, and the storage options that reach it."""
    from dimbal.storage import Location

    options = {"endpoint_url": _s3_endpoint, "key": "dummy-key-id", "secret": "dummy-secret-key"}
    bucket = Location(f"s3://bucket-{uuid.uuid4().hex}", options)
    bucket.fs.mkdir(bucket.path)
    return bucket.url, options
