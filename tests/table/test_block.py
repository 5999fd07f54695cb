import pickle

import numpy as np

from tests.tables import collect, table_of


def test_a_view_reads_like_a_copy_and_travels_without_the_other_rows():
    block = collect(table_of(np.arange(8_000.0).reshape(-1, 8), np.zeros(1_000)))
    half, few = block.rows % 2 == 0, block.rows % 10 == 0
    view = block.view(half).with_extras(kept=np.ones(500))
    assert view.row_view().matrix is block.to_numpy()
    assert block.view(few).row_view().matrix is not block.to_numpy()
    assert len(pickle.dumps(view)) < 0.7 * block.to_numpy().nbytes
    np.testing.assert_array_equal(
        view.view(view.rows < 900).take(slice(9)).to_numpy(), block.to_numpy()[:18:2]
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(view)).to_numpy(), block.to_numpy()[half])
