"""A saved model as an MLflow model folder. MLflow opens the folder through this module."""

import importlib.metadata
import json
import os
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import dimbal
from dimbal.serving.classifier import SavedClassifier
from dimbal.serving.probe import library_requirement
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location

_TYPES = {"b": "boolean", "i": "long", "f": "double", "O": "string"}


def mlflow_files(model: SavedModel) -> dict[str, bytes]:
    """The folder's files by path. They include dimbal's source, so that serving needs no clone of it."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.pyfunc

    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # A model stores no rows.
        data, folder = Path(scratch, "model"), Path(scratch, "mlflow")
        data.mkdir()
        for name, content in {**model.files, "model.json": json.dumps(model.index).encode()}.items():
            (data / name).write_bytes(content)
        mlflow.pyfunc.save_model(
            folder,
            loader_module=__name__,
            data_path=str(data),
            code_paths=dimbal.__path__[:1],
            signature=_signature(model),
            pip_requirements=_requirements(model),
        )
        files = (file for file in folder.rglob("*") if file.is_file())
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _signature(model: SavedModel) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    # MLflow refuses whole numbers for a "double" column and numbers for a "string" one. The model takes both.
    inputs = [ColSpec(AnyType(), name) for name in model.features]
    outputs = [ColSpec("double", "score"), ColSpec(_TYPES[model.classes_.dtype.kind], "prediction")]
    outputs += [ColSpec("double", f"score_{label}") for label in model.classes_ if len(model.classes_) > 2]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _requirements(model: SavedModel) -> list[str]:
    """dimbal's own, and the library that scores this kind of model."""
    needed = [line for line in importlib.metadata.requires("dimbal") or () if "extra ==" not in line]
    return [*needed, *filter(None, [library_requirement(model.scorer.kind)])]


@dataclass(frozen=True)
class _Predictor:
    model: SavedClassifier

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """The scores' columns of `dimbal predict`."""
        model = self.model
        log_odds = model.checked_log_odds(model_input)
        scores = model.decision.table(np.arange(len(log_odds)), pd.DataFrame(), log_odds).drop_columns("_row")
        return scores.to_pandas().set_axis(model_input.index)


def _load_pyfunc(data_path: str) -> _Predictor:
    return _Predictor(SavedClassifier.open(Location(data_path)))
