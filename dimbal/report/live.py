"""A job's state on the dashboard, which its events update and whose size is bounded."""

import time
from dataclasses import dataclass, field
from typing import Any

from dimbal.events import Event
from dimbal.report import figures
from dimbal.report.charts import COLOURS
from dimbal.report.standings import MOST_LEADERS, Standing, fold_axis, ranked
from dimbal.report.templating import pages

_MOST_SAMPLERS, _MOST_NOTES = 12, 12
_MOST_CHARTS, _MOST_FITS, _MOST_EPOCHS = 6, 6, 300


@dataclass
class LiveJob:
    key: str
    name: str
    folder: str
    stages: dict[str, float | None]  # seconds so far, or None until the stage has finished once
    started: float = field(default_factory=time.time)  # by the scheduler's clock, not the driver's
    seconds: float | None = None  # once it has ended
    state: str = "running"  # then finished, failed, gate failed or lost
    message: str = ""
    stage: str | None = None
    progress: tuple[int, int] = (0, 1)
    classes: dict[str, int] = field(default_factory=dict)
    balance: dict[str, dict[str, int]] = field(default_factory=dict)
    metric: str = ""
    n_candidates: int = 0
    n_validated: int = 0
    leaders: list[Standing] = field(default_factory=list)
    epochs: dict[str, dict[str, list[Event]]] = field(default_factory=dict)  # by candidate, then fold
    notes: list[str] = field(default_factory=list)
    _replaceable_charts: list[str] = field(default_factory=list)
    _last_html: str = ""

    def hear(self, event: Event) -> None:
        match event["event"]:
            case "stage_started":
                self.stage, self.progress = event["stage"], (0, 1)
            case "stage_finished":
                self.stages[event["stage"]] = (self.stages.get(event["stage"]) or 0) + event["seconds"]
                self.stage = None
            case "progress":
                self.progress, self.message = (event["done"], event["total"]), ""
            case "waiting":
                self.message = "Waiting for workers."
            case "data":
                self.classes = event["classes"]
            case "planned":
                self.n_candidates = event["candidates"]
            case "balance":
                # Models that stop early start from fewer rows, and their counts would not be comparable.
                before = self.balance.setdefault("Before resampling", event["before"])
                if before == event["before"] and len(self.balance) <= _MOST_SAMPLERS:
                    self.balance[event["sampler"]] = event["after"]
            case "validated":
                self.metric, self.n_validated = event["metric"], self.n_validated + 1
                scored = [*self.leaders, Standing(event["candidate"], event, colour=COLOURS[0])]
                self.leaders = ranked(scored, self.metric)[:MOST_LEADERS]
                if event["candidate"] in self.epochs:
                    self._replaceable_charts.append(event["candidate"])
            case "epoch":
                self._add_epoch(event)
            case "note" if event["message"] not in self.notes:
                self.notes = [*self.notes, event["message"]][-_MOST_NOTES:]
            case "job_finished":
                gate = event["gate"]
                self.end("gate failed" if gate and not gate["passed"] else "finished", event["verdict"])
            case "job_failed":
                self.end("failed", event["message"])

    def end(self, state: str, message: str) -> None:
        self.state, self.message, self.seconds = state, message, time.time() - self.started
        self._last_html = ""

    def html(self) -> str:
        """Drawn on the scheduler's event loop, so a job that has ended is drawn only once."""
        if self.state == "running" or not self._last_html:
            self._last_html = pages.get_template("live/job.html").render(job=self, **self._view())
        return self._last_html

    def _add_epoch(self, epoch: Event) -> None:
        """Candidates train at the same time, so a chart is replaced only once its candidate is validated."""
        name = epoch["candidate"]
        if name not in self.epochs and len(self.epochs) == _MOST_CHARTS:
            if not self._replaceable_charts:
                return
            del self.epochs[self._replaceable_charts.pop(0)]
        fits = self.epochs.setdefault(name, {})
        if epoch["fold"] in fits or len(fits) < _MOST_FITS:
            epochs = fits.setdefault(epoch["fold"], [])
            epochs.append(epoch)
            if len(epochs) > _MOST_EPOCHS:
                del epochs[1:-1:2]

    def _view(self) -> dict[str, Any]:
        return {
            "seconds": time.time() - self.started if self.seconds is None else self.seconds,
            "fold_axis": fold_axis(self.leaders),
            "charts": [figures.learning(name, list(fits.values())) for name, fits in self.epochs.items()],
        }
