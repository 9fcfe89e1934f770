"""Saves and loads a predictor as JSON and safetensors. Loading runs no code."""

import hashlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tercet.data_modules.columns.target import Target
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Calendar, Levels, MissingFlag, Number, Rank, ValueFlags
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array, ColumnType, Labels, Values
from tercet.errors import StorageError
from tercet.storage.folder import (
    FORMAT,
    MODEL,
    PLAN,
    RESULT,
    read_json,
    read_result,
    reading,
    to_json,
    write_file,
    writing,
)
from tercet.trainers.intervals import ClassicalInterval, ConformalInterval
from tercet.trainers.losses import create_loss
from tercet.trainers.metrics import Scorer
from tercet.trainers.own.blueprint import Blueprint, Factory
from tercet.trainers.own.predictor import OwnPredictor
from tercet.trainers.own.shape import OwnShape
from tercet.trainers.predictor import CutIndicators, Predictor
from tercet.trainers.shape import Shape

DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
FEATURES: dict[str, Any] = {
    "number": Number,
    "rank": Rank,
    "missing": MissingFlag,
    "values": ValueFlags,
    "levels": Levels,
    "calendar": Calendar,
}
STORED_KEYS = {"n_frequencies": "n_waves"}  # fields that have another name in the file
INTERVALS: dict[str, Any] = {"classical": ClassicalInterval, "conformal": ConformalInterval}


def save_model(predictor: Predictor, folder: Path) -> None:
    tensors = dict(predictor.shape.split(predictor.weights))

    def section(name: str, part: Any, kinds: dict[str, Any] | None = None) -> dict[str, Any] | None:
        """A dataclass's fields, with its arrays moved to the tensors."""
        if part is None:
            return None
        plain = {"kind": next(kind for kind, of in kinds.items() if type(part) is of)} if kinds else {}
        for field in fields(part):
            value = getattr(part, field.name)
            if isinstance(value, np.ndarray):
                tensors[f"{name}.{field.name}"] = value
            else:
                plain[STORED_KEYS.get(field.name, field.name)] = value
        return plain

    loss = predictor.scorer.loss
    description = {
        "format": FORMAT,
        "target": section("target", predictor.scorer.target),
        "loss": {"name": loss.name, "scale": predictor.scorer.scale, **loss.parameters},
        "columns": {name: {"kind": of.kind, "spelling": dict(of.spelling)} for name, of in predictor.types.items()},
        "ranges": predictor.ranges,
        "weight_column": predictor.weight_column,
        "features": [section("feature", feature, FEATURES) for feature in predictor.encoder.features],
        "scaling": section("scaling", predictor.scaling),
        "steps": section("steps", predictor.steps),
        "architecture": None if isinstance(predictor, OwnPredictor) else section("architecture", predictor.shape),
        "interval": section("interval", predictor.interval, INTERVALS),
    }
    if isinstance(predictor, OwnPredictor):
        shape = predictor.shape
        description["own"] = {
            "blueprint": vars(shape.blueprint),
            "parts": list(shape.parts),
            "n_trained": shape.n_trained,
            "target_scaling": section("target_scaling", predictor.of_target),
        }
    content = safetensors.numpy.save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})
    with writing(folder):
        folder.mkdir(exist_ok=True)
    write_file(folder / WEIGHTS, content)
    write_file(folder / DESCRIPTION, to_json(description | {"weights_sha256": hashlib.sha256(content).hexdigest()}))


def find_model(path: Path) -> Path:
    """The model folder of a run, or of a sweep's best trial, or `path` if it is one."""
    with reading(path):
        for folder in (path / MODEL, path, path.parent if path.name == DESCRIPTION else path):
            if (folder / DESCRIPTION).is_file():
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
    with reading(folder / WEIGHTS):
        content = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != description.get("weights_sha256"):
            raise ValueError(f"its checksum is not the one in {DESCRIPTION}")
        tensors = safetensors.numpy.load(content)

    def build(name: str, kind: Any, plain: dict[str, Any] | None) -> Any:
        if plain is None:
            return None
        names = {key: name for name, key in STORED_KEYS.items()}
        arguments = {
            names.get(key, key): tuple(value) if isinstance(value, list) else value for key, value in plain.items()
        }
        kind = kind[arguments.pop("kind")] if isinstance(kind, dict) else kind
        arrays = {key.partition(".")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{name}.")}
        return kind(**arguments, **arrays)

    with reading(folder / DESCRIPTION):
        if own := description.get("own"):
            sizes = {name: tensors[name].shape[1:] for name in own["parts"]}
            shape: Shape = OwnShape.of(Blueprint(**own["blueprint"]), sizes, own["n_trained"], model_class)
        else:
            shape = build("architecture", Shape, description["architecture"])
        if any(tensors[name].shape[1:] != size for name, size in shape.parts.items()):
            raise ValueError(f"its architecture is not that of {WEIGHTS}")
        loss = description["loss"]
        predictor = Predictor(
            types={name: ColumnType(of["kind"], dict(of["spelling"])) for name, of in description["columns"].items()},
            ranges={name: (float(low), float(high)) for name, (low, high) in description["ranges"].items()},
            weight_column=description["weight_column"],
            encoder=Encoder(tuple(build("feature", FEATURES, of) for of in description["features"]), shape.n_embedded),
            scaling=build("scaling", Scaling, description["scaling"]),
            shape=shape,
            weights=np.concatenate([tensors[name].reshape(len(tensors[name]), -1) for name in shape.parts], axis=1),
            scorer=Scorer(
                build("target", Target, description["target"]), create_loss(loss["name"], **loss), float(loss["scale"])
            ),
            interval=build("interval", INTERVALS, description.get("interval")),
            steps=build("steps", CutIndicators, description.get("steps")),
        )
        if own:
            return OwnPredictor(**vars(predictor), of_target=build("target_scaling", Scaling, own["target_scaling"]))
        _try_on_empty_row(predictor)
    return predictor


def _try_on_empty_row(predictor: Predictor) -> None:
    """Parts that do not fit together fail here, where the fault can be put down to the file."""
    empty: dict[str, Values] = {
        "number": np.array([np.nan]),
        "date": np.array(["NaT"], "datetime64[s]"),
        "text": Labels(np.array([-1], np.int32), ()),
    }
    columns = {name: empty[of.kind] for name, of in predictor.types.items()}
    target, x = predictor.scorer.target, predictor.encoder.encode(columns)
    outputs: Array = predictor.outputs(x)
    if (
        outputs.shape != (1, target.d_out)
        or not np.isfinite(x).all()
        or {target.column, predictor.weight_column or target.column, *predictor.ranges} - set(columns)
    ):
        raise ValueError("its parts do not fit together")
    predictor.scorer.score([(outputs, np.ones(1), None)])
    if isinstance(predictor.interval, ClassicalInterval | ConformalInterval):
        predictor.interval.bounds(x, predictor.member_outputs(x)[..., 0], None, 0.5)
