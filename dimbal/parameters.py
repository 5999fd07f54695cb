"""Samplers and models are dataclasses, and their annotations say which values they accept."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Self, dataclass_transform, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from dimbal.docstrings import complete_docstring
from dimbal.errors import JobError, did_you_mean

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
RandomState = int | np.random.RandomState | np.random.Generator | None


@dataclass_transform(kw_only_default=True, field_specifiers=(dataclasses.field,))
class Configurable:
    """A class whose annotated fields are its parameters.

    It does not extend scikit-learn's `BaseEstimator`, whose import would delay every job by a second.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)
        complete_docstring(cls)
        super().__init_subclass__(**options)

    @classmethod
    def from_job(cls, parameters: dict[str, Any]) -> Self:
        """Build one from the keys of its table in a job file."""
        known = _validators(cls)
        for name in parameters.keys() - known.keys():
            remedy = did_you_mean(name, known) if known else "It takes none."
            raise JobError(f"{cls.__name__} has no parameter {name!r}. {remedy}")
        built = cls(**parameters)
        built.check_parameters()
        return built

    def check_parameters(self) -> None:
        for name, validator in _validators(type(self)).items():
            value = getattr(self, name)
            try:
                validator.validate_python(value.item() if isinstance(value, np.generic) else value)
            except ValidationError as error:
                expected = " or ".join(dict.fromkeys(problem["msg"] for problem in error.errors()))
                raise JobError(f"{type(self).__name__} cannot take {name}={value!r}. {expected}.") from None


def seed_of(random_state: RandomState) -> int:
    """One seed from any of scikit-learn's forms. None draws from NumPy's global generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    return int(random_state)


def for_positions(estimator: Any, classes: Sequence[Any]) -> Any:
    """Key each `class_weight` in the estimator by position in `classes`, which it is fitted on.

    A dict that does not name the labels is left as it is.
    """
    positions = {label: position for position, label in enumerate(classes)}
    for name, weights in estimator.get_params().items():
        if name.rpartition("__")[2] == "class_weight" and isinstance(weights, Mapping):
            by_position = {positions[label]: weights[label] for label in weights if label in positions}
            if len(by_position) in (len(weights), len(classes)):
                estimator.set_params(**{name: by_position})
    return estimator


def _build_validators(cls: Any) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(cls, include_extras=True)
    config = ConfigDict(strict=True, arbitrary_types_allowed=True)
    return {field.name: TypeAdapter(hints[field.name], config=config) for field in dataclasses.fields(cls)}


_validators: Callable[[type], dict[str, TypeAdapter[Any]]] = cache(_build_validators)
