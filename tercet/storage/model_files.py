"""Saves and loads a predictor as JSON and safetensors. Loading runs no code."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tercet.data_modules.columns.target import Target
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array, ColumnType, Labels, Values
from tercet.errors import StorageError
from tercet.storage.folder import (
    FORMAT,
    MODEL,
    PLAN,
    RESULT,
    exists,
    is_as_written,
    read_json,
    read_result,
    reading,
    write_file,
    write_json,
    writing,
)
from tercet.storage.structures import Packer, Unpacker
from tercet.trainers.losses import create_loss
from tercet.trainers.metrics import Scorer
from tercet.trainers.own.blueprint import Blueprint
from tercet.trainers.own.loss import OwnLoss
from tercet.trainers.own.part import OwnPart
from tercet.trainers.own.shape import OwnShape
from tercet.trainers.own.user_code import IMPORTED, Factory
from tercet.trainers.predictor import ModelPart, Networks, Predictor, View
from tercet.trainers.settings import usual_loss
from tercet.trainers.shape import Shape

DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


def save_model(predictor: Predictor, folder: Path) -> None:
    packer, loss = Packer(), predictor.scorer.loss
    own_loss = loss.parameters if isinstance(loss, OwnLoss) else None
    if own_loss:  # this stands in for it, unless the user allows its import
        loss = usual_loss(predictor.scorer.target)
    description = {
        "format": FORMAT,
        "target": packer.pack(predictor.scorer.target, "target"),
        "loss": {"name": loss.name, **loss.parameters, "scale": predictor.scorer.scale},
        "own_loss": own_loss,
        "columns": {
            name: {"kind": type_.kind, "spelling": dict(type_.spelling)} for name, type_ in predictor.types.items()
        },
        "ranges": predictor.ranges,
        "weight_column": predictor.weight_column,
        "features": packer.pack(predictor.encoder.features, "features"),
        "n_embedded": predictor.encoder.n_embedded,
        "scaling": packer.pack(predictor.scaling, "scaling"),
        **_pack_parts(predictor, packer),
        "target_scaling": packer.pack(predictor.target_scaling, "target_scaling"),
        "interval": packer.pack(predictor.interval, "interval"),
        "background": packer.pack(predictor.background, "background"),
        "limits": predictor.limits,
        "time_column": predictor.time_column,
    }
    content = safetensors.numpy.save({name: np.ascontiguousarray(tensor) for name, tensor in packer.tensors.items()})
    with writing(folder):
        folder.mkdir(exist_ok=True)
    write_file(folder / WEIGHTS, content)
    write_json(folder / DESCRIPTION, description | {"weights_sha256": hashlib.sha256(content).hexdigest()})


def _pack_parts(predictor: Predictor, packer: Packer) -> dict[str, Any]:
    """A model that is no blend has each layer under its own name, for other programs to read."""
    if predictor.blend is not None:
        packer.tensors["blend"] = predictor.blend
        return {"parts": packer.pack(predictor.parts, "parts")}
    (part,) = predictor.parts
    assert isinstance(part, Networks | OwnPart)
    packer.tensors |= part.shape.split(part.weights)
    if isinstance(part, Networks):
        return {"architecture": packer.pack(part.shape, "architecture")}
    shape = part.shape
    return {"own": {"blueprint": vars(shape.blueprint), "parts": list(shape.parts), "n_trained": shape.n_trained}}


def find_model(path: Path) -> Path:
    """The model folder of a run, or of a sweep's best trial, or `path` if it is one."""
    with reading(path):
        for folder in (path / MODEL, path, path.parent if path.name == DESCRIPTION else path):
            if exists(folder / DESCRIPTION):
                return folder
    if not ((path / RESULT).is_file() or (path / PLAN).is_file()):
        raise StorageError(f"{path} is not a run or a saved model: there is no {DESCRIPTION} in it.")
    result = read_result(path)
    if result["kind"] == "run":
        fix = "" if result["status"] == "diverged" else f" To get one: tercet resume {path}"
        raise StorageError(f"{path} has no {MODEL}/{DESCRIPTION}; the run's status is {result['status']}.{fix}")
    if not result.get("best"):
        raise StorageError(f"{path} has no best trial. Name one of its folders.")
    with reading(path / RESULT):
        return find_model(path / str(int(result["best"]["trial"])))


def load_model(folder: Path, model_class: Factory | None = None) -> Predictor:
    """A user's own model loads without its class, but cannot predict."""
    description = read_json(folder / DESCRIPTION)
    if description["format"] > 1 and not is_as_written(folder / DESCRIPTION):
        raise StorageError(f"{folder / DESCRIPTION} is damaged: its checksum is wrong.")
    with reading(folder / WEIGHTS):
        content = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != description.get("weights_sha256"):
            raise ValueError(f"its checksum is not the one in {DESCRIPTION}")
        tensors = safetensors.numpy.load(content)

    with reading(folder / DESCRIPTION):
        unpack, loss = Unpacker(tensors).unpack, dict(description["loss"])
        features = unpack(description["features"], "features")
        target, scale = unpack(description["target"], "target", Target), float(loss.pop("scale"))
        if "parts" in description:
            parts = unpack(description["parts"], "parts")
        else:
            parts = (_lone_part(description, tensors, model_class),)
        predictor = Predictor(
            types={
                name: ColumnType(column["kind"], dict(column["spelling"]))
                for name, column in description["columns"].items()
            },
            ranges={name: (float(low), float(high)) for name, (low, high) in description["ranges"].items()},
            weight_column=description["weight_column"],
            encoder=Encoder(features, int(description.get("n_embedded", 0))),
            scaling=unpack(description["scaling"], "scaling", Scaling),
            parts=parts,
            scorer=Scorer(target, _allowed_loss(description) or create_loss(loss.pop("name"), **loss), scale),
            target_scaling=unpack({}, "target_scaling", Scaling) if "target_scaling.scale" in tensors else None,
            blend=tensors.get("blend"),
            interval=unpack(description.get("interval"), "interval"),
            background=unpack(description.get("background"), "background"),
            limits=tuple(description.get("limits", (None, None))),
            time_column=description.get("time_column"),
        )
        if not isinstance(parts[0], OwnPart):
            # The checksum vouches for a later format's interval, which would take long to load SciPy.
            _try_on_empty_row(predictor if description["format"] == 1 else replace(predictor, interval=None))
    return predictor


def _allowed_loss(description: dict[str, Any]) -> OwnLoss | None:
    own_loss = description.get("own_loss")
    return OwnLoss(**own_loss) if own_loss and own_loss["path"] in IMPORTED else None


def _lone_part(description: dict[str, Any], tensors: dict[str, Array], model_class: Factory | None) -> ModelPart:
    if section := description.get("own"):
        sizes = {name: tensors[name].shape[1:] for name in section["parts"]}
        shape: Shape = OwnShape.from_blueprint(
            Blueprint(**section["blueprint"]), sizes, section["n_trained"], model_class
        )
    else:
        shape = Unpacker(tensors).unpack(description["architecture"], "architecture", Shape)
    if any(tensors[name].shape[1:] != size for name, size in shape.parts.items()):
        raise ValueError(f"its architecture is not that of {WEIGHTS}")
    weights = np.concatenate([tensors[name].reshape(len(tensors[name]), -1) for name in shape.parts], axis=1)
    if isinstance(shape, OwnShape):
        return OwnPart(shape, weights)
    return Networks(shape, weights, _view_of_format_1(shape, tensors) if "steps.columns" in tensors else None)


def _view_of_format_1(shape: Shape, tensors: dict[str, Array]) -> View:
    """Its ensembles have their indicators of cuts between the plain and the embedded columns."""
    d_encoded = shape.d_in - len(tensors["steps.columns"])
    d_plain = d_encoded - shape.n_embedded
    columns = np.r_[:d_plain, tensors["steps.columns"], d_plain:d_encoded]
    thresholds = np.pad(tensors["steps.thresholds"], (d_plain, shape.n_embedded), constant_values=np.nan)
    return View(columns, thresholds, np.zeros(shape.d_in), np.ones(shape.d_in))


def _try_on_empty_row(predictor: Predictor) -> None:
    """Parts that do not fit together fail here, where the fault can be put down to the file."""
    empty: dict[str, Values] = {
        "number": np.array([np.nan]),
        "date": np.array(["NaT"], "datetime64[s]"),
        "text": Labels(np.array([-1], np.int32), ()),
    }
    columns = {name: empty[type_.kind] for name, type_ in predictor.types.items()}
    if predictor.exposure_column:
        columns[predictor.exposure_column] = np.ones(1)
    target, x = predictor.scorer.target, predictor.encoder.encode(columns)
    outputs: Array = predictor.outputs(x)
    if (
        outputs.shape != (1, target.d_out)
        or not np.isfinite(x).all()
        or {target.column, predictor.weight_column or target.column, *predictor.ranges} - set(columns)
    ):
        raise ValueError("its parts do not fit together")
    predictor.scorer.score([(outputs, np.ones(1), None)])
    if predictor.interval:
        predictor.bounds(columns, x, predictor.member_outputs(x), 0.5)
