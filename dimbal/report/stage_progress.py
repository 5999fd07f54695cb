"""How far the current stage has come, as the terminal and the dashboard page show it."""

from typing import NamedTuple

from dimbal.events import Event, roughly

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
        self._passes = 0
        self._searches: dict[int, float] = {}  # the seconds left of each that is under way, by its size
        self._before_searches = 0.0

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
                share = 0.0 if self._searches else self._between(passes / (passes + _PASSES_FOR_HALF))
            case "search_progress":
                share = self._follow_search(event["done"], event["total"], event["seconds_left"])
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
        self._stage, self._passes, self._searches = stage, 0, {}
        self._low = self._n_done / self._n_fits if stage in _FITTING_STAGES else self._shares.get(stage, 0.0)
        self._high = self._n_after_wave / self._n_fits if stage in (*_FITTING_STAGES, "validate") else 1.0

    def _follow_search(self, done: int, total: int, seconds_left: float) -> float:
        """A search covers most of what is left of its stage, but another may follow it."""
        if not self._searches:
            self._before_searches = self.position.share
        self._searches[total] = seconds_left
        if done >= total:
            del self._searches[total]
        return self._before_searches + 0.8 * done / total * (self._high - self._before_searches)

    def _between(self, part: float) -> float:
        return self._low + part * (self._high - self._low)

    def _detail(self) -> str:
        if self._stage == "train":
            return f"{self._n_done} of {self._n_fits} fits"
        if self._searches:
            return f"{roughly(max(self._searches.values()))} of search left"
        return f"pass {self._passes + 1}"
