"""A saved model as one ONNX file, which is checked against the model before it is handed over."""

import json
import os

import numpy as np
import onnx
import pandas as pd

from dimbal import __version__
from dimbal.errors import JobError
from dimbal.export.graph import Graph, Unconvertible
from dimbal.export.inputs import prepared
from dimbal.export.models import CONVERTERS
from dimbal.export.scores import calibrated, predict
from dimbal.serving.saved_model import SavedModel

TOLERANCE = 1e-5
_TRIAL_ROWS = 500


def onnx_file(model: SavedModel) -> bytes:
    try:
        converted = _converted(model).SerializeToString()
        _verify(converted, model)
    except Unconvertible as reason:
        fitted = model.scorer.fitted
        name = type(fitted.estimator).__name__ if hasattr(fitted, "estimator") else model.scorer.kind
        raise JobError(
            f"The {name} model has no ONNX form, because {reason}. Pass --format mlflow, or train another "
            "kind of model, such as boosted."
        ) from None
    return converted


def _output_names(model: SavedModel) -> list[str]:
    classes = model.index["classes"]
    return ["score", "prediction", *(f"score_{label}" for label in classes if len(classes) > 2)]


def _input_names(model: SavedModel) -> dict[str, str]:
    """An input cannot share an output's name."""
    outputs = _output_names(model)
    return {name: f"input_{name}" if name in outputs else name for name in model.features}


def _converted(model: SavedModel) -> onnx.ModelProto:
    graph, scorer, classes = Graph(), model.scorer, model.classes_
    if scorer.kind not in CONVERTERS:
        raise Unconvertible("there is no converter for its kind")
    rows = prepared(graph, model, _input_names(model))
    log_odds = CONVERTERS[scorer.kind](scorer.fitted, rows)
    if len(classes) == 2 and not scorer.positive:
        log_odds = -log_odds
    probabilities = calibrated(log_odds, model.calibration)
    predicted = predict(log_odds, probabilities, scorer.positive, model.decision_threshold)
    graph.output("score", probabilities.take(scorer.positive if len(classes) > 2 else 0), np.float64)
    graph.output("prediction", graph.op("Gather", classes, predicted), classes.dtype)
    for column, name in enumerate(_output_names(model)[2:]):
        graph.output(name, probabilities.take(column), np.float64)
    converted = graph.to_model(producer_name="dimbal", producer_version=__version__)
    about = {
        "candidate": model.index["candidate"],
        "target": model.index["target"],
        "positive": model.index["classes"][scorer.positive],
        "threshold": model.decision_threshold and model.decision_threshold.probability,
    }
    onnx.helper.set_model_props(converted, {key: json.dumps(value) for key, value in about.items()})
    return converted


def _verify(converted: bytes, model: SavedModel) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    rows, options = _trial_rows(model), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    inputs = {name: rows[[column]].to_numpy() for column, name in _input_names(model).items()}
    try:
        [scores] = onnxruntime.InferenceSession(converted, options).run(["score"], inputs)
    except Exception as error:  # Its errors have no common class.
        raise Unconvertible(f"onnxruntime cannot run the converted model ({error})") from None
    wanted = model.calibration.probabilities(model.log_odds(rows))[:, model.scorer.positive]
    if not (difference := abs(scores - wanted).max()) <= TOLERANCE:
        raise Unconvertible(f"the converted model's scores differ from its own by up to {difference:.2g}")


def _trial_rows(model: SavedModel) -> pd.DataFrame:
    """Made-up rows near the training rows, with gaps and unseen levels."""
    random, scaling, columns = np.random.default_rng(0), model.scorer.preparation.scaling, {}
    for index, name in enumerate(model.layout.numeric):
        edges = model.profile.numeric[index].edges if model.profile else []
        near = random.choice([scaling.fill[index], *edges], _TRIAL_ROWS)
        values = near + scaling.spread[index] * random.standard_t(3, _TRIAL_ROWS) / 2
        columns[name] = np.where(random.random(_TRIAL_ROWS) < 0.05, np.nan, values)
    for name, levels in model.layout.levels.items():
        columns[name] = random.choice(np.array([*levels, "an unseen level"], object), _TRIAL_ROWS)
    return pd.DataFrame(columns)
