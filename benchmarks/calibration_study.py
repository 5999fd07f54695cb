"""Whether the shipped scores and threshold hold without drift: `python -m benchmarks.calibration_study`.

Each job trains on 105,000 generated rows. It tests on three times as many, so the test adds little noise.
"""

import tempfile

import pandas as pd

import dimbal
from benchmarks.timing import DIMBAL, command

ROWS, DAYS, ALERT_SHARE = 420_000, 90, 0.006
SAMPLERS = ["none", "class_weight", "smote", "nearmiss", "random_under"]
MODELS = ["logistic", "sgd", "boosted", "mlp", "tree"]


def ratios(method, seed):
    budget = ALERT_SHARE * ROWS / DAYS
    with tempfile.TemporaryDirectory() as folder:
        command(*DIMBAL, "generate", f"{folder}/rows", "--rows", ROWS, "--seed", seed)
        job = {
            "seed": seed,
            "data": {"path": f"{folder}/rows", "target": "is_fraud", "time": "time", "group": "card_id"},
            "split": {"method": method, "test_size": 0.75},
            "samplers": SAMPLERS,
            "models": MODELS,
            "threshold": {"rule": "alerts", "value": budget},
        }
        for one in dimbal.run(job, output=f"{folder}/run", quiet=True).metrics["candidates"]:
            test = one["test"]
            yield {
                "split": method,
                "sampler": one["sampler"],
                "model": one["model"],
                "mean score": test["mean_score"] / test["positive_rate"],
                "alert load": test["alerts_per_day"] / budget,
            }


if __name__ == "__main__":
    methods = enumerate(["time", "stratified", "group"], 10)
    found = pd.DataFrame(row for seed, method in methods for row in ratios(method, seed))
    print(found.pivot(index=["model", "sampler"], columns="split").round(2).to_string())
    within = found.set_index("model")[["mean score", "alert load"]].sub(1).abs() <= 0.15
    print("\nWithin 15% of the aim:", within.groupby("model").agg(["sum", "size"]).to_string(), sep="\n")
