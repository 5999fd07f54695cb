"""Assigns whole groups to parts, so that every class is divided in the given shares."""

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place


def assign_groups(counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give each group in turn to the part where it adds least to the squared shares of the classes.

    A row of a rare class is a larger share of it, so rare classes are evened out first.
    """
    counts = np.column_stack([counts, counts.sum(axis=1)])  # So an empty part always comes first.
    loads = counts / np.maximum(counts.sum(axis=0), 1)
    parts = np.zeros(len(counts), np.int16)
    _assign_groups(frozen(loads), frozen(shares, np.float64), np.zeros((len(shares), counts.shape[1])), parts)
    return parts


@jit_in_place
def _assign_groups(loads: np.ndarray, shares: np.ndarray, filled: np.ndarray, parts: np.ndarray) -> None:
    for group in range(len(loads)):
        least = np.inf
        for part in range(len(shares)):
            cost = 0.0
            for label in range(loads.shape[1]):
                cost += loads[group, label] * (filled[part, label] + loads[group, label] / 2) / shares[part]
            if cost < least:
                least, parts[group] = cost, part
        for label in range(loads.shape[1]):
            filled[parts[group], label] += loads[group, label]
