"""The balanced ensembles against imbalanced-learn's: `python -m benchmarks.ensembles [words]`."""

import warnings
from contextlib import suppress

import numpy as np

from benchmarks.data import GENERATORS, public
from benchmarks.timing import apart, heading, median_time, report, wanted

NAMES = ["BalancedRandomForest", "BalancedBagging", "EasyEnsemble", "RUSBoost"]
SEEDS = 8


def built(side, name, **settings):
    import imblearn.ensemble

    import dimbal

    model = getattr(dimbal if side == "ours" else imblearn.ensemble, f"{name}Classifier")(**settings)
    return model.set_params(n_jobs=-1) if "n_jobs" in model.get_params() else model


def timed(side, name, shape, n_rows, n_minority):
    from sklearn.metrics import average_precision_score

    X, y = GENERATORS[shape](n_rows, n_minority)
    # RUSBoost ends after a random number of members, and at the default rate after very few.
    model = built(side, name, random_state=0, **({"learning_rate": 0.1} if name == "RUSBoost" else {}))
    built(side, name, n_estimators=2).fit(np.c_[np.arange(6000.0)], np.arange(6000) < 600)  # to warm up
    seconds, _ = median_time(lambda: model.fit(X, y))
    X, y = GENERATORS[shape](50_000, 50_000 * n_minority // n_rows, seed=1)
    return seconds, average_precision_score(y, model.predict_proba(X)[:, 1]), len(model.estimators_)


def speed(work, name, shape, n_rows, n_minority, target):
    peer, ours = (apart(side, timed, side, name, shape, n_rows, n_minority) for side in ("peer", "ours"))
    check = f"average precision {ours[1]:.3f} against {peer[1]:.3f}; {ours[2]} members against {peer[2]}"
    report(work, peer[0], ours[0], target, check)


def precisions(side, name, data):
    """Each seed has its own split, which both sides share."""
    import pandas as pd
    from sklearn.metrics import average_precision_score
    from sklearn.model_selection import train_test_split

    warnings.simplefilter("ignore")
    X, y = public(data)
    X, found = pd.get_dummies(X).to_numpy(float), np.full(SEEDS, np.nan)
    for seed in range(SEEDS):
        train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
        with suppress(
            ValueError
        ):  # The peer's RUSBoost refuses a first member that is no better than chance.
            model = built(side, name, random_state=seed).fit(train, y_train)
            found[seed] = average_precision_score(y_test, model.predict_proba(test)[:, 1])
    return found


def quality(work, name, data):
    peer, ours = (apart(side, precisions, side, name, data) for side in ("peer", "ours"))
    peer, ours = peer[~np.isnan(peer)], ours[~np.isnan(peer)]
    gap, error = np.mean(ours - peer), np.std(ours - peer, ddof=1) / len(peer) ** 0.5
    verdict = "within noise" if abs(gap) < 2.4 * error else "better" if gap > 0 else "missed"  # t at 95%
    print(
        f"| {work} | {peer.mean():.3f} | {ours.mean():.3f} | {gap:+.3f} ± {error:.3f} | {verdict} |",
        flush=True,
    )


SIZES = {"1M": ("correlated", 1_000_000, 1700, 2), "small": ("heavy-tailed", 2000, 100, 1)}
SPEED = {f"speed, {name}, {size}": (name, *case) for size, case in SIZES.items() for name in NAMES}
QUALITY = {
    f"quality, {name}, {data}": (name, data) for name in NAMES for data in ("mammography", "bank", "cards")
}


def main():
    heading()
    for work, case in wanted(SPEED).items():
        speed(work, *case)
    print(
        "\n| Average precision | Peer | dimbal | Difference, ± its standard error | |\n|---|---|---|---|---|"
    )
    for work, case in wanted(QUALITY).items():
        quality(work, *case)


if __name__ == "__main__":
    main()
