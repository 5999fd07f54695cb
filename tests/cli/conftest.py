from contextlib import ExitStack

import pytest

from dimbal.storage import Location
from tests.cli.jobs import Store
from tests.cli.processes import Cluster, Command


@pytest.fixture
def dimbal(tmp_path):
    """Starts a `dimbal` command, and ends it with the test if need be."""
    with ExitStack() as started:

        def start(*arguments, **options):
            command = Command(tmp_path, "dimbal.cli:main", arguments, **options)
            started.callback(command.kill)
            return command

        yield start


@pytest.fixture
def own_cluster(tmp_path):
    """Starts a cluster that the test may harm."""
    with ExitStack() as started:

        def start(*arguments, **options):
            cluster = Cluster(tmp_path, *arguments, **options)
            started.callback(cluster.stop)
            return cluster

        yield start


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """A scheduler and two workers. A test that kills any of them starts it again."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.stop()


@pytest.fixture
def disk(tmp_path):
    return Store(Location(str(tmp_path / "store"))).filled()


@pytest.fixture
def bucket(s3):
    return Store(Location(*s3)).filled()


@pytest.fixture(params=["disk", "bucket"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tls(tmp_path_factory):
    """A throwaway certificate, as options for `dask` commands and as keys for a job."""
    from distributed import Security

    folder, made = tmp_path_factory.mktemp("tls"), Security.temporary()
    cert, key = folder / "cert.pem", folder / "key.pem"
    cert.write_text(made.tls_client_cert)
    key.write_text(made.tls_client_key)
    options = ["--protocol", "tls", "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    return options, {
        "cluster.tls.ca_file": str(cert),
        "cluster.tls.cert": str(cert),
        "cluster.tls.key": str(key),
    }
