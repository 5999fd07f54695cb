import os
import sysconfig
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"

# What each notebook claims in its text, as a last cell that the test adds.
CLAIMS = {
    "1-first-comparison.ipynb": """
none, smote, _ = (one["test_uncalibrated"] for one in run.metrics["candidates"])
assert smote["recall"] > none["recall"] and smote["precision"] < none["precision"]
""",
    "2-from-imbalanced-learn.ipynb": "assert abs(before['test_score'] - after['test_score']).max() < 0.03",
    "3-choosing-a-threshold.ipynb": "assert choices['cost'].idxmin() == 'least cost'",
}


@pytest.mark.parametrize("name", sorted(file.name for file in NOTEBOOKS.glob("*.ipynb")))
def test_a_notebook_is_stored_clean_and_runs(name, tmp_path, monkeypatch):
    notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[name]))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
