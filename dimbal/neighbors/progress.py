"""Tells a run's listeners how far a long search has come, and how long it has to go."""

import time

from dimbal import events

_SECONDS_BETWEEN_EVENTS = 10
_SHARE_BETWEEN_EVENTS = 0.02  # of the time so far, so that a search of days does not fill the log


class Progress:
    def __init__(self, name: str, n_queries: int) -> None:
        self._name, self._total = name.partition("-")[0], n_queries
        self._started = self._told = time.monotonic()
        self._has_told = False  # Only then is the end worth an event.

    def report(self, before: float, batch: float, share: float) -> None:
        """`before` queries are finished, and this share of the work on the next `batch` of them."""
        now, done = time.monotonic(), round(before + share * batch)
        pause = max(_SECONDS_BETWEEN_EVENTS, _SHARE_BETWEEN_EVENTS * (now - self._started))
        is_due = self._has_told if done >= self._total else done > 0 and now - self._told >= pause
        if is_due:
            self._told, self._has_told = now, True
            left = (now - self._started) * (self._total - done) / done
            events.emit("search_progress", search=self._name, done=done, total=self._total, seconds_left=left)
