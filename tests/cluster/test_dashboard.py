import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.request import urlopen

import dask
import pytest
from distributed import Client, LocalCluster

import dimbal
from dimbal import events
from dimbal.cluster.dashboard import reporting_to_dashboard
from dimbal.cluster.dashboard_plugin import JobsPlugin
from dimbal.cluster.options import ClusterOptions
from dimbal.job.commands.status import status_of
from dimbal.job.stages.driver import STAGES
from dimbal.job.store.folder import RunFolder
from dimbal.report import run_state
from dimbal.report.stage_progress import Position, StageProgress
from tests.cli.processes import eventually
from tests.report.runs import FRAUD, payments_job
from tests.report.test_layout import faults_at


@contextmanager
def scheduler(n_workers=1, **settings):
    """A scheduler that dimbal did not start, with its workers in this process."""
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, processes=False, scheduler_kwargs=settings, **where) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def team():
    """A client of a scheduler whose dashboard has a prefix."""
    with scheduler(http_prefix="/team") as client:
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
            eventually(lambda: links or future.done())
            yield links[0], go.release, future
        finally:
            go.release(len(stages))


def link_of(command):
    eventually(lambda: "Dashboard: " in command.stderr)
    return command.stderr.split("Dashboard: ")[1].split()[0]


def cards_at(link):
    with urlopen(f"{link}/jobs") as response:
        return [job["html"] for job in json.load(response)["jobs"]]


class Messages:
    """Sends a plugin what drivers would."""

    def __init__(self):
        self.plugin = JobsPlugin()

    def send(self, job, *batch, **last):
        message = {"job": job, "client": "driver", "events": batch, "position": Position()}
        self.plugin.log_event("dimbal", message | last)

    def start(self, job, folder, attempt=1, **last):
        about = {"name": job, "folder": folder, "attempt": attempt, "stages": STAGES}
        self.send(job, {"time": 0, "event": "job_started", **about}, **last)


def test_two_tabs_follow_a_job_on_its_own_cluster_to_its_verdict(page, browser, tmp_path):
    job = payments_job(tmp_path) | {"samplers": ["none", "smote"], "models": ["sgd"]}
    with pausing(job, "prepare", "evaluate") as (link, go_on, future), browser.new_page() as other:
        page.goto(link)
        page.wait_for_selector("li.done:has-text('split')")
        assert "0 of 2 candidates" in page.inner_text(".scores")
        assert FRAUD in page.inner_text("article")
        assert page.locator(".chart").count() == 0

        go_on()
        page.wait_for_selector("li.done:has-text('validate')")
        assert page.locator(".scores circle").count() == 4
        assert sorted(page.locator("figcaption").all_inner_texts()) == ["none+sgd", "smote+sgd"]
        assert "50.0%" in page.inner_text("tr:has(bdi:text-is('smote'))")
        assert page.locator("#injected").count() == 0
        for width in (390, 1280):  # Only the notices for a silent scheduler and an empty page are hidden.
            assert [fault.split(":")[0] for fault in faults_at(page, width)] == ["hidden"] * 2
        with urlopen(link.replace("/dimbal", "/status")) as status:
            assert '<a href="dimbal">' in status.read().decode()
        assert page.errors == []

        other.goto(link)
        other.wait_for_selector("article")
        go_on()
        finished = future.result()
        for tab in (page, other):
            tab.wait_for_selector("#silent")
            assert tab.inner_text("article[data-state=finished] .message") == finished.verdict
            assert tab.locator("figcaption").first.inner_text() == finished.best
    page.close()
    page.errors.clear()


def test_a_killed_job_on_its_own_cluster_is_unknown(page, dimbal_command, disk):
    driver = dimbal_command(*disk.submit("my run"), pause_at=("split", 1)).paused()
    page.goto(link_of(driver))
    page.wait_for_selector("article[data-state=running]")
    driver.kill()
    message = page.inner_text("article[data-state=unknown] .message")
    assert message == f"Its state is unknown. See dimbal status '{disk / 'my run'}'"
    assert page.inner_text(".badge") == "unknown" and "report.html" not in page.inner_text("main")
    page.close()
    page.errors.clear()


def test_one_card_agrees_with_status_through_every_attempt(page, team, dimbal_command, disk, monkeypatch):
    keys = {"name": "<b id=injected>", "models": ["sgd"], "gate.min_roc_auc": 1.0}

    def submit(settings=None, **options):
        command = disk.submit(settings=keys | (settings or {}))
        return dimbal_command(*command, "--scheduler", team.scheduler.address, **options)

    def check(state):
        card = page.wait_for_selector(f"article[data-state={state}]:has-text('{disk / 'run'}')")
        eventually(lambda: status_of(RunFolder(disk / "run"))["state"] == state)
        status = status_of(RunFolder(disk / "run"))
        assert status.get("message", "") in card.inner_text()
        assert page.locator(f"article:has-text('{disk / 'run'}')").count() == 1
        return status

    driver = submit({"cluster.min_workers": 2})
    link = link_of(driver)
    assert link.endswith("/team/dimbal")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(link)
    page.wait_for_selector(".message:text('Waiting for 2 or more workers')")
    os.kill(driver.pid, signal.SIGINT)
    check("interrupted")
    driver.ends(130)

    submit({"cluster.min_workers": 2, "cluster.wait": 0.1}).ends(4)
    assert "1 of the 2 workers" in check("failed")["message"]

    driver = submit(pause_at=("validate", 1)).paused()
    page.wait_for_selector("li.done:has-text('train')")
    eventually(lambda: check("running").get("dashboard") == link)
    page.add_style_tag(content="table { min-width: 900px }")
    page.evaluate("document.querySelector('.scrolls').scrollLeft = 40")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('.folder bdi'))")
    heading = page.inner_text("header")
    eventually(lambda: page.inner_text("header") != heading)
    assert page.evaluate("getSelection().toString()") == str(disk / "run")
    assert page.evaluate("document.querySelector('.scrolls').scrollLeft") == 40
    page.click("summary")
    cancel = dimbal_command(*disk.command("cancel", "run"))
    eventually((disk / "run/_work/cancel-3").exists)
    driver.resume().ends(143)
    check("cancelled")
    cancel.ends()
    assert page.locator("details[open]").count() == 0
    page.click("summary")

    driver = submit(pause_at=("split", 1)).paused()
    check("running")
    os.kill(driver.pid, signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(run_state, "SILENT_SECONDS", 0.1)
        check("dead")
    os.kill(driver.pid, signal.SIGCONT)
    check("running")
    driver.kill()
    check("dead")

    submit().ends(5, "reusing 2 finished fits")
    assert check("finished")["gate_reason"] in page.inner_text(".message.bad")
    assert page.locator(".badge").all_inner_texts() == ["finished", "gate failed"]
    assert "attempt 5" in page.inner_text("header") and page.locator("li.ahead, #injected").count() == 0
    assert page.locator("polyline").count() >= 2 and "Before resampling" in page.inner_text("article")
    assert page.locator(".navbar a[href=dimbal]").count() == 1


def test_a_detached_job_prints_its_link_and_reports_from_its_worker(team, dimbal_command, disk):
    flags = "--scheduler", team.scheduler.address, "--detach"
    link = link_of(dimbal_command(*disk.submit(), *flags).ends())
    eventually(lambda: any(str(disk / "run") in card and "ran alone" in card for card in cards_at(link)))
    dimbal_command(*disk.submit("other", {"cluster.min_workers": 2, "cluster.wait": 0.1}), *flags).ends(4)
    assert "1 of the 2 workers" in cards_at(link)[0]
    assert sum(str(disk.root) in card for card in cards_at(link)) == 2


def test_a_prefix_that_dasks_link_already_has_is_not_repeated(team):
    with (
        dask.config.set({"distributed.dashboard.link": "https://proxy.invalid/team/status"}),
        reporting_to_dashboard(team, 60) as link,
    ):
        assert link == "https://proxy.invalid/team/dimbal"


def test_a_port_alone_is_on_loopback():
    for given in ("8787", ":8787"):
        assert ClusterOptions(dashboard_address=given).dashboard_address == "127.0.0.1:8787"
    assert ClusterOptions(dashboard_address="0.0.0.0:8787").dashboard_address == "0.0.0.0:8787"


@pytest.fixture(scope="module")
def adaptive_run(tmp_path_factory):
    """The events and task names of a job in two waves, on a cluster that starts with no worker."""
    folder, heard = tmp_path_factory.mktemp("adaptive"), []
    job = payments_job(folder, n_rows=1500) | {"samplers": ["smote_tomek", "nearmiss", "enn"]}
    job["models"] = [{"kind": "logistic", "grid": {"C": [0.01, 0.1, 1.0, 10.0, 100.0]}}]
    with scheduler(n_workers=0, dashboard=False) as client, events.listening(heard.append):
        client.cluster.adapt(minimum=0, maximum=1, interval="50ms")
        dimbal.run(job | {"cluster": {"scheduler": client.scheduler.address, "wait": 60}}, quiet=True)
        return heard, set(client.cluster.scheduler.task_prefixes)


def test_an_adaptive_cluster_is_woken_and_one_without_a_dashboard_gives_no_link(adaptive_run):
    started, waiting, *_ = adaptive_run[0]
    assert started["dashboard"] is None and waiting["event"] == "waiting"


def test_task_names_start_with_their_stage(adaptive_run):
    assert {name.split("-")[0] for name in adaptive_run[1]} == set(STAGES), sorted(adaptive_run[1])


def test_each_stages_progress_only_rises_to_its_end(adaptive_run):
    progress, shares = StageProgress(), {stage: [] for stage in ("", *STAGES)}
    for event in adaptive_run[0]:
        progress(event)
        shares[progress.position.stage].append(progress.position.share)
    assert all(seen == sorted(seen) for seen in shares.values())
    assert shares["train"][-1] == shares["read"][-1] == 1 and len(set(shares["train"])) > 5


@pytest.mark.parametrize("handler", ["register_scheduler_plugin", "log_event"])
def test_a_broken_dashboard_does_not_fail_the_job(handler, tmp_path):
    refused = []

    def refuse(**arguments):
        refused.append(arguments)
        raise RuntimeError("not on this scheduler")

    with scheduler(dashboard=False) as client, client.as_current():
        client.cluster.scheduler.handlers[handler] = refuse
        assert dimbal.run(payments_job(tmp_path), quiet=True).best == "none+logistic"
    assert refused


def test_searches_that_run_together_or_in_turn_move_the_bar_and_give_the_time_left():
    progress, seen = StageProgress(), []
    progress({"event": "stage_started", "stage": "resample"})
    for done, total, left in [(10, 100, 540), (30, 80, 100), (80, 80, 0), (100, 100, 0), (5, 50, 30)]:
        progress({"event": "search_progress", "done": done, "total": total, "seconds_left": left})
        seen.append(progress.position)
    assert 0 < seen[0].share < seen[1].share < seen[3].share < seen[4].share < 1
    assert [one.detail for one in seen[1:4]] == ["about 9 minutes of search left"] * 2 + ["pass 1"]


def test_a_submitter_that_does_not_hold_the_folder_leaves_its_running_card_alone():
    messages = Messages()
    messages.start("first", "runs/a")
    messages.start("rival", "runs/a", attempt=None, ending=run_state.stopped_by(OSError()))
    messages.start("checked", "runs/b", attempt=None, ending=None)
    assert list(messages.plugin.jobs) == ["first"] and messages.plugin.jobs["first"].is_running


def test_the_plugin_keeps_the_best_curves_and_does_not_grow_with_jobs_candidates_or_epochs():
    def size_after(n):
        messages = Messages()
        messages.start("long", "runs/long")
        for number in range(n):
            name, cv = f"candidate{number}", {"mean": number / n, "std": 0.0, "folds": [number / n]}
            messages.start(f"short{number}", f"runs/{number}", ending=run_state.stopped_by(OSError()))
            messages.send(
                "long",
                {"event": "planned", "candidates": n},
                {"event": "epoch", "candidate": name, "fold": "fold 1", "epoch": 1, "train_loss": 1.0},
                {"event": "epoch", "candidate": "candidate0", "fold": name, "epoch": 1, "train_loss": 1.0},
                {"event": "validated", "candidate": name, "metric": "f1", **cv},
                {"event": "balance", "sampler": name, "before": {"0": 2}, "after": {"0": 1}},
                {"event": "note", "message": name},
            )
        size = len(pickle.dumps(messages.plugin))
        scores, *charts = messages.plugin.jobs["long"].html().split("<figcaption>")
        assert f"{n} of {n} candidates, the best 14 shown" in scores
        assert len(charts) == 6 and f"candidate{n - 1}" in charts[0]
        return size

    assert size_after(2000) < 1.1 * size_after(200)


def test_a_job_that_nobody_watches_does_not_import_bokeh(tmp_path):
    script = f"import dimbal, sys; dimbal.run({payments_job(tmp_path)!r}); sys.exit('bokeh' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
