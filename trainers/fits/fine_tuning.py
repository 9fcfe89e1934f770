"""Lets a fit start from a trained model's encoding and weights."""

from dataclasses import replace

import numpy as np

from tercet.data_modules.columns.levels import level_key
from tercet.data_modules.columns.roles import ROLE_OF_KIND
from tercet.data_modules.columns.target import Target
from tercet.data_modules.dataset import Dataset, per_dataset
from tercet.data_modules.encoding.choosing import EncodingOptions
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.fitted import wild_rows
from tercet.data_modules.encoding.saved import SavedEncoding, given_encoding, with_encoding
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.own.part import OwnPart
from tercet.trainers.predictor import Networks, Predictor
from tercet.trainers.shape import Shape

FEATURE_ROLES = (*ROLE_OF_KIND.values(), "text")


@per_dataset
def starting_from(dataset: Dataset, start: Predictor, model_name: str) -> Dataset:
    """The same rows, for a fit that takes on `start`. Columns that it does not read are dropped."""
    _only_part(start)
    refuse_differences({"model": (_model_name(start), model_name)})
    refuse_differences(_target_differences(start, dataset))
    if start.forecast:
        raise ConfigError("model.start_from: that model holds a forecast, which new rows outdate. Train a new one.")
    encoder = replace(start.encoder, features=start.encoder.features[: -1 if start.exposure_column else None])
    _check_columns(encoder, start, dataset)
    saved = given_encoding(dataset) or _encoding_of(start, encoder, dataset)
    encoded = with_encoding(dataset, saved)
    unread = [name for name, role in encoded.roles.items() if role in FEATURE_ROLES and name not in saved.inputs]
    started = replace(encoded, roles={**encoded.roles, **dict.fromkeys(unread, "dropped")})
    started.memo.update({SavedEncoding: saved, Predictor: start})
    return started


def given_start(dataset: Dataset) -> Predictor | None:
    return dataset.memo.get(Predictor)


def start_weights(start: Predictor, shape: Shape, n_members: int) -> Array:
    """(members, P), as the model saved them, if they fit the shape."""
    part = _only_part(start)
    had = part.shape
    differences: dict[str, tuple[object, object]] = {"model.members": (part.n_members, n_members)}
    if isinstance(part, Networks):
        differences["model.hidden"] = list(had.hidden), list(shape.hidden)
        differences["model.activation"] = had.activation, shape.activation
        differences["model.intercept"] = had.intercept, shape.intercept
    else:
        differences |= {name: (had.parts.get(name), shape.parts.get(name)) for name in had.parts | shape.parts}
    refuse_differences(differences)
    # Freezing a layer moves it to the end of the flat weights.
    saved = had.split(part.weights.astype(np.float64))
    return np.concatenate([saved[name].reshape(n_members, -1) for name in shape.parts], axis=1)


def refuse_differences(pairs: dict[str, tuple[object, object]], limit: int = 5) -> None:
    """Each pair is what the starting model has, and what this run has."""
    found = [f"{name} is {had} there and {has} here" for name, (had, has) in pairs.items() if had != has]
    if found:
        more = f", and {len(found) - limit} more" * (len(found) > limit)
        raise ConfigError(f"model.start_from does not fit this run: {'; '.join(found[:limit])}{more}.")


def _only_part(start: Predictor) -> Networks | OwnPart:
    part = start.parts[0]
    if start.blend is not None or not isinstance(part, Networks | OwnPart) or getattr(part, "view", None):
        raise ConfigError("model.start_from takes a linear model, an mlp or a model of your own, and no ensemble.")
    return part


def _model_name(start: Predictor) -> str:
    return "own" if isinstance(start.parts[0], OwnPart) else "linear" if start.line else "mlp"


def _target_differences(start: Predictor, dataset: Dataset) -> dict[str, tuple[object, object]]:
    def facts(target: Target, exposure: str | None) -> dict[str, object]:
        return {
            "the target": repr(target.column),
            "the list of classes": list(map(level_key, target.classes)),
            "data.target_transform": target.transform,
            "the link of model.loss": "log" if target.has_log_link else "not log",
            "data.exposure": exposure,
        }

    had, has = facts(start.scorer.target, start.exposure_column), facts(dataset.target, dataset.named.get("exposure"))
    return {name: (had[name], has[name]) for name in had}


def _check_columns(encoder: Encoder, start: Predictor, dataset: Dataset) -> None:
    differences: dict[str, tuple[object, object]] = {}
    for name in encoder.columns:
        role, had = dataset.roles.get(name, "absent"), start.types[name].kind
        if role in ("absent", "dropped", "target", "weight", "exposure", "group"):
            differences[f"the column {name!r}"] = "a feature", role
        elif name not in encoder.categories:
            differences[f"the kind of {name!r}"] = had, dataset.tables.main.types[name].kind
    refuse_differences(differences)


def _encoding_of(start: Predictor, encoder: Encoder, dataset: Dataset) -> SavedEncoding:
    """A linear model's weights are in the table's units, so it takes the scaling of the new rows."""
    role_of_kind = ROLE_OF_KIND | {"text": "text"}
    roles = {name: role_of_kind[start.types[name].kind] for name in encoder.columns}
    roles |= dict.fromkeys(encoder.categories, "categorical")
    scaling = None
    if features := start.scaling:
        target = start.target_scaling or _target_scaling(start)
        offset, scale = np.append(features.offset, target.offset), np.append(features.scale, target.scale)
        scaling = Scaling(offset, scale, features.soft_limit)
    left_out = wild_rows(dataset, EncodingOptions(rich=not start.line))
    return SavedEncoding(tuple(roles), tuple(roles.values()), encoder, left_out, scaling)


def _target_scaling(start: Predictor) -> Scaling:
    """A saved mlp has the target's offset within its last bias, so that bias serves as the offset."""
    part = _only_part(start)
    bias = part.shape.split(part.weights)[f"bias{len(part.shape.hidden)}"]
    return Scaling(np.array([0.0 if start.scorer.target.classes else bias.mean()]), np.array([start.scorer.scale]))
