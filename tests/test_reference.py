"""What `help()` shows for each public name."""

import dataclasses
import doctest
import inspect
import json
import re
from pathlib import Path

import pytest

import dimbal
from dimbal.models import MODELS
from dimbal.parameters import Configurable
from dimbal.serving.classifier import SavedClassifier

METHODS = [
    "fit", "fit_resample", "transform", "inverse_transform", "predict", "predict_proba",
    "decision_function", "score", "split", "split_data", "get_n_splits",
]  # fmt: skip


def documented_parameters(subject):
    """The heading of each entry that has a meaning under it, by parameter name."""
    section = re.search(
        r"^Parameters\n-+\n(.*?)(\n\n\w[\w ]+\n---|\Z)", inspect.getdoc(subject) or "", re.M | re.S
    )
    entries = re.findall(r"^(\S.*?) : (.+)\n    \S", section[1] if section else "", re.M)
    return {name.strip("*\\"): kind for names, kind in entries for name in names.split(", ")}


def parameters(subject):
    return {name: value for name, value in inspect.signature(subject).parameters.items() if name != "self"}


@pytest.mark.parametrize("name", [name for name in dimbal.__all__ if not name.endswith("Error")])
def test_every_parameter_has_its_meaning_and_default(name):
    subject = getattr(dimbal, name)
    documented = documented_parameters(subject)
    assert documented.keys() == parameters(subject).keys()
    for parameter in parameters(subject).values():
        if parameter.default is not parameter.empty:
            default = "{}" if repr(parameter.default) == "<factory>" else repr(parameter.default)
            assert f"default={default}" in documented[parameter.name].replace('"', "'")


def test_every_method_documents_its_parameters():
    classes = [value for name in dimbal.__all__ if inspect.isclass(value := getattr(dimbal, name))]
    methods = {getattr(cls, name) for cls in classes for name in METHODS if hasattr(cls, name)}
    methods |= {
        value for name, value in vars(dimbal.Run).items() if inspect.isfunction(value) and name[0] != "_"
    }
    methods |= {SavedClassifier.predict, SavedClassifier.predict_proba}
    incomplete = [
        method.__qualname__
        for method in methods
        if not method.__doc__ or documented_parameters(method).keys() != parameters(method).keys()
    ]
    assert not incomplete


@pytest.mark.parametrize("name", dimbal.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(dimbal, name).__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    assert attempted and not failed


def test_a_subclass_inherits_meanings_and_shows_its_own_defaults():
    class Base(Configurable):
        """A base.

        Parameters
        ----------
        size : int
            How large.

            A second paragraph.

        Attributes
        ----------
        count_ : int
            How many.
        """

        size: int = 1

    class Child(Base):
        """A child.

        Notes
        -----
        Kept last.
        """

        size: int = 2

    assert Child.__doc__ == (
        "A child.\n\nParameters\n----------\nsize : int, default=2\n    How large.\n\n    A second paragraph."
        "\n\nAttributes\n----------\ncount_ : int\n    How many.\n\nNotes\n-----\nKept last."
    )


@pytest.mark.parametrize("kind", sorted(MODELS.keys() - {"sklearn"}))
def test_the_manual_lists_each_models_keys_and_defaults(kind):
    keys = [f"`{field.name} = {json.dumps(field.default)}`" for field in dataclasses.fields(MODELS[kind])]
    assert f"| `{kind}` | {', '.join(keys)} |" in (Path(__file__).parents[1] / "docs/models.md").read_text()
