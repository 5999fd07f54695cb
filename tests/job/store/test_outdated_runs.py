"""A finished run of dimbal 0.1.0 stands for its job only if `boosted` would still train on every row."""

import json
import shutil

import pytest

from dimbal.errors import JobError
from dimbal.job.commands.submit import is_finished
from dimbal.job.config.loading import load_job
from dimbal.job.store.submission import Submission
from tests.job.store.test_format1 import FIXTURES


def submitted_again(output, n_rows):
    data = {"path": str(FIXTURES / "rows.parquet"), "target": "fraud"}
    job = load_job({"data": data, "models": ["boosted"], "output": {"path": str(output)}}, {})
    first = Submission.of(job)
    root = first.folder.root
    shutil.copytree(FIXTURES / "boosted", str(root))
    stored = {
        name: json.loads((root / f"{name}.json").read_bytes()) for name in ("job", "manifest", "metrics")
    }
    stored["job"] |= first.claim._asdict()
    stored["manifest"]["fingerprint"] = first.claim.fingerprint
    stored["metrics"]["candidates"][0]["resampled_rows"] = {"0": n_rows, "1": 100}
    for name, content in stored.items():
        (root / f"{name}.json").write_bytes(json.dumps(content).encode())
    return Submission.of(job)


@pytest.mark.parametrize(("n_rows", "is_current"), [(1000, True), (1_000_000, False)])
def test_a_large_run_is_made_again_in_a_new_folder(tmp_path, n_rows, is_current):
    assert is_finished(submitted_again(tmp_path / "{fingerprint}", n_rows)) == is_current


def test_a_large_run_is_not_overwritten(tmp_path):
    with pytest.raises(JobError, match="never overwritten"):
        is_finished(submitted_again(tmp_path / "run", 1_000_000))
