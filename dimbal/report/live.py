"""A job's card on the dashboard, which its events update and whose size is bounded."""

from __future__ import annotations

import datetime as dt
import hashlib
import shlex
import time
from dataclasses import dataclass, field
from typing import Any

from dimbal.events import Event
from dimbal.report import figures, run_state
from dimbal.report.charts import COLOURS
from dimbal.report.numbers import decimals_apart
from dimbal.report.stage_progress import Position
from dimbal.report.standings import MOST_LEADERS, Standing, fold_axis, ranked
from dimbal.report.templating import pages

_MOST_SAMPLERS, _MOST_NOTES = 12, 12
_MOST_CHARTS, _MOST_FITS, _MOST_EPOCHS = 6, 6, 300
_MOST_IN_TRAINING = 24  # more candidates than a wave has


@dataclass
class LiveJob:
    name: str
    folder: str
    attempt: int | None
    client: str  # the id of its driver's client
    start_time: dt.datetime
    stages: dict[str, float | None]  # seconds so far, or None until the stage has finished once
    started: float = field(default_factory=time.monotonic)
    last_heard: float = field(default_factory=time.monotonic)
    is_gone: bool = False  # whether that client has disconnected
    stage: str | None = None
    position: Position = field(default_factory=Position)
    classes: dict[str, int] = field(default_factory=dict)
    balance: dict[str, dict[str, int]] = field(default_factory=dict)
    metric: str = ""
    n_candidates: int = 0
    n_validated: int = 0
    n_reused: int = 0
    leaders: list[Standing] = field(default_factory=list)
    epochs: dict[str, dict[str, list[Event]]] = field(default_factory=dict)  # by candidate, then fold
    notes: list[str] = field(default_factory=list)
    _shares: dict[str, float] = field(default_factory=dict)  # of each stage
    _reported: run_state.State = field(default_factory=lambda: {"state": "running"})
    _drawn: tuple[str, str] = ("", "")  # the state in which the card was last drawn, and its HTML

    @staticmethod
    def of(started: Event, client: str) -> LiveJob:
        start_time, stages = dt.datetime.fromtimestamp(started["time"], dt.UTC), started["stages"]
        return LiveJob(
            started["name"], started["folder"], started["attempt"], client, start_time, dict.fromkeys(stages)
        )

    @property
    def key(self) -> str:
        """The same for every attempt at a run."""
        return hashlib.blake2b(ascii(self.folder).encode(), digest_size=8).hexdigest()

    @property
    def status(self) -> run_state.State:
        return run_state.current(self._reported, time.monotonic() - self.last_heard, self.is_gone)

    @property
    def is_running(self) -> bool:
        return self.status["state"] == "running"

    def hear(self, event: Event) -> None:
        match event["event"]:
            case "stage_started":
                self.stage = event["stage"]
            case "stage_finished":
                self.stages[event["stage"]] = (self.stages.get(event["stage"]) or 0) + event["seconds"]
                self.stage = None
            case "data":
                self.classes = event["classes"]
            case "planned":
                self.n_candidates = event["candidates"]
            case "resumed":
                self.n_reused += event["fits"]
            case "balance":
                # Models that stop early start from fewer rows, and their counts would not be comparable.
                before = self.balance.setdefault("Before resampling", event["before"])
                if before == event["before"] and len(self.balance) <= _MOST_SAMPLERS:
                    self.balance[event["sampler"]] = event["after"]
            case "validated":
                self._add_standing(event)
            case "epoch":
                self._add_epoch(event)
            case "note" | "warning" if event["message"] not in self.notes:
                self.notes = [*self.notes, event["message"]][-_MOST_NOTES:]

    def move_to(self, position: Position) -> None:
        """The driver's heartbeat."""
        self.position, self.last_heard = position, time.monotonic()
        self._shares[position.stage] = position.share

    def end(self, state: run_state.State) -> None:
        self._reported = state
        self.leaders.sort(key=lambda one: one.name != state.get("best"))  # It may have won a tie.

    def html(self) -> str:
        """Drawn on the scheduler's event loop, so a job that has ended is drawn only once."""
        status = self.status
        if status["state"] == "running" or status["state"] != self._drawn[0]:
            card = pages.get_template("live/job.html").render(job=self, status=status, **self._view())
            self._drawn = status["state"], card
        return self._drawn[1]

    def _add_standing(self, validated: Event) -> None:
        self.metric, self.n_validated = validated["metric"], self.n_validated + 1
        new = Standing(validated["candidate"], validated, colour=COLOURS[0])
        scored = ranked([*self.leaders, new], self.metric)
        self.leaders = scored[:MOST_LEADERS]
        for one in scored[MOST_LEADERS:]:
            self.epochs.pop(one.name, None)

    def _add_epoch(self, epoch: Event) -> None:
        if epoch["candidate"] not in self.epochs and len(self.epochs) >= MOST_LEADERS + _MOST_IN_TRAINING:
            return
        fits = self.epochs.setdefault(epoch["candidate"], {})
        if epoch["fold"] in fits or len(fits) < _MOST_FITS:
            epochs = fits.setdefault(epoch["fold"], [])
            epochs.append(epoch)
            if len(epochs) > _MOST_EPOCHS:
                del epochs[1:-1:2]

    def _view(self) -> dict[str, Any]:
        best_first = dict.fromkeys([*(one.name for one in self.leaders), *self.epochs])
        drawn = [name for name in best_first if name in self.epochs][:_MOST_CHARTS]
        return {
            "seconds": (time.monotonic() if self.is_running else self.last_heard) - self.started,
            "share": self._shares.get(self.stage or "", 0.0),
            "status_command": shlex.join(["dimbal", "status", self.folder]),
            "fold_axis": fold_axis(self.leaders),
            "decimals": decimals_apart(one.cv["mean"] for one in self.leaders),
            "charts": [figures.learning(name, list(self.epochs[name].values())) for name in drawn],
        }
