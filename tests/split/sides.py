"""Tables with times or groups, and the row numbers on each side of a fold."""

import numpy as np

from tests.tables import blocks_of, table_of


def table_with(labels, block_rows=16, **extras):
    return table_of(np.zeros((len(labels), 1)), labels, block_rows, **extras)


def rows_in(table):
    """Also checks the counts that the table claims for its blocks."""
    blocks = blocks_of(table)
    np.testing.assert_array_equal([block.class_counts(len(table.classes)) for block in blocks], table.counts)
    return [row for block in blocks for row in block.rows.tolist()]


def sides_of(fold):
    return rows_in(fold.train), rows_in(fold.held_out)


def where(mask):
    return np.flatnonzero(mask).tolist()
