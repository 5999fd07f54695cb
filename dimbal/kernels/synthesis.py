"""New rows from pairs of old ones."""

import numpy as np

from dimbal.kernels.jit import frozen, jit


def interpolated(numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The point `steps[i]` of the way from row `starts[i]` to row `ends[i]`.

    A value missing at the start stays missing; one missing at the end keeps the start's value.
    """
    out = np.empty((len(starts), numbers.shape[1]), numbers.dtype)
    _interpolate(frozen(numbers), frozen(starts), frozen(ends), frozen(steps), out)
    return out


def most_common(codes: np.ndarray, voters: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """For each row of `voters`, the commonest code of those rows in each column; -1 is no voter.

    Counting starts at the voter that the row's lot picks, and the first of equals wins, so ties are fair.
    """
    return _most_common(frozen(codes), frozen(voters), frozen(lots))


@jit
def _interpolate(
    numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray, steps: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(starts)):
        start, end, step, new = numbers[starts[i]], numbers[ends[i]], steps[i], out[i]
        for j in range(len(new)):
            gap = np.float64(end[j]) - start[j]
            new[j] = start[j] + (step * gap if gap == gap else 0.0)


@jit
def _most_common(codes: np.ndarray, voters: np.ndarray, lots: np.ndarray) -> np.ndarray:
    n_rows, n_voters = voters.shape
    out = np.empty((n_rows, codes.shape[1]), np.int32)
    votes = np.empty(n_voters, np.int32)
    for i in range(n_rows):
        first = int(lots[i] * n_voters)
        for j in range(codes.shape[1]):
            cast = 0
            for turn in range(first, first + n_voters):
                voter = voters[i, turn - n_voters if turn >= n_voters else turn]
                if voter >= 0:
                    votes[cast] = codes[voter, j]
                    cast += 1
            best = 0
            for a in range(cast):
                count = 0
                for b in range(cast):
                    count += votes[a] == votes[b]
                if count > best:
                    best, out[i, j] = count, votes[a]
    return out
