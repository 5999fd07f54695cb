"""The pandas + imbalanced-learn + scikit-learn script that a job replaces.

`train DATA OUT FOLDS SAMPLER...`, `boost DATA OUT`, `boost-job DATA OUT FOLDS`,
`predict MODEL DATA OUT` or `resample DATA OUT`
"""

import json
import sys
from pathlib import Path

import joblib
import pandas as pd


def train(data, out, folds, *samplers):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from imblearn.under_sampling import NearMiss
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import average_precision_score, classification_report
    from sklearn.model_selection import StratifiedShuffleSplit, cross_validate, train_test_split
    from sklearn.preprocessing import StandardScaler

    X, y = _read(data)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    del X
    cv = int(folds) or StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
    known = {"none": "passthrough", "smote": SMOTE(random_state=0), "nearmiss": NearMiss(n_jobs=-1)}
    results, fitted, is_binary = {}, {}, y.max() == 1
    for name in samplers:
        pipeline = make_pipeline(StandardScaler(), known[name], LogisticRegression(max_iter=1000))
        scoring, n_jobs = (
            ["average_precision", "roc_auc" if is_binary else "roc_auc_ovr"],
            -1 if int(folds) else None,
        )
        validated = cross_validate(pipeline, X_train, y_train, cv=cv, scoring=scoring, n_jobs=n_jobs)
        scores = pipeline.fit(X_train, y_train).predict_proba(X_test)[:, 1]
        fitted[name] = pipeline, scores
        results[name] = {
            "cv": validated["test_average_precision"].mean(),
            "test": average_precision_score(y_test == 1, scores),
            "report": classification_report(y_test == 1, scores > 0.5),
        }
    pipeline, scores = fitted[max(results, key=lambda name: results[name]["cv"])]
    Path(out).mkdir(parents=True)
    pd.DataFrame({"Class": y_test, "score": scores}).to_parquet(f"{out}/predictions.parquet")
    joblib.dump(pipeline, f"{out}/model.joblib")
    Path(out, "metrics.json").write_text(json.dumps(results))


def boosted_by_xgboost(X, y, n_estimators=300):
    """The trees of dimbal's `boosted`, on every core, with XGBoost's own faster default of 256 bins."""
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=n_estimators, learning_rate=0.03, max_depth=4, subsample=0.7).fit(X, y)


def boost(data, out):
    Path(out).mkdir(parents=True)
    joblib.dump(boosted_by_xgboost(*_read(data)), f"{out}/model.joblib")


def boost_job(data, out, folds):
    from sklearn.metrics import average_precision_score
    from sklearn.model_selection import StratifiedKFold, train_test_split

    X, y = (part.to_numpy() for part in _read(data))
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    validated = [
        average_precision_score(y[held], boosted_by_xgboost(X[kept], y[kept]).predict_proba(X[held])[:, 1])
        for kept, held in StratifiedKFold(int(folds)).split(X, y)
    ]
    model = boosted_by_xgboost(X, y)
    scores = model.predict_proba(X_test)[:, 1]
    Path(out).mkdir(parents=True)
    pd.DataFrame({"Class": y_test, "score": scores}).to_parquet(f"{out}/predictions.parquet")
    joblib.dump(model, f"{out}/model.joblib")
    results = {"cv": validated, "test": average_precision_score(y_test, scores)}
    Path(out, "metrics.json").write_text(json.dumps(results))


def predict(model, data, out):
    X, y = _read(data)
    scores = joblib.load(f"{model}/model.joblib").predict_proba(X)[:, 1]
    pd.DataFrame({"Class": y, "score": scores, "prediction": (scores > 0.5).astype(int)}).to_parquet(out)


def resample(data, out):
    from imblearn.over_sampling import SMOTE
    from sklearn.preprocessing import StandardScaler

    X, y = _read(data)
    scaler = StandardScaler()
    scaled, y = SMOTE(random_state=0).fit_resample(scaler.fit_transform(X), y)
    pd.DataFrame(scaler.inverse_transform(scaled), columns=X.columns).assign(Class=y).to_parquet(out)


def _read(data):
    X = pd.read_parquet(data)
    y = X.pop("Class")
    return pd.get_dummies(X) if len(X.select_dtypes("str").columns) else X, y


if __name__ == "__main__":
    commands = train, boost, boost_job, predict, resample
    {one.__name__.replace("_", "-"): one for one in commands}[sys.argv[1]](*sys.argv[2:])
