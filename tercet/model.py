"""A trained model, as Python users meet it."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tercet.data_modules.table import Array, Labels, Values, concatenate
from tercet.errors import ConfigError
from tercet.prediction import Prediction
from tercet.storage.model_files import find_model, load_model
from tercet.trainers.metrics import Metrics, predicted_classes, probabilities
from tercet.trainers.own.blueprint import Factory
from tercet.trainers.own.predictor import OwnPredictor
from tercet.trainers.predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """Each method takes a DataFrame, a path, or a dict of columns, and matches its columns by name."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @property
    def target(self) -> str:
        return self.predictor.scorer.target.column

    @property
    def features(self) -> list[str]:
        """The columns that a table must have."""
        return self.predictor.encoder.columns

    @property
    def classes(self) -> Array:
        """As the training table had them: numbers, booleans or text. Empty for regression."""
        names = self.predictor.scorer.target.classes
        if self.predictor.types[self.target].kind == "number":
            numbers = np.array(names, dtype=np.float64)
            return numbers.astype(np.int64) if (numbers == numbers.round()).all() else numbers
        return np.array([False, True]) if names == ("False", "True") else np.array(names, dtype=object)

    def predict(self, table: Any) -> Array:
        """A value or a class for each row. A row with no usable feature gets NaN, or None for a class."""
        outputs, target = Prediction(self.predictor, table).outputs(), self.predictor.scorer.target
        if not target.classes:
            return target.backward(outputs[:, 0])
        labels: Array = self.classes[predicted_classes(outputs)]
        unusable = np.isnan(outputs[:, 0])
        return np.where(unusable, np.array(None), labels) if unusable.any() else labels

    def predict_proba(self, table: Any) -> Array:
        """(rows, classes), in the order of `classes`."""
        if not self.predictor.scorer.target.classes:
            raise ConfigError(f"This model predicts the number {self.target!r}, so it has no probabilities.")
        return probabilities(Prediction(self.predictor, table).outputs())

    def predict_table(self, table: Any, interval: float | None = None) -> "pd.DataFrame":
        """The columns that `tercet predict` adds: prediction, probabilities or interval, and notes."""
        import pandas as pd

        prediction = Prediction(self.predictor, table, level=interval)
        pieces = [prediction.columns(predicted) for predicted in prediction.chunks()]
        columns = {name: concatenate([piece[name] for piece in pieces]) for name in (pieces[0] if pieces else ())}

        def plain(name: str, values: Values) -> Array:
            if not isinstance(values, Labels):
                return values
            levels: Iterable[Any] = self.classes if name == "prediction" else values.levels
            texts: Array = np.array([*levels, None if name == "prediction" else ""], dtype=object)[values.codes]
            return texts

        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame({name: plain(name, values) for name, values in columns.items()}, index).infer_objects()

    def evaluate(self, table: Any) -> Metrics:
        """The metrics on a table that has the target column."""
        return Prediction(self.predictor, table).evaluate()[0]

    def export(self, path: str | Path) -> None:
        """Writes an ONNX file that goes from the table's columns to the prediction."""
        if not importlib.util.find_spec("onnx"):
            raise ConfigError('Exporting needs the onnx package. In the tercet checkout, run: pip install ".[onnx]"')
        from tercet.export import export_onnx

        export_onnx(self.predictor, Path(path).expanduser())

    def __repr__(self) -> str:
        return f"<tercet.Model: {self.predictor.scorer.target.task} of {self.target!r}, {len(self.features)} columns>"


def load(path: str | Path, model_class: Factory | None = None) -> Model:
    """The model of a run, the best of a sweep or search, or a `model` folder. One of your own needs its class."""
    predictor = load_model(find_model(Path(path).expanduser()), model_class)
    if isinstance(predictor, OwnPredictor):
        predictor.check_class()
    return Model(predictor)
