import json
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from html import unescape
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from distributed import Client, LocalCluster

import dimbal
from dimbal import events
from dimbal.cluster.dashboard import reporting_to_dashboard
from dimbal.cluster.dashboard_plugin import JobsPlugin
from dimbal.job.commands.detach import detach
from dimbal.job.config.loading import load_job
from dimbal.job.stages.driver import STAGES
from dimbal.job.store.submission import Submission
from tests.report.runs import FRAUD, payments_job


@contextmanager
def scheduler(**settings):
    """A scheduler that dimbal did not start, with one worker in this process."""
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, processes=False, scheduler_kwargs=settings, **where) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def pausing(job, *stages):
    """Runs a job that waits before each of the stages. Yields its link, a way to go on, and its future."""
    links, go = [], threading.Semaphore(0)

    def listen(event):
        if event["event"] == "job_started":
            links.append(event["dashboard"])
        if event["event"] == "stage_started" and event["stage"] in stages:
            go.acquire()

    def work():
        with events.listening(listen):
            return dimbal.run(job, quiet=True)

    with ThreadPoolExecutor() as pool:
        future = pool.submit(work)
        try:
            wait_for(lambda: links or future.done())
            yield links[0], go.release, future
        finally:
            go.release(len(stages))


def wait_for(condition):
    while not condition():
        time.sleep(0.05)


def jobs_at(link):
    with urlopen(f"{link}/jobs") as response:
        return [job["html"] for job in json.load(response)["jobs"]]


def started(name):
    return {"event": "job_started", "name": name, "folder": "runs", "stages": STAGES}


def test_the_page_follows_a_job_on_its_own_cluster(page, tmp_path):
    job = payments_job(tmp_path) | {"samplers": ["none", "smote"], "models": ["sgd"]}
    with pausing(job, "prepare", "evaluate") as (link, go_on, future):
        page.goto(link)
        page.wait_for_selector("li.done:has-text('split')")
        assert "0 of 2 candidates" in page.inner_text(".scores")
        assert FRAUD in page.inner_text("article")
        assert page.locator(".chart").count() == 0

        go_on()
        page.wait_for_selector("li.done:has-text('validate')")
        assert page.locator(".scores circle").count() == 4
        assert page.locator("figcaption").all_inner_texts() == ["none+sgd", "smote+sgd"]
        assert "50.0%" in page.inner_text("tr:has(th:text-is('smote'))")
        assert page.locator("#injected").count() == 0
        with urlopen(link.replace("/dimbal", "/status")) as status:
            assert '<a href="dimbal">' in status.read().decode()
        assert page.errors == []
    assert future.result().best
    page.wait_for_selector("#silent")
    assert all("ERR_CONNECTION" in error for error in page.errors)
    page.close()
    page.errors.clear()


def test_a_page_that_is_open_gets_the_verdict_before_the_jobs_own_cluster_ends(tmp_path):
    with pausing(payments_job(tmp_path), "publish") as (link, go_on, future):
        with urlopen(link.replace("/dimbal", "/status")):  # The first request starts the dashboard.
            wait_for(lambda: jobs_at(link))
        go_on()
        with suppress(OSError, HTTPException):
            while True:
                [last] = jobs_at(link)
                time.sleep(0.5)
    assert 'data-state="finished"' in last
    assert future.result().verdict in unescape(last)


def test_a_running_scheduler_gains_the_page_and_shows_failures(page, client, tmp_path):
    job = payments_job(tmp_path)
    with pytest.raises(dimbal.GateError):
        dimbal.run(job | {"name": "strict", "gate": {"min_roc_auc": 1.0}}, quiet=True)
    with urlopen(client.dashboard_link) as status:
        assert '<a href="dimbal">' in status.read().decode()
    page.goto(client.dashboard_link.replace("/status", "/dimbal"))
    assert page.locator("article:has(h2:text-is('strict'))").get_attribute("data-state") == "gate failed"

    job["data"]["positive"] = "<i>missing</i>"
    with pytest.raises(dimbal.JobError) as failure:
        dimbal.run(job | {"name": "broken"}, output=tmp_path / "broken", quiet=True)
    broken = page.locator("article[data-state=failed]:has(h2:text-is('broken'))")
    assert broken.locator(".message").inner_text() == str(failure.value)
    assert page.locator(".navbar a[href=dimbal]").count() == 1


def test_a_detached_job_reports_from_its_worker(client, tmp_path):
    job = payments_job(tmp_path) | {"name": "detached", "cluster": {"scheduler": client.scheduler.address}}
    detach(Submission.of(load_job(job, {})))
    link = client.dashboard_link.replace("/status", "/dimbal")
    wait_for(lambda: "dimbal" in client.cluster.scheduler.plugins)
    wait_for(lambda: any("<h2>detached" in html and '"running"' not in html for html in jobs_at(link)))
    assert "none+logistic ran alone" in jobs_at(link)[0]


def test_task_names_start_with_their_stage(tmp_path):
    job = payments_job(tmp_path) | {"samplers": ["smote_tomek", "nearmiss", "enn"]}
    with scheduler(dashboard=False) as client:
        dimbal.run(job, quiet=True)
        names = set(client.cluster.scheduler.task_prefixes)
    assert {name.split("-")[0] for name in names} == set(STAGES), sorted(names)


def test_a_prefix_is_kept_and_a_driver_that_vanishes_is_shown_as_lost():
    with scheduler(http_prefix="/team") as client:
        driver = Client(client.scheduler.address, set_as_default=False)
        with reporting_to_dashboard(driver) as link:
            events.emit("job_started", name="nightly", folder="runs", stages=STAGES)
        link = link.replace("/dimbal", "/team/dimbal")
        wait_for(lambda: jobs_at(link))
        assert 'data-state="running"' in jobs_at(link)[0]
        driver.close()
        wait_for(lambda: 'data-state="lost"' in jobs_at(link)[0])


def test_a_scheduler_with_its_dashboard_off_gets_no_page():
    with scheduler(dashboard=False) as client:
        with reporting_to_dashboard(client) as link:
            wait_for(lambda: "dimbal" in client.cluster.scheduler.plugins)
        with pytest.raises(HTTPError, match="404"):
            urlopen(link)


@pytest.mark.parametrize("handler", ["register_scheduler_plugin", "log_event"])
def test_a_broken_dashboard_does_not_fail_the_job(handler, tmp_path):
    refused = []

    def refuse(**arguments):
        refused.append(arguments)
        raise RuntimeError("not on this scheduler")

    with scheduler(dashboard=False) as client:
        client.cluster.scheduler.handlers[handler] = refuse
        assert dimbal.run(payments_job(tmp_path), quiet=True).best == "none+logistic"
    assert refused


def test_the_plugin_does_not_grow_with_jobs_candidates_or_epochs():
    def size_after(n):
        plugin = JobsPlugin()

        def send(job, *batch):
            plugin.log_event("dimbal", {"job": str(job), "client": "driver", "events": batch})

        send("long", started("long"))
        for number in range(n):
            name, cv = f"candidate{number}", {"mean": number / n, "std": 0.0, "folds": [number / n]}
            send(number, started("short"), {"event": "job_failed", "message": "no"})
            send(
                "long",
                {"event": "epoch", "candidate": name, "fold": "fold 1", "epoch": 1, "train_loss": 1.0},
                {"event": "epoch", "candidate": "candidate0", "fold": name, "epoch": 1, "train_loss": 1.0},
                {"event": "validated", "candidate": name, "metric": "f1", **cv},
                {"event": "balance", "sampler": name, "before": {"0": 2}, "after": {"0": 1}},
                {"event": "note", "message": name},
            )
        assert plugin.jobs["long"].leaders[0].name == f"candidate{n - 1}"
        return len(pickle.dumps(plugin))

    assert size_after(2000) < 1.1 * size_after(200)


def test_a_job_that_nobody_watches_does_not_import_bokeh(tmp_path):
    script = f"import dimbal, sys; dimbal.run({payments_job(tmp_path)!r}); sys.exit('bokeh' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
