"""New rows from pairs of old ones."""

import numpy as np

from dimbal.kernels.jit import frozen, jit, jit_in_place

_VOTES_AT_ONCE = 512
_NO_VOTE = -2


def interpolated(numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The point `steps[i]` of the way from row `starts[i]` to row `ends[i]`.

    A value missing at the start stays missing; one missing at the end keeps the start's value.
    """
    out = np.empty((len(starts), numbers.shape[1]), numbers.dtype)
    _interpolate(frozen(numbers), frozen(starts), frozen(ends), frozen(steps), out)
    return out


def most_common(codes: np.ndarray, voters: np.ndarray, tie_breakers: np.ndarray) -> np.ndarray:
    """For each row of `voters`, the commonest code of those rows in each column; -1 is no voter.

    `tie_breakers` are random, in [0, 1). They pick the voter counted first, and the first of equals wins.
    """
    return _most_common(frozen(codes), frozen(voters), frozen(tie_breakers))


@jit_in_place
def _interpolate(
    numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray, steps: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(starts)):
        start, end, step, new = numbers[starts[i]], numbers[ends[i]], steps[i], out[i]
        for j in range(len(new)):
            gap = np.float64(end[j]) - start[j]
            new[j] = start[j] + (step * gap if gap == gap else 0.0)


@jit
def _most_common(codes: np.ndarray, voters: np.ndarray, tie_breakers: np.ndarray) -> np.ndarray:
    n_rows, n_voters = voters.shape
    out = np.empty((n_rows, codes.shape[1]), np.int32)
    # Votes for many rows and columns lie side by side, so that counting them vectorises.
    width, step = codes.shape[1], max(1, _VOTES_AT_ONCE // codes.shape[1])
    votes, tallies = np.empty((n_voters, step * width), np.int32), np.empty((2, step * width), np.int32)
    for start in range(0, n_rows, step):
        size = min(step, n_rows - start)
        for i in range(size):
            first = int(tie_breakers[start + i] * n_voters)
            for turn in range(n_voters):
                voter = voters[start + i, first + turn - n_voters * (first + turn >= n_voters)]
                cast, theirs = votes[turn, i * width :], codes[voter]
                for j in range(width):
                    cast[j] = theirs[j] if voter >= 0 else _NO_VOTE
        _count(votes, tallies[0], tallies[1], out.reshape(-1)[start * width : (start + size) * width])
    return out


@jit
def _count(votes: np.ndarray, counts: np.ndarray, best: np.ndarray, winners: np.ndarray) -> None:
    best[:] = 0
    for turn in range(len(votes)):
        vote = votes[turn]
        counts[:] = 1
        for later in range(turn + 1, len(votes)):
            other = votes[later]
            for i in range(len(winners)):
                counts[i] += vote[i] == other[i]
        for i in range(len(winners)):
            wins = (counts[i] > best[i]) & (vote[i] != _NO_VOTE)
            best[i], winners[i] = counts[i] if wins else best[i], vote[i] if wins else winners[i]
