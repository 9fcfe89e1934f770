"""Nested dataclasses as JSON and named arrays. Only the classes listed here are ever built from a file."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from tercet.data_modules.encoding import features
from tercet.data_modules.encoding.background import EncodedMeans, StoredColumn, TypicalRows
from tercet.data_modules.encoding.effects.terms import Effects, LevelTerm, NumberLevels, WordTerm
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.encoding.words import Vocabulary
from tercet.data_modules.forecasting.forecast import Forecast, Season
from tercet.data_modules.forecasting.series import Series
from tercet.data_modules.forecasting.trends import Trends
from tercet.data_modules.table import Array
from tercet.trainers.ensemble.forest import Forest
from tercet.trainers.intervals import AdaptiveInterval, ClassicalInterval, ConformalInterval, Drift, Spread
from tercet.trainers.predictor import Networks, View
from tercet.trainers.shape import Shape

KINDS: dict[str, Any] = {
    "number": features.Number,
    "rank": features.Rank,
    "missing": features.MissingFlag,
    "values": features.ValueFlags,
    "levels": features.Levels,
    "level_count": features.LevelCount,
    "codes": features.Codes,
    "words": features.WordFlags,
    "calendar": features.Calendar,
    "interaction": features.Interaction,
    "exposure": features.Exposure,
    "effects": Effects,
    "level_term": LevelTerm,
    "number_levels": NumberLevels,
    "word_term": WordTerm,
    "vocabulary": Vocabulary,
    "forecast": Forecast,
    "series": Series,
    "trends": Trends,
    "season": Season,
    "encoder": Encoder,
    "scaling": Scaling,
    "typical_rows": TypicalRows,
    "column": StoredColumn,
    "encoded_means": EncodedMeans,
    "networks": Networks,
    "shape": Shape,
    "view": View,
    "forest": Forest,
    "classical": ClassicalInterval,
    "conformal": ConformalInterval,
    "adaptive": AdaptiveInterval,
    "spread": Spread,
    "drift": Drift,
}
_KIND_OF_CLASS = {kind: name for name, kind in KINDS.items()}
_STORED_KEYS = {"n_frequencies": "n_waves"}  # fields that have another name in the file


class Packer:
    """An array goes to `tensors` under its path, such as `features.3.log_counts`. A shared object is stored once."""

    def __init__(self) -> None:
        self.tensors: dict[str, Array] = {}
        self._paths: dict[int, str] = {}

    def pack(self, value: Any, path: str) -> Any:
        if isinstance(value, tuple) and value and is_dataclass(value[0]):
            return [self.pack(item, f"{path}.{number}") for number, item in enumerate(value)]
        if not is_dataclass(value):
            return value
        if (first_path := self._paths.setdefault(id(value), path)) != path:
            return {"same_as": first_path}
        plain = {"kind": _KIND_OF_CLASS[type(value)]} if type(value) in _KIND_OF_CLASS else {}
        for field in fields(value):
            if isinstance(item := getattr(value, field.name), np.ndarray):
                self.tensors[f"{path}.{field.name}"] = np.ascontiguousarray(item)
            else:
                plain[_STORED_KEYS.get(field.name, field.name)] = self.pack(item, f"{path}.{field.name}")
        return plain


class Unpacker:
    def __init__(self, tensors: dict[str, Array]) -> None:
        self._tensors = tensors
        self._built: dict[str, Any] = {}

    def unpack(self, plain: Any, path: str, kind: Any = None) -> Any:
        """`kind` is the class of an object that does not name its own."""
        if isinstance(plain, list):
            if not (plain and isinstance(plain[0], dict)):
                return tuple(plain)
            return tuple(self.unpack(item, f"{path}.{number}") for number, item in enumerate(plain))
        if not isinstance(plain, dict):
            return plain
        if "same_as" in plain:
            return self._built[plain["same_as"]]
        kind, arguments = kind or KINDS[plain["kind"]], {}
        for name in (field.name for field in fields(kind)):
            if (key := _STORED_KEYS.get(name, name)) in plain:
                arguments[name] = self.unpack(plain[key], f"{path}.{name}")
            elif f"{path}.{name}" in self._tensors:
                arguments[name] = self._tensors[f"{path}.{name}"]
        self._built[path] = kind(**arguments)
        return self._built[path]
