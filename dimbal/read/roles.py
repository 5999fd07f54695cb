"""Which columns a job uses as features, and why it leaves the others out."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.errors import DataError, JobError, choose_from, did_you_mean
from dimbal.read import guesses
from dimbal.read.conversions import TEXT_TYPES
from dimbal.read.declared import Declared
from dimbal.table.spelling import number_of

MAX_FEATURES = 10_000
ORIGIN_COLUMNS = ("_row", "_synthetic", "_neighbor")

_FEATURE_KEYS = ("features", "categorical", "amount")
_NUMERIC, _TEXT, _EMPTY, _NESTED = "numeric", "text", "empty", "nested or binary"


@dataclass(frozen=True)
class Roles:
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # column: why; those that the job chose come last
    row_ids: list[str] = field(default_factory=list)  # not declared, but different in every row


def check_columns(mentions: list[tuple[str, str]], schema: pa.Schema) -> None:
    known = set(schema.names)
    for key, name in mentions:
        if key == "data.target" and len(known) == 1:
            raise DataError(
                f"The data has only one column, {schema.names[0][:80]!r}, but needs a target and features. "
                "Add columns or, if another character separates them, set data.csv.separator."
            )
        if name not in known:
            hint = did_you_mean(name, schema.names)
            if key == "data.target" and hint.endswith("?"):  # A target's name is often a mere guess.
                hint += f" {choose_from(schema.names)}"
            raise JobError(f"{key} names {name!r}, which is not in the data. {hint}")
        kind = schema.field(name).type
        if key in ("data.amount", "data.weight", "history.of") and _kind(kind) != _NUMERIC:
            raise DataError(f"{key} must hold numbers, but {name!r} holds {kind}. Name another column.")
        if key in ("history.by", "history.distinct", "evaluate.by") and pa.types.is_nested(kind):
            raise DataError(f"{key} must hold single values, but {name!r} holds {kind}. Name another column.")
        if key == "data.target" and _kind(kind) not in (_NUMERIC, _TEXT, _EMPTY):
            raise DataError(f"{key} must hold labels, but {name!r} holds {kind}. Name another column.")


def check_categories(levels: Mapping[Any, Collection[str]], schema: pa.Schema) -> None:
    """Check the types of a model's categories in new rows. A wrong type would silently make them unknown."""
    for name, known in levels.items():
        kind = schema.field(name).type
        if _kind(kind) == _NESTED:
            raise DataError(
                f"The model needs categories in column {name!r}, but it holds {kind}. Save it as text."
            )
        words = (level for level in known if number_of(level) is None)
        if pa.types.is_integer(kind) and (text := next(words, None)):
            events.note(
                f"Column {name!r} holds numbers, but the model knows it as text, such as {text!r}. Values "
                "that are spelt otherwise are scored as an unknown category."
            )


def columns_to_sample(declared: Declared, schema: pa.Schema) -> list[str]:
    """The columns whose type alone does not say whether they are features."""
    if declared.features is not None:
        return [name for name in dict.fromkeys(declared.features) if _kind(schema.field(name).type) == _TEXT]
    named = {name for _, name in declared.mentions()}
    return [one.name for i, one in enumerate(schema) if one.name not in named and _needs_guess(one, i == 0)]


def _needs_guess(column: pa.Field, is_first: bool) -> bool:
    """Floats are seldom worth a read, but the first column may count the rows as 1.0, 2.0 and so on."""
    if _kind(column.type) == _NUMERIC:
        return is_first or pa.types.is_integer(column.type) or guesses.has_suspect_name(column.name)
    return _kind(column.type) == _TEXT


def assign_roles(
    declared: Declared,
    schema: pa.Schema,
    sample: pd.DataFrame,
    categories: Collection[str],
    others: Mapping[str, str],
    added: Sequence[str] = (),
) -> Roles:
    """`categories` are the columns saved as categories. `others` gives the roles declared outside [data].

    The `added` columns, which history makes, are all features unless `declared.features` chooses among them.
    """
    asked = {name for key, name in declared.mentions() if key in _FEATURE_KEYS}
    taken = {name: role for name, role in others.items() if name not in asked}
    taken |= {name: f"data.{key}" for key, name in declared.mentions() if key not in _FEATURE_KEYS}
    taken |= dict.fromkeys(ORIGIN_COLUMNS, "written by dimbal")
    free = [name for name in schema.names if name not in taken]
    chosen = free if declared.features is None else declared.features
    if not {*chosen} & {*added}:
        chosen = [*chosen, *(name for name in added if name not in taken)]
    roles = Roles()
    for name in dict.fromkeys(chosen):
        kind, values = _kind(schema.field(name).type), sample.get(name)
        is_category = kind == _TEXT or name in declared.categorical or name in categories
        if name in asked:
            _check_usable(name, kind, declared, values)
        elif kind not in (_NUMERIC, _TEXT):
            roles.left_out[name] = kind
            continue
        elif values is not None:
            if (guess := guesses.guess(name, values)) not in (None, guesses.CODE):
                roles.left_out[name] = str(guess)
                roles.row_ids.extend([name] if guess == guesses.ID and values.is_unique else [])
                continue
            is_category |= guess == guesses.CODE
        (roles.categorical if is_category else roles.numeric).append(name)
    assigned = {*roles.numeric, *roles.categorical, *roles.left_out, declared.target}
    rest = (name for name in schema.names if name not in assigned)
    roles.left_out.update({name: taken.get(name, guesses.UNLISTED) for name in rest})
    _check_count(roles)
    return roles


def without_ids(roles: Roles, declared: Declared, levels: Mapping[str, Collection[Any]]) -> Roles:
    """Leave out the ids that passed for categories. A sample of rows that are sorted by an id shows few."""
    guessed = () if declared.features is not None else set(levels) - set(declared.categorical)
    ids = [name for name in levels if name in guessed and guesses.is_named_as_id(name, len(levels[name]), 0)]
    categorical = [name for name in roles.categorical if name not in ids]
    roles = replace(roles, categorical=categorical, left_out=dict.fromkeys(ids, guesses.ID) | roles.left_out)
    _check_count(roles)
    return roles


def _check_usable(name: str, kind: str, declared: Declared, values: pd.Series | None) -> None:
    if name == declared.target or name in declared.drop or name in ORIGIN_COLUMNS:
        raise JobError(
            f"{name!r} is in data.features, but it is the target, dropped or reserved. Remove it there."
        )
    is_category = name in declared.categorical
    if kind == _NESTED or (kind == guesses.TIME and not is_category):
        raise DataError(f"{name!r} cannot be a feature: it is {kind}. Derive numbers or categories from it.")
    if values is not None and not is_category and guesses.spells_numbers(values.dropna()):
        raise DataError(
            f"{name!r} holds {guesses.SPELT_NUMBERS}, and each would be a category. Save the column as "
            "numbers, or list it in data.categorical."
        )


def _check_count(roles: Roles) -> None:
    count = len(roles.numeric) + len(roles.categorical)
    if not count:
        reasons = ", ".join(f"{name} ({why})" for name, why in list(roles.left_out.items())[:10])
        raise DataError(
            f"No column can serve as a feature. Left out: {reasons}. Add columns of numbers or categories, "
            "or list some in data.features."
        )
    if count > MAX_FEATURES:
        raise DataError(
            f"There are {count:,} features; the limit is {MAX_FEATURES:,}. Choose with data.features."
        )


def _kind(kind: pa.DataType) -> str:
    is_a = pa.types
    if is_a.is_integer(kind) or is_a.is_floating(kind) or is_a.is_decimal(kind) or is_a.is_boolean(kind):
        return _NUMERIC
    if kind in TEXT_TYPES:
        return _TEXT
    return guesses.TIME if is_a.is_temporal(kind) else _EMPTY if is_a.is_null(kind) else _NESTED
