import numpy as np
import pytest

from tests.models.fitting import block_of, clusters, fit, quick

SKLEARN = [
    {"estimator": "sklearn.linear_model.LogisticRegression", "C": 1e3},
    {"estimator": "sklearn.linear_model.SGDClassifier", "loss": "log_loss", "epochs": 1},
    {"estimator": "sklearn.linear_model.RidgeClassifier"},
    {"estimator": "sklearn.svm.LinearSVC"},
    {"estimator": "sklearn.tree.DecisionTreeClassifier"},
    {"estimator": "sklearn.ensemble.RandomForestClassifier", "n_estimators": 3},
]


def fitted_and_rows(model, n_classes):
    fitted, block = fit(model, *(data := clusters(300, n_classes))), block_of(*data)
    return fitted, block, fitted.design.matrix(block)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "kind", ["logistic", "sgd", "tree", "boosted", "balanced_forest", "rusboost", *SKLEARN], ids=str
)
def test_contributions_add_up_to_the_raw_score_and_find_the_column_that_marks_a_class(kind, n_classes):
    model = quick(kind) if isinstance(kind, str) else type(quick("sklearn")).from_job(kind)
    fitted, block, matrix = fitted_and_rows(model, n_classes)
    explainer = fitted.explainer(matrix.mean(axis=0))
    for output, log_odds in enumerate(fitted.log_odds(block).T):
        parts, baseline = explainer.contributions(matrix, output)
        np.testing.assert_allclose(parts.sum(axis=1) + baseline, log_odds, atol=1e-4)
        if label := output if n_classes > 2 else 1:
            # Column 0 marks class 0, so its low values speak for every other class.
            assert 1 + parts[block.labels == label, 1:].mean(axis=0).argmax() == label


def test_boosted_trees_get_xgboost_s_own_values():
    import xgboost

    fitted, _, matrix = fitted_and_rows(quick("boosted", max_depth=6, min_child_weight=0.1), 2)
    expected = fitted.xgboost.predict(xgboost.DMatrix(matrix), pred_contribs=True, validate_features=False)
    parts, baseline = fitted.explainer(matrix[0]).contributions(matrix, 0)
    np.testing.assert_allclose(parts, expected[:, :-1], atol=1e-5)
    assert baseline == pytest.approx(expected[0, -1], abs=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_stored_tree_is_explained_as_if_it_had_kept_its_row_counts(n_classes):
    same = type(quick("sklearn")).from_job(
        {"estimator": "sklearn.tree.DecisionTreeClassifier", "max_depth": 3}
    )
    ours, _, matrix = fitted_and_rows(quick("tree", max_depth=3), n_classes)
    found, expected = (
        fitted.explainer(matrix[0]).contributions(matrix, 0)[0]
        for fitted in (ours, fitted_and_rows(same, n_classes)[0])
    )
    np.testing.assert_allclose(found, expected, atol=1e-7)
