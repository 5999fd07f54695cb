"""Each fit's raw scores on the rows that it did not see."""

from collections.abc import Mapping
from dataclasses import replace

from dimbal.engine import Constant, fits_in_memory, memory, together
from dimbal.selection.experiment import Experiment
from dimbal.selection.fitting import Assignment, Fit
from dimbal.table.spill import spill
from dimbal.table.table import Table
from dimbal.training.scorer import scored

_BYTES_PER_SCORE = 40  # at most, with the row's number, label, weight, amount, day and group
_SCORES_IN_A_BLOCK = 2**19


class HeldOutScores:
    """Persisted if they fit, and otherwise in files, so that memory does not grow with the data."""

    def __init__(self, experiment: Experiment) -> None:
        self._final, self._scratch = experiment.final, experiment.dataset.source.scratch
        self._tables: dict[Assignment, Table] = {}

    def __getitem__(self, assignment: Assignment) -> Table:
        return self._tables[assignment]

    async def add(self, name: str, fits: Mapping[Assignment, Fit]) -> None:
        """One pass scores for all the fits."""
        n_rows = sum(fold.held_out.n_rows for _, fold in (*self._tables, *fits))
        n_classes = len(self._final.held_out.classes)
        fit_in_memory = fits_in_memory(n_rows * _BYTES_PER_SCORE * max(1, n_classes // 2), memory.SCORES)
        work = []
        for (_, fold), fit in fits.items():
            # Scores are small, so their blocks are joined: a task for each would cost more than its work.
            scores = fold.held_out.map(scored, Constant(fit.scorer))
            scores = replace(scores, block_rows=_SCORES_IN_A_BLOCK // n_classes).compacted(name)
            folder = self._scratch / ("test-scores" if fold is self._final else "fold-scores")
            work.append(scores.persist(name) if fit_in_memory else spill(name, scores, folder))
        self._tables |= zip(fits, await together(work), strict=True)

    def forget_folds(self) -> None:
        self._tables = {key: table for key, table in self._tables.items() if key[1] is self._final}
        for file in (self._scratch / "fold-scores").files():
            file.remove()
