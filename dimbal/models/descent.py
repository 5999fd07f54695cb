"""Minimises a smooth convex loss in few evaluations, since each one is a pass over the data."""

from __future__ import annotations

from collections import deque

import numpy as np

_HISTORY = 20
_RIDGE = 1e-11  # keeps collinear columns solvable; it slows steps along them but moves no optimum
_STRICTER_TOL = 1e-3  # for L-BFGS and long Newton steps, which misjudge how far the loss can still fall
_SHORT_STEP = 0.5


class Descent:
    """Evaluate the loss at `point` and call `update`, until `done`.

    Steps are Newton's when a Hessian is given, else L-BFGS's. The last one is taken without being
    evaluated: it is expected to lower the loss by less than the share `tol`. `reach` says how much a
    unit change in each coordinate changes the margins of the rows that it affects.
    """

    def __init__(
        self, start: np.ndarray, reach: np.ndarray, curvature: float, tol: float, max_iter: int
    ) -> None:
        self.point = self._base = start
        self.done = self.converged = False
        self.evaluations = self.rejected_steps = 0
        self._tol, self._max_iter, self._reach, self._curvature = tol, max_iter, reach, curvature
        self._loss, self._gradient = np.inf, np.zeros_like(start)
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_HISTORY)

    def restarted(self, tol: float, max_iter: int) -> Descent:
        """A descent on another loss, starting from this one's current point."""
        return Descent(self.point, self._reach, self._curvature, tol, max_iter)

    def update(self, loss: float, gradient: np.ndarray, hessian: np.ndarray | None) -> None:
        self.evaluations += 1
        move, gradient_change = self.point - self._base, gradient - self._gradient
        expected_gain = -self._gradient @ move
        if loss <= self._loss - 1e-4 * expected_gain:
            if move @ gradient_change > 0:
                self._history.append((move, gradient_change))
            self._base, self._loss, self._gradient = self.point, loss, gradient
            step = self._lbfgs_step() if hessian is None else _newton_step(hessian, gradient)
            is_reliable = hessian is not None and (abs(step) * self._reach).max() <= _SHORT_STEP
            tol = self._tol * (1 if is_reliable else _STRICTER_TOL)
            self.converged = -gradient @ step <= tol * loss + 1e-14 * self._curvature
        else:
            self.rejected_steps += 1
            step = move * min(0.5, max(0.1, expected_gain / (2 * (loss - self._loss + expected_gain))))
            self.converged = expected_gain <= 1e-13 * self._loss  # Only rounding is left.
        self.done = self.converged or self.evaluations >= self._max_iter
        self.point = self._base if self.done and not self.converged else self._base + step

    def _lbfgs_step(self) -> np.ndarray:
        step, shares = -self._gradient, []
        for move, gradient_change in reversed(self._history):
            shares.append(move @ step / (move @ gradient_change))
            step -= shares[-1] * gradient_change
        if self._history:
            move, gradient_change = self._history[-1]
            step *= move @ gradient_change / (gradient_change @ gradient_change)
        else:
            step /= max(self._curvature, float(np.linalg.norm(step)))
        for move, gradient_change in self._history:
            step += (shares.pop() - gradient_change @ step / (move @ gradient_change)) * move
        return step


def _newton_step(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    diagonal = np.diag(hessian)
    unit = np.maximum(diagonal, 1e-14 * diagonal.max() + 1e-200) ** -0.5
    scaled = hessian * unit * unit[:, None] + _RIDGE * np.eye(len(unit))
    return -unit * np.linalg.solve(scaled, unit * gradient)
