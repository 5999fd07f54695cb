"""How far the current stage has come, as the terminal and the dashboard page show it."""

from typing import NamedTuple

from dimbal.events import Event

_FITTING_STAGES = ("prepare", "resample", "train")
_PASSES_FOR_HALF = 6


class Position(NamedTuple):
    stage: str = ""
    share: float = 0.0
    detail: str = ""  # what has been counted, in words
    workers_awaited: int = 0


class StageProgress:
    """A listener whose share of each stage only rises, though a stage runs once for each wave of fits.

    Fits and neighbour searches are counted. No stage knows how many passes over the data it will take, so
    each pass covers a part of what is left.
    """

    def __init__(self) -> None:
        self.position = Position()  # replaced whole, because another thread reads it
        self._shares: dict[str, float] = {}
        self._n_done, self._n_after_wave, self._n_fits = 0, 1, 1
        self._stage, self._low, self._high = "", 0.0, 1.0
        self._passes, self._search = 0, ""

    def __call__(self, event: Event) -> None:
        share = 0.0
        match event["event"]:
            case "waiting":
                self.position = self.position._replace(workers_awaited=event["workers"])
                return
            case "fitting":
                self._n_done, self._n_fits = event["done"], event["total"]
                self._n_after_wave = event["done"] + event["under_way"]
            case "stage_started":
                self._start(event["stage"])
            case "progress":
                passes = self._passes + event["done"] / event["total"]
                self._passes += event["done"] == event["total"]
                share = 0.0 if self._search else self._between(passes / (passes + _PASSES_FOR_HALF))
            case "search_progress":
                part = event["done"] / event["total"]
                self._search = f"{part:.0%} of the search" if part < 1 else ""
                share = self._between(0.9 * part)  # The stage goes on after its search.
            case "fitted":
                self._n_done = event["done"]
                share = self._n_done / self._n_fits
            case "stage_finished":
                share = self._high
            case _:
                return
        share = self._shares[self._stage] = max(share, self._low, self._shares.get(self._stage, 0.0))
        self.position = Position(self._stage, share, self._detail())

    def _start(self, stage: str) -> None:
        self._stage, self._passes, self._search = stage, 0, ""
        self._low = self._n_done / self._n_fits if stage in _FITTING_STAGES else self._shares.get(stage, 0.0)
        self._high = self._n_after_wave / self._n_fits if stage in (*_FITTING_STAGES, "validate") else 1.0

    def _between(self, part: float) -> float:
        return self._low + part * (self._high - self._low)

    def _detail(self) -> str:
        if self._stage == "train":
            return f"{self._n_done} of {self._n_fits} fits"
        return self._search or f"pass {self._passes + 1}"
