"""Every use of what dask-ml does not document, so that a new release of it can break only this module."""

import sys
from functools import cache
from typing import Any


def keep_whole_in_searches(pipeline_class: type) -> None:
    """Make dask-ml's searches fit this subclass of scikit-learn's Pipeline as one estimator.

    They take any other apart and fit it step by step, which cannot resample. Importing them takes a second,
    so this does nothing until the program has done so.
    """
    if searches := sys.modules.get("dask_ml.model_selection._search"):
        _exempt(searches, pipeline_class)


@cache
def _exempt(searches: Any, pipeline_class: type) -> None:
    taken_apart = searches.Pipeline

    class OtherPipelines(type):
        def __instancecheck__(cls, estimator: Any) -> bool:
            return isinstance(estimator, taken_apart) and not isinstance(estimator, pipeline_class)

    searches.Pipeline = OtherPipelines("Pipeline", (), {})
