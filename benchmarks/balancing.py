"""Which kinds of balancing helped which models on the public data: `python -m benchmarks.balancing`.

It prints the table of docs/balancing.md.
"""

import tempfile
import tomllib
from pathlib import Path

import numpy as np

import dimbal
from benchmarks.data import datasets, public
from dimbal.selection.comparison import paired_lead

SAMPLERS = {
    "none": "None",
    "class_weight": "Class weights",
    "random_under": "Undersampling",
    "smote": "SMOTE",
    "enn": "Cleaning (ENN)",
}
MODELS = {
    "logistic": {"kind": "logistic"},
    "tree": {"kind": "tree"},
    "boosted": {"kind": "boosted", "n_estimators": 60, "learning_rate": 0.15, "max_bin": 64},
    "sklearn": {
        "kind": "sklearn",
        "estimator": "sklearn.ensemble.RandomForestClassifier",
        "n_estimators": 20,
    },
}
ENSEMBLES = ["balanced_forest", "balanced_bagging", "easy_ensemble", "rusboost", "self_paced"]
# A forest on all rows is slow, so it is not crossed with the samplers. It is the ensembles' baseline.
ROWS = [(sampler, model) for model in list(MODELS)[:3] for sampler in SAMPLERS]
ROWS += [("none", model) for model in ("sklearn", *ENSEMBLES)]


def data_sets(folder):
    """Each set's job keys."""
    for name in ("bank", "cards", "mammography"):
        X, y = public(name)
        X.assign(rare=y).to_parquet(file := folder / f"{name}.parquet")
        yield name, {"data": {"path": str(file), "target": "rare"}, "cv": {"folds": 5}}
    book = tomllib.loads((Path(__file__).parents[1] / "jobs/handbook.toml").read_text())
    data = book["data"] | {"path": str(datasets() / "handbook")}
    yield "handbook", {"data": data, "split": book["split"], "cv": {"folds": 3}}


def fold_scores(keys, folder):
    """Average precision on each validation fold, by candidate. Both jobs have the same folds."""
    crossed = {"samplers": list(SAMPLERS), "models": list(MODELS.values())[:3]}
    alone = {"samplers": ["none"], "models": [MODELS["sklearn"], *ENSEMBLES]}
    found = {}
    for number, candidates in enumerate((crossed, alone)):
        job = keys | candidates | {"cluster": {"threads": 1}}
        for one in dimbal.run(job, output=folder / str(number), quiet=True).metrics["candidates"]:
            found[one["name"]] = one["cv"]["average_precision"]["folds"]
    return found


def cell(folds, baseline):
    if folds is baseline:
        return f"{np.mean(folds):.3f}"
    lead, loss = paired_lead(folds, baseline, 1), paired_lead(baseline, folds, 1)
    return f"**{lead.difference:+.3f}**" if lead.is_real or loss.is_real else f"{lead.difference:+.3f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        scores = {name: fold_scores(keys, Path(scratch, name)) for name, keys in data_sets(Path(scratch))}
    print(
        f"| Model | Balancing | {' | '.join(map(str.capitalize, scores))} |\n|---|---|{'--:|' * len(scores)}"
    )
    for sampler, model in ROWS:
        is_ensemble = model in ENSEMBLES
        baseline = "sklearn" if is_ensemble else model
        cells = [cell(found[f"{sampler}+{model}"], found[f"none+{baseline}"]) for found in scores.values()]
        title = "Random forest" if model == "sklearn" else f"`{model}`"
        heads = ("", title) if is_ensemble else (title if sampler == "none" else "", SAMPLERS[sampler])
        print(f"| {' | '.join([*heads, *cells])} |")
