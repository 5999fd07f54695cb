"""The time to score one row: a dict in Python, and an exported model under onnxruntime.

Run it as `python -m benchmarks.one_row [WORD ...]`, where the words choose cases.
"""

import os
import statistics
import tempfile
import time
from itertools import cycle

import numpy as np
import pandas as pd

from benchmarks.timing import apart, wanted

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The model, its numeric columns, and the levels of each categorical one.
CASES = {
    "boosted, narrow": ("boosted", 8, (4,)),
    "boosted, wide": ("boosted", 60, (3, 12, 40, 2000)),
    "logistic, narrow": ("logistic", 8, (4,)),
    "logistic, wide": ("logistic", 60, (3, 12, 40, 2000)),
    "tree, medium": ("tree", 25, (6, 30)),
    "mlp, medium": ("mlp", 25, (6, 30)),
}
TRAINING_ROWS, SCORED_ROWS = 10_000, 2000
ONNX_TARGET = 100  # microseconds


def made_up(n_numeric, levels, n_rows, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.standard_t(5, (n_rows, n_numeric))).add_prefix("x")
    labels = rows.iloc[:, :6].sum(axis=1) + rows["x0"] * rows["x1"] + random.logistic(size=n_rows) > 6
    for count in levels:
        rows[f"of_{count}"] = np.char.add("level ", random.integers(count, size=n_rows).astype(str))
    return rows.assign(x2=rows["x2"].mask(random.random(n_rows) < 0.1)), labels.astype(int)


def microseconds(score, rows):
    """The median over different rows, after a few to warm up."""
    times, rows = [], cycle(rows)
    for _ in range(SCORED_ROWS + 100):
        row, started = next(rows), time.perf_counter()
        score(row)
        times.append(time.perf_counter() - started)
    return 1e6 * statistics.median(times[100:])


def with_xgboost(n_numeric, levels):
    """At its fastest: on an array that is already encoded, with one thread, and trees of dimbal's size."""
    from xgboost import XGBClassifier

    rows, labels = made_up(n_numeric, levels, TRAINING_ROWS, 0)
    matrix = rows.apply(lambda column: column if column.dtype == float else column.factorize()[0]).to_numpy()
    model = XGBClassifier(n_estimators=300, max_depth=4, learning_rate=0.03, n_jobs=1).fit(matrix, labels)
    return microseconds(model.predict_proba, matrix[:SCORED_ROWS, None])


def with_dimbal(kind, n_numeric, levels, folder):
    import dimbal
    from dimbal.cli import main

    rows, labels = made_up(n_numeric, levels, TRAINING_ROWS, 0)
    rows.assign(y=labels).to_parquet(f"{folder}/rows.parquet")
    data = {"path": f"{folder}/rows.parquet", "target": "y", "features": list(rows)}
    job = {"data": data, "samplers": ["none"], "models": [kind], "cv": {"folds": 0}}
    model = dimbal.run(job, output=f"{folder}/run", settings={"cluster.threads": 1}, quiet=True).model
    main(["export", f"{folder}/run", f"{folder}/model.onnx"], standalone_mode=False)
    new = made_up(n_numeric, levels, SCORED_ROWS, 1)[0]
    return microseconds(model.predict_proba, new.to_dict("records")), model.predict_proba(new)[:, 1]


def with_onnxruntime(n_numeric, levels, folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    new = made_up(n_numeric, levels, SCORED_ROWS, 1)[0]
    columns = {name: new[[name]].to_numpy() for name in new}
    rows = [{name: values[[i]] for name, values in columns.items()} for i in range(len(new))]
    return microseconds(lambda row: session.run(None, row), rows), session.run(["score"], columns)[0]


if __name__ == "__main__":
    lines = ["| Model | XGBClassifier | A dict | Ratio | ONNX | Largest difference |"]
    lines.append("|---|---|---|---|---|---|")
    for name, (kind, *shape) in wanted(CASES).items():
        with tempfile.TemporaryDirectory() as folder:
            ours, scores = apart("dimbal", with_dimbal, kind, *shape, folder)
            exported, exported_scores = apart("onnxruntime", with_onnxruntime, *shape, folder)
        peer = apart("xgboost", with_xgboost, *shape)
        lines.append(
            f"| {name} | {peer:.0f} µs | {ours:.0f} µs | {peer / ours:.1f}x{', missed' * (ours > peer)} "
            f"| {exported:.0f} µs{', missed' * (exported >= ONNX_TARGET)} "
            f"| {abs(scores - exported_scores).max():.1g} |"
        )
    print(*lines, sep="\n")
