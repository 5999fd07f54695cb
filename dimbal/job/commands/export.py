"""`dimbal export`: a run's model as an ONNX file or an MLflow folder."""

from importlib.util import find_spec

from dimbal import events
from dimbal.errors import JobError
from dimbal.job.store.output import refuse_foreign
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location

_MODULES = {"onnx": ("onnx", "onnxruntime", "skl2onnx"), "mlflow": ("mlflow",)}
_MLFLOW_INDEX = "MLmodel"
_MLFLOW_FOLDERS = ("code/dimbal/", "data/model/")


def export_model(model: SavedModel, form: str, output: Location, overwrite: bool) -> None:
    """`form` is "onnx" or "mlflow", which are also the names of their extras."""
    for module in _MODULES[form]:
        if find_spec(module) is None:
            raise JobError(
                f'This export needs {module}. In a clone of dimbal, run `pip install ".[{form}]"`.'
            )
    (_write_onnx if form == "onnx" else _write_mlflow)(model, output, overwrite)
    if made := [name for name in model.features if name not in model.own_features]:
        events.note(
            f"The exported model takes its {len(made):,} history features, such as {made[0]!r}, as inputs. "
            "Whoever calls it must compute them as `dimbal features` does."
        )


def _write_onnx(model: SavedModel, file: Location, overwrite: bool) -> None:
    from dimbal.export.onnx_file import onnx_file

    if not file.name.lower().endswith(".onnx") or (file.exists() and "" not in file.stamps()):
        raise JobError(f"{file} is not an .onnx file. Name one, or pass --format mlflow to write a folder.")
    if file.exists() and not overwrite:
        raise JobError(f"{file} exists. Pass --overwrite to replace it.")
    file.write_bytes(onnx_file(model))


def _write_mlflow(model: SavedModel, folder: Location, overwrite: bool) -> None:
    """The folder is complete when it has its index."""
    from dimbal.export.mlflow_folder import mlflow_files

    files, old = mlflow_files(model), folder.stamps()
    refuse_foreign(
        folder, {name for name in old if name not in files and not name.startswith(_MLFLOW_FOLDERS)}
    )
    if old and not overwrite:
        raise JobError(f"{folder} already holds a model. Pass --overwrite to replace it.")
    for name in sorted(old, key=lambda name: name != _MLFLOW_INDEX):
        (folder / name).remove()
    for name in sorted(files, key=lambda name: name == _MLFLOW_INDEX):
        (folder / name).write_bytes(files[name])
