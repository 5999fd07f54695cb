import functools
import http.server
import threading

import psutil
import pytest

from tests.cli.processes import alive_in_session, eventually


@pytest.mark.parametrize("options", [[], ["--workers", 1]], ids=["threads", "processes"])
def test_a_local_cluster_listens_on_loopback_only(dimbal, disk, options):
    driver = dimbal(*disk.submit(), *options, pause_at=("read", 1)).paused()
    pids = {process.pid for process in alive_in_session(driver.pid)}
    sockets = [each for each in psutil.net_connections() if each.pid in pids]
    listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len(listening) >= 3 and set(listening) == {"127.0.0.1"}
    driver.kill()
    eventually(lambda: not alive_in_session(driver.pid))


def everything_shown(commands, cluster, folder):
    shown = [each.stdout + each.stderr for each in (*commands, cluster.scheduler, *cluster.workers)]
    return "".join([*shown, *(f"{file.url}{file.read_bytes()}" for file in folder.files())])


def test_storage_options_appear_in_no_output(dimbal, bucket, cluster):
    commands = [
        dimbal(*bucket.submit(), *cluster.flags, "--detach").ends(),
        dimbal(*bucket.command("logs", "run"), "--follow", "--json").ends(),
        dimbal(*bucket.submit()).ends(),
        dimbal(*bucket.submit(settings={"output.path": "s3://no-such-bucket/run"})).ends(4),
        dimbal(*bucket.submit(), "--set", "data.storage=dummy-secret-key").ends(2),
    ]
    shown = everything_shown(commands, cluster, bucket / "run")
    assert "report.html" in shown and "dummy-" not in shown


@pytest.fixture
def web(disk):
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=disk.root.url)
    disk.table("data").to_pandas().to_csv((disk / "rows.csv").url, index=False)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_credentials_in_a_url_appear_in_no_output(dimbal, disk, cluster, web):
    def submit(name, *options):
        url = f"http://me:hush@{web}/{name}?signature=hush"
        keys = {"data.path": url, "output.path": (disk / "runs/{name}").url}
        return dimbal(*disk.submit(settings=keys), *cluster.flags, *options)

    commands = [submit("rows.csv", "--dry-run").ends(), submit("rows.csv").ends(), submit("no.csv").ends(3)]
    shown = everything_shown(commands, cluster, disk / "runs")
    assert f"***@{web}/rows.csv" in shown and "hush" not in shown
