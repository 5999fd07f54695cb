"""Completes a dataclass's numpydoc docstring with the parameters and attributes that it inherits.

A field is described once, in the class that declares it, as `name : type` with no default.
"""

import dataclasses
import inspect
import re
from typing import Any

_HEADING = re.compile(r"\n\n([A-Z][A-Za-z ]+)\n-{3,}\n")
_ENTRY = re.compile(r"^(\w+) : (.+)((?:\n+ .+)*)", re.MULTILINE)


def complete_docstring(cls: Any) -> None:
    """List every field with its default, in the signature's order, and then every base's attributes."""
    summary, *parts = _HEADING.split(inspect.cleandoc(cls.__doc__ or ""))
    cls._declared_sections = dict(zip(parts[::2], parts[1::2], strict=True))
    described = _inherited_entries(cls, "Parameters")
    parameters = []
    for field in sorted(dataclasses.fields(cls), key=lambda field: field.kw_only is True):
        if field.name in described:
            kind, meaning = described[field.name]
            default = field.default_factory() if callable(field.default_factory) else field.default
            parameters.append(f"{field.name} : {kind}, default={default!r}{meaning}")
    attributes = [
        f"{name} : {kind}{meaning}" for name, (kind, meaning) in _inherited_entries(cls, "Attributes").items()
    ]
    merged = {"Parameters": "\n".join(parameters), "Attributes": "\n".join(attributes)}
    sections = merged | cls._declared_sections | merged  # The merged sections come first, and win.
    cls.__doc__ = summary + "".join(
        f"\n\n{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items() if text
    )


def _inherited_entries(cls: type, title: str) -> dict[str, tuple[str, str]]:
    """Each name's type and meaning. A subclass's entry replaces its base's."""
    texts = (vars(base).get("_declared_sections", {}).get(title, "") for base in reversed(cls.__mro__))
    return {name: (kind, meaning) for text in texts for name, kind, meaning in _ENTRY.findall(text)}
