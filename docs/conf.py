"""Sphinx settings for `make docs`: the Markdown pages as a manual, and the docstrings as a reference."""

import inspect
import re
from pathlib import Path

import dimbal
from dimbal.serving.classifier import SavedClassifier

project, release = "dimbal", dimbal.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"dimbal {release}", False

# The source folder is the repository's root, so that the pages' relative links work here and on a git host.
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "deploy/README.md", "docs/*.md", "docs/reference/*.rst"]
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4

default_role = "py:obj"
autodoc_typehints = "none"
autosummary_generate = False
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # Otherwise a name such as `coef_` loses its underscore.
toc_object_entries_show_parents = "hide"

REFERENCE = Path(__file__).parent / "reference"
GROUPS = {
    "dimbal.library.samplers": "Samplers",
    "dimbal.library.cleaners": "Samplers",
    "dimbal.library.estimator_samplers": "Samplers",
    "dimbal.library.function_sampler": "Samplers",
    "dimbal.library.classifiers": "Classifiers",
    "dimbal.library.ensembles": "Balanced ensembles",
    "dimbal.library.preprocessing": "Preparing",
    "dimbal.library.splitting": "Splitting",
    "dimbal.errors": "Errors",
    "dimbal.job": "Jobs and runs",
    "dimbal.serving": "Jobs and runs",
    "dimbal": "Pipelines and more",
}


def public_methods(cls):
    """dimbal's methods that have a numpydoc section. The others are for dimbal's own use."""
    return [
        name
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if name[0] != "_" and method.__module__.startswith("dimbal") and "---\n" in (method.__doc__ or "")
    ]


def write_reference(app):
    """A page for each public name, and an index of them."""
    REFERENCE.mkdir(exist_ok=True)
    subjects = {f"dimbal.{name}": getattr(dimbal, name) for name in dimbal.__all__}
    subjects["dimbal.serving.classifier.SavedClassifier"] = SavedClassifier
    groups = {title: [] for title in GROUPS.values()}
    for path, subject in subjects.items():
        name = subject.__name__
        page = f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: dimbal\n\n"
        if inspect.isclass(subject):
            methods = "".join(f"\n   .. automethod:: {method}" for method in public_methods(subject))
            page += f".. autoclass:: {path}\n{methods}\n"
        else:
            page += f".. autofunction:: {path}\n"
        # The suffix keeps `run` and `Run` apart where file names ignore case.
        file = name if inspect.isclass(subject) else f"{name}-function"
        (REFERENCE / f"{file}.rst").write_text(page)
        title = next(title for module, title in GROUPS.items() if subject.__module__.startswith(module))
        groups[title].append(path)
    index = "Reference\n=========\n\n.. toctree::\n   :hidden:\n   :glob:\n\n   *\n"
    for title, paths in groups.items():
        index += f"\n{title}\n{'-' * len(title)}\n\n.. autosummary::\n   :signatures: none\n\n"
        index += "".join(f"   ~{path}\n" for path in paths)
    (REFERENCE / "index.rst").write_text(index)


def add_contents(app, docname, source):
    """The sidebar lists the pages in the order of the README's table, and then any that it lacks."""
    if docname == root_doc:
        listed = re.findall(r"\]\(((?:docs|deploy)/\w+)\.md\)", source[0].partition("## Docs")[2])
        others = sorted(f"docs/{page.stem}" for page in REFERENCE.parent.glob("*.md"))
        pages = "\n".join(dict.fromkeys([*listed, *others, "docs/reference/index", "CHANGELOG"]))
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{pages}\n```\n"


def unlink_folders(app, docname, source):
    """A git host shows a folder's files, but the manual has no page for a folder."""
    here = (app.srcdir / docname).parent
    source[0] = re.sub(
        r"\[([^]]+)\]\(([\w./]+)\)", lambda link: link[1] if (here / link[2]).is_dir() else link[0], source[0]
    )


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_contents)
    app.connect("source-read", unlink_folders)
