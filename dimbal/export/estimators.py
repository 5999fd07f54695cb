"""scikit-learn's classifiers in a graph. It follows `FittedEstimator.log_odds`."""

import warnings
from typing import Any

import numpy as np

from dimbal.export.graph import OPSETS, Tensor, Unconvertible
from dimbal.export.inputs import Prepared
from dimbal.export.scores import against_the_rest, from_probabilities
from dimbal.export.trees import TreeNodes, as_float32_sees, sum_of_trees
from dimbal.models.estimator import FittedEstimator
from dimbal.models.scores import n_outputs


def estimator(fitted: FittedEstimator, rows: Prepared) -> Tensor:
    from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    model, labels, n_classes = fitted.estimator, fitted.labels, fitted.n_classes
    # skl2onnx computes trees in float32, which moves thresholds and loses small probabilities.
    if isinstance(model, DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier):
        members = getattr(model, "estimators_", [model])
        trees = [TreeNodes.of_sklearn(member.tree_, 1 / len(members)) for member in members]
        return from_probabilities(sum_of_trees(as_float32_sees(rows.matrix), trees), labels, n_classes)
    if isinstance(model, HistGradientBoostingClassifier):
        margins = sum_of_trees(rows.matrix, _binned_trees(model))
        if n_classes == 2:
            return margins
        return from_probabilities(margins.op("Softmax"), labels, n_classes)
    if hasattr(model, "decision_function") and (n_classes == 2 or not hasattr(model, "predict_proba")):
        margins = _by_skl2onnx(model, rows, raw_scores=True)
        return margins.take([-1]) if n_classes == 2 else against_the_rest(margins, n_outputs(n_classes))
    probabilities = _by_skl2onnx(model, rows)
    if n_classes == 2 and hasattr(model, "predict_joint_log_proba"):
        logs = probabilities.op("Max", np.finfo(float).tiny).op("Log")
        return logs.take([1]) - logs.take([0])
    return from_probabilities(probabilities, labels, n_classes)


def _binned_trees(model: Any) -> list[TreeNodes]:
    """scikit-learn has no public way to read these trees."""
    trees = [TreeNodes.constant(model._baseline_prediction)]
    for iteration in model._predictors:
        for output, predictor in enumerate(iteration):
            nodes = predictor.nodes
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
            values = nodes["value"][:, None] * (np.arange(len(iteration)) == output)
            trees.append(
                TreeNodes(left, nodes["right"], nodes["feature_idx"], nodes["num_threshold"], values)
            )
    return trees


def _by_skl2onnx(model: Any, rows: Prepared, **options: bool) -> Tensor:
    from skl2onnx import to_onnx
    from sklearn.svm import LinearSVC

    # Ensembles of trees round their input to float32 anyway, and skl2onnx converts them for nothing else.
    dtype = np.float32 if type(model).__module__.startswith("sklearn.ensemble") else np.float64
    if not isinstance(model, LinearSVC):  # The others give a dict for each row, unless told not to.
        options["zipmap"] = False
    example = np.zeros((1, rows.design.width), dtype)
    try:
        with warnings.catch_warnings(action="ignore"):
            converted = to_onnx(model, example, options=options, target_opset=OPSETS)
    except Exception as error:  # Each of its converters has its own way to refuse.
        raise Unconvertible(f"skl2onnx cannot convert it ({str(error).splitlines()[0]})") from None
    return rows.matrix.graph.include(converted, rows.matrix.astype(dtype), output=1).astype(np.float64)
