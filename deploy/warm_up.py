"""Fills the kernel cache, by running small jobs on generated rows: `python deploy/warm_up.py`."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

DATA = """
[data]
path = "rows.parquet"
target = "is_fraud"
id = ["transaction_id", "merchant_id"]
time = "time"
group = "card_id"
amount = "amount"
label_delay = "1d"
"""
BY_TIME = """
history = [{by = "card_id", distinct = ["channel"]}]
split = {test = "14d", gap = "1d"}
cv = {folds = 0}
"""
BY_GROUP = """
split = {method = "group"}
prepare = {scale = "robust"}
cv = {folds = 2}
"""
STRATIFIED = """
split = {method = "stratified"}
cv = {folds = 0}
"""
MODELS = ["--model=logistic", *(["--model=boosted"] if find_spec("xgboost") else [])]


def warm_up(folder: Path) -> None:
    def dimbal(*arguments: str) -> None:
        subprocess.run([sys.executable, "-m", "dimbal", *arguments], cwd=folder, check=True)

    dimbal("generate", "generated", "--rows=20000", "--fraud-rate=0.03")
    rows = pd.read_parquet(folder / "generated").drop(columns="day")
    features = rows.select_dtypes("number").filter(regex="^(?!.*_id$|is_fraud)")
    for dtype in ("float32", "float64"):  # Kernels are compiled for each.
        rows.astype(dict.fromkeys(features, dtype)).to_parquet(folder / "rows.parquet")
        for name, settings in {"time": BY_TIME, "group": BY_GROUP, "stratified": STRATIFIED}.items():
            (folder / "job.toml").write_text(settings + DATA)
            dimbal("submit", "job.toml", *MODELS, f"--output={name}-{dtype}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch))
