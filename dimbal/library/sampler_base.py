"""What every sampler shares: imbalanced-learn's interface on any container."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import InputTags, Tags, TargetTags
from sklearn.utils.validation import check_is_fitted

from dimbal.containers.inputs import Inputs
from dimbal.containers.outputs import Origins
from dimbal.containers.resampled import Resampled, resampled_containers
from dimbal.errors import DataError
from dimbal.library.features import Columns, unfitted_on_failure
from dimbal.parameters import seed_of
from dimbal.sampling.base import Sampler
from dimbal.sampling.context import SamplingContext
from dimbal.statistics.moments import means_for_gaps
from dimbal.table.space import Space
from dimbal.table.table import Table


class Resampler(OneToOneFeatureMixin, BaseEstimator, Sampler):
    """A sampler with imbalanced-learn's interface.

    Parameters
    ----------
    passthrough : list, str or None
        Columns to leave out of distances, such as ids, by name, by position or as a mask. A new row gets
        its parent's values.

    Attributes
    ----------
    sampling_strategy_ : dict
        For each class that is resampled, how many rows are added (oversampling) or kept (undersampling).
    sample_indices_ : array
        The input position of each output row. For a new row, it is that of its parent.
    origins_ : DataFrame
        For each output row: its input ``row`` or its parent's, whether it is ``synthetic``, and the
        ``neighbor`` that it was interpolated towards, or -1.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray
        Their names, if all are strings.
    """

    passthrough: Columns = None

    _estimator_type: ClassVar[str] = "sampler"
    _groups_by_class: ClassVar[bool] = False  # imbalanced-learn's row order in memory
    _keeps_index: ClassVar[bool] = False

    def fit(self, X: Any, y: Any) -> Self:
        """Check the input and work out ``sampling_strategy_``, without resampling.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            Each row's class.

        Returns
        -------
        self
            The fitted sampler.
        """
        with unfitted_on_failure(self):
            inputs = Inputs(X, y)
            inputs.run(self._fit(inputs))
        return self

    def fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        """Resample the rows.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            Each row's class.
        sample_weight : array or Series, default=None
            Each row's weight. A new row gets its parent's.

        Returns
        -------
        tuple
            ``(X, y)``, or ``(X, y, sample_weight)``, in the kinds of container that came in. Lazy for Dask
            input.
        """
        with unfitted_on_failure(self):
            inputs = Inputs(X, y, sample_weight=sample_weight)
            containers, self._origins = inputs.run(self._fit_resample(inputs))
        return containers

    @property
    def origins_(self) -> Any:
        return self._last_origins().frame()

    @property
    def sample_indices_(self) -> Any:
        return self._last_origins().rows()

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the origins. For Dask input they hold the whole graph, which may contain the data."""
        return {name: value for name, value in super().__getstate__().items() if name != "_origins"}

    def _last_origins(self) -> Origins:
        message = "This %(name)s has resampled nothing. Call fit_resample first."
        check_is_fitted(self, ["sampling_strategy_", "_origins"], msg=message)
        return self._origins

    def _reads_features(self, inputs: Inputs) -> bool:
        return True

    def _default_seed(self) -> int:
        """Only a sampler that needs a seed and has none draws from NumPy's global generator."""
        return seed_of(None) if getattr(self, "random_state", 0) is None else 0

    def _resolved(self, y: Any) -> Self:
        """A copy in which a callable `sampling_strategy` is replaced by its result."""
        changes: dict[str, Any] = {name: part._resolved(y) for name, part in self._parts().items()}
        if callable(self.sampling_strategy):
            changes["sampling_strategy"] = self.sampling_strategy(y)
        resolved = replace(self, **changes)
        resolved.check_parameters()
        return resolved

    def _parts(self) -> dict[str, Resampler]:
        """The parameters that are samplers themselves."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Resampler)}

    def _categorical_columns(self, inputs: Inputs) -> Sequence[Hashable]:
        """Columns that are categories whatever their type."""
        smote = getattr(self, "smote", None)
        return smote._categorical_columns(inputs) if smote else ()

    async def _fit(self, inputs: Inputs) -> tuple[Self, Table]:
        self.check_parameters()
        inputs.describe_to(self)
        self.__dict__.pop("_origins", None)
        if self._reads_features(inputs):
            owners: list[Resampler] = [self, *self._parts().values()]
            carried = [name for one in owners for name in inputs.named(one.passthrough)]
            await inputs.use_features(self._categorical_columns(inputs), carried)
        table = await inputs.table(as_arrays=self._sampling_type == "over-sampling" or inputs.is_all_numbers)
        if len(table.classes) < 2:
            raise DataError(f"y needs more than 1 class to resample, but has {len(table.classes)} class.")
        resolved = self._resolved(inputs.y)
        existing = table.class_counts * (self._sampling_type == "over-sampling")
        self.sampling_strategy_ = {
            table.classes[label]: wanted - int(existing[label])
            for label, wanted in resolved._wanted(table.class_counts, table.classes).items()
        }
        return resolved, table

    async def _fit_resample(self, inputs: Inputs) -> Resampled:
        resolved, table = await self._fit(inputs)
        resolved.expected_counts(table.class_counts, table.classes)
        fill = await means_for_gaps("resample-fill", table) if inputs.layout.numeric else np.empty(0)
        context = SamplingContext(
            Space(fill, np.ones_like(fill)), self._default_seed(), len(inputs.layout.levels)
        )
        result = await resolved.resample(table, context)
        self.__dict__.update(context.fitted)
        return await resampled_containers(inputs, result, self._groups_by_class, self._keeps_index)

    def __sklearn_tags__(self) -> Tags:
        return sampler_tags(has_indices=True, allow_nan=True, sparse=True, string=True)


def sampler_tags(has_indices: bool, **accepted: bool) -> Tags:
    tags = _Tags("sampler", TargetTags(required=True), input_tags=_InputTags(**accepted))
    tags.sampler_tags = SimpleNamespace(sample_indices=has_indices)
    return tags


# imbalanced-learn reads two more tags than scikit-learn defines.
class _InputTags(InputTags):
    dataframe = True


class _Tags(Tags):
    sampler_tags: SimpleNamespace
