"""Whether a run on a link counts as current, by what the server says about the file."""

import http.server
import threading

import numpy as np
import pandas as pd
import pytest

import dimbal
from dimbal.job.config.loading import load_job
from dimbal.job.store.submission import Submission


class OneFile(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"Content-Length": len(self.server.body), **self.server.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *message):
        pass


def csv(sign):
    """Of one size for either sign."""
    rng = np.random.default_rng(0)
    y = np.arange(300) % 5 == 0
    rows = pd.DataFrame({"x": 5 + sign * y + rng.random(300) * 2, "y": y.astype(int)})
    return rows.to_csv(index=False, float_format="%.3f").encode()


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OneFile) as server:
        server.body, server.headers = csv(1), {}
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def job(server, tmp_path):
    return {
        "data": {"path": f"http://127.0.0.1:{server.server_port}/rows.csv", "target": "y"},
        "samplers": [{"kind": "none"}],
        "cv": {"folds": 0},
        "output": {"path": str(tmp_path / "{fingerprint}")},
    }


def rises_with_x(run):
    low, high = dimbal.load(run.path).predict_proba(pd.DataFrame({"x": [4.0, 8.0]}))[:, 1]
    return high > low


@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
def test_a_tag_or_a_time_tells_a_changed_file_of_the_same_size(server, job, client, header):
    if header == "Last-Modified":
        pytest.importorskip("fsspec", "2025.9")  # Older ones do not pass it on.
    server.headers = {header: "Mon, 02 Nov 2026 10:00:00 GMT"}
    first = dimbal.run(job, quiet=True)
    assert dimbal.run(job, quiet=True).manifest == first.manifest
    server.body, server.headers = csv(-1), {header: "Tue, 03 Nov 2026 10:00:00 GMT"}
    assert rises_with_x(first) and not rises_with_x(dimbal.run(job, quiet=True))


def test_without_a_tag_or_a_time_no_finished_run_is_reused(server, job, client):
    first = dimbal.run(job, quiet=True)
    server.body = csv(-1)
    assert rises_with_x(first) and not rises_with_x(dimbal.run(job, quiet=True))


@pytest.mark.parametrize("headers", [{}, {"ETag": '"1"'}])
def test_saved_fits_are_kept_only_if_a_change_would_show(server, job, tmp_path, headers):
    server.headers, job["output"]["path"] = headers, str(tmp_path)
    cut_short, again = (Submission.of(load_job(job, {})) for _ in range(2))
    cut_short.folder.start_attempt(cut_short.claim, cut_short.job.public())
    (fit := cut_short.folder.work / "fits/0-0/model.json").write_bytes(b"{}")
    again.folder.check_free_for(again.claim)
    again.folder.start_attempt(again.claim, again.job.public())
    assert fit.exists() == bool(headers)
