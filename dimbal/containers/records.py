"""New rows in the user's own columns, types and units."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.table.block import SYNTHETIC, Block, concat_rows, take_rows
from dimbal.table.layout import Layout


def new_records(records: Any, parents: np.ndarray | slice, new: Block, layout: Layout) -> Any:
    """The parents' records with the block's features written over them."""
    if isinstance(records, np.ndarray):
        if layout.is_all_of(records):
            return _as_type(new.to_numpy(), records.dtype)
        frame = pd.DataFrame(take_rows(records, parents), dtype=object if records.dtype == object else None)
        return new_records(frame, slice(None), new, layout).to_numpy(records.dtype)
    dtypes = dict(records.dtypes)
    columns = {}
    for name, values in zip(layout.numeric, new.to_numpy().T, strict=True):
        if dtypes[name] == np.dtype(object):
            columns[name] = _as_objects(values, take_rows(records[name], parents))
        else:
            columns[name] = _as_type(values, dtypes[name])
    for (name, levels), codes in zip(layout.levels.items(), new.codes.T, strict=True):
        columns[name] = _as_levels(codes, levels, dtypes[name])
    carried = {name: take_rows(records[name], parents).array for name in dtypes if name not in columns}
    return pd.DataFrame({name: (columns | carried)[name] for name in dtypes}, copy=False)


def with_final_records(block: Block, layout: Layout, name: str) -> Block:
    """Write the synthetic rows' features into the records under `name`, and drop the features."""
    if (records := block.extras.get(name)) is None:  # The block's numbers are the records.
        return block
    n_real = len(block) - int(block.extras[SYNTHETIC].sum()) if SYNTHETIC in block.extras else len(block)
    if n_real < len(block) and layout.width:
        if block.extras[SYNTHETIC][:n_real].any():
            block = block.take(np.argsort(block.extras[SYNTHETIC], kind="stable"))
        records, tail = block.extras[name], slice(n_real, None)  # Synthetic rows hold their parents' records.
        new = new_records(records, tail, block.take(tail), layout)
        records = concat_rows([take_rows(records, slice(n_real)), new])
    return without_features(block).with_extras(**{name: records})


def without_features(block: Block) -> Block:
    nothing = np.empty((len(block), 0), np.int32)
    return replace(block, numbers=nothing, codes=nothing)


def representable(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Whole numbers are rounded, and noise must not carry them out of their type's range."""
    if dtype.kind not in "biu":
        return values
    limits = None if dtype.kind == "b" else np.iinfo(getattr(dtype, "numpy_dtype", None) or dtype.type)
    return np.rint(values).clip(*((limits.min, limits.max) if limits else (0, 1)))


def _as_type(values: np.ndarray, dtype: Any) -> Any:
    whole = representable(values, dtype)
    if isinstance(dtype, np.dtype):
        return whole.astype(dtype, copy=False)
    if isinstance(dtype, pd.ArrowDtype):
        return pd.array(pa.array(whole, from_pandas=True).cast(dtype.pyarrow_dtype, safe=False), dtype)
    return pd.Series(whole).astype(dtype).array


def _as_objects(values: np.ndarray, parents: pd.Series) -> pd.Series:
    """Python numbers of each parent's own type."""

    def like(value: float, parent: Any) -> Any:
        if np.isnan(value):
            return parent
        if isinstance(parent, Decimal):
            return Decimal(value).quantize(parent)
        return value if isinstance(parent, float | np.floating) else type(parent)(round(value))

    numbers = [like(value, parent) for value, parent in zip(values.tolist(), parents, strict=True)]
    return pd.Series(numbers, dtype=object)


def _as_levels(codes: np.ndarray, levels: pd.Index, dtype: Any) -> Any:
    local, used = pd.factorize(codes)
    values = np.append(np.array([None]), levels.to_numpy(object))[used].tolist()  # Code 0 is missing.
    if isinstance(dtype, pd.CategoricalDtype) and not set(values) <= {*dtype.categories, None}:
        dtype = "category"  # A Dask partition may know only its own levels.
    return pd.Series(values, dtype=dtype).take(local).reset_index(drop=True)
