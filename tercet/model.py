"""A trained model, as Python users meet it."""

import copy
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tercet.data_modules.table import Array, Labels, Values, concatenate
from tercet.errors import ConfigError
from tercet.prediction import Prediction
from tercet.storage.model_files import find_model, load_model
from tercet.storage.row_files import with_background
from tercet.trainers.metrics import Metrics, predicted_classes, probabilities
from tercet.trainers.own.part import OwnPart
from tercet.trainers.own.user_code import Factory, import_class
from tercet.trainers.predictor import Predictor
from tercet.trainers.shapley import Explanation

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A trained model. Get one from `tercet.load`, or as a run's `model`.

    Its methods take a table as a path, a dict of columns or of single values, a pandas DataFrame, or any other frame
    with Arrow's stream interface, such as that of Polars. Columns are matched by name, and others are ignored.

    Attributes
    ----------
    target : str
        The column that the model predicts.
    features : list of str
        The columns that a table must have.
    classes : ndarray
        The classes, or an empty array for regression.
    positive, threshold
        Of two classes: the one that is looked for, and the probability from which a row is given it.

    Examples
    --------
    >>> model = tercet.train("sales.csv", "Revenue").model
    >>> model.predict({"Region": "North", "Price": 12.5})
    """

    def __init__(self, predictor: Predictor, run_folder: Path | None = None) -> None:
        self.predictor, self.run_folder = predictor, run_folder

    @property
    def target(self) -> str:
        """The column that the model predicts."""
        return self.predictor.scorer.target.column

    @property
    def features(self) -> list[str]:
        """The columns that a table must have."""
        return self.predictor.encoder.columns

    @property
    def classes(self) -> Array:
        """The classes as the training table had them: numbers, booleans or text. Empty for regression."""
        return self.predictor.scorer.target.labels(self.predictor.types[self.target].kind)

    @property
    def positive(self) -> Any:
        """The one of two classes that is looked for, and None for any other target."""
        target = self.predictor.scorer.target
        return self.classes.tolist()[target.positive] if target.is_binary else None

    @property
    def threshold(self) -> float | None:
        """The probability from which a row is positive, and None without a positive class."""
        target = self.predictor.scorer.target
        return target.threshold if target.is_binary else None

    def with_threshold(self, threshold: float) -> "Model":
        """Give the same model of two classes with another threshold.

        Parameters
        ----------
        threshold : float
            The probability from which a row is positive, from 0 to 1.

        Returns
        -------
        Model
        """
        self.predictor.scorer.target.require_two_classes("A threshold")
        if not 0 <= threshold <= 1:
            raise ConfigError(f"The threshold must be a probability from 0 to 1, not {threshold:g}.")
        changed = copy.copy(self)
        changed.predictor = self.predictor.with_threshold(float(threshold))
        return changed

    def predict(self, table: Any) -> Array:
        """Predict a value or a class for each row.

        Parameters
        ----------
        table : DataFrame, dict, str or Path
            The rows to predict, in any form that `Model` takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            A row with no usable feature gets NaN, or None for a class.

        Warns
        -----
        UserWarning
            If a column has no usable value in any row, or is spelt unlike in training.
            `predict_table` has notes on single rows.
        """
        outputs, target = Prediction(self.predictor, table).outputs(), self.predictor.scorer.target
        if not target.classes:
            return target.backward(outputs[:, 0])
        labels: Array = self.classes[predicted_classes(target, outputs)]
        unusable = np.isnan(outputs[:, 0])
        return np.where(unusable, np.array(None), labels) if unusable.any() else labels

    def predict_proba(self, table: Any) -> Array:
        """Predict the probability of each class. It warns as `predict` does.

        Parameters
        ----------
        table : DataFrame, dict, str or Path
            The rows to predict, in any form that `Model` takes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes`.

        Raises
        ------
        ConfigError
            If the model predicts a number.
        """
        if not self.predictor.scorer.target.classes:
            raise ConfigError(f"This model predicts the number {self.target!r}, so it has no probabilities.")
        return probabilities(Prediction(self.predictor, table).outputs())

    def predict_table(self, table: Any, interval: float | None = None) -> "pd.DataFrame":
        """Predict the columns that `tercet predict` adds to a table. It warns as `predict` does.

        Parameters
        ----------
        table : DataFrame, dict, str or Path
            The rows to predict, in any form that `Model` takes.
        interval : float, optional
            The level of a prediction interval, such as 0.9. Only for regression.

        Returns
        -------
        DataFrame
            `prediction`; `probability_<class>`, or `lower` and `upper`; and `notes`, which names each row's missing,
            unreadable, unseen and out-of-range cells. It has the index of a pandas `table`.
        """
        import pandas as pd

        prediction = Prediction(self.predictor, table, level=interval)
        pieces = [prediction.columns(predicted) for predicted in prediction.chunks()]
        prediction.warn(stacklevel=3)
        columns = {name: concatenate([piece[name] for piece in pieces]) for name in (pieces[0] if pieces else ())}

        def plain(name: str, values: Values) -> Array:
            if not isinstance(values, Labels):
                return values
            levels: Iterable[Any] = self.classes if name == "prediction" else values.levels
            texts: Array = np.array([*levels, None if name == "prediction" else ""], dtype=object)[values.codes]
            return texts

        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame({name: plain(name, values) for name, values in columns.items()}, index).infer_objects()

    def explain(self, table: Any, progress: bool = True) -> "pd.DataFrame":
        """Split each row's prediction into Shapley values of the table's columns. It warns as `predict` does.

        They are exact for a linear model, and otherwise estimated with a fixed seed. They always add up.

        Parameters
        ----------
        table : DataFrame, dict, str or Path
            The rows to explain, in any form that `Model` takes.
        progress : bool, default=True
            Whether work that takes more than a few seconds shows a bar on stderr.

        Returns
        -------
        DataFrame
            `baseline`, and `effect_<column>` for each of `features`. A row's sum is its prediction; with a log link or
            a log target, its logarithm; of two classes, the log odds of the positive one; and of more, those of the
            predicted one. It has the index of a pandas `table`.
        """
        import pandas as pd

        prediction = Prediction(with_background(self.predictor, self.run_folder), table)
        empty = Explanation(np.empty(0), np.empty((0, len(self.features))))
        pieces = [empty, *(explanation for _, explanation in prediction.explanations(progress))]
        prediction.warn(stacklevel=3)
        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame(Explanation.join(pieces).as_columns(self.features), index)

    def evaluate(self, table: Any) -> Metrics:
        """Score the model on rows whose target is known. It warns as `predict` does.

        Parameters
        ----------
        table : DataFrame, dict, str or Path
            The features and the target. Rows without a target or a prediction are left out.

        Returns
        -------
        dict
            The metrics by name, as in a run's result.
        """
        prediction = Prediction(self.predictor, table)
        metrics, _ = prediction.evaluate()
        prediction.warn(stacklevel=3)
        return metrics

    def export(self, path: str | Path) -> None:
        """Write an ONNX file that goes from the table's columns to the prediction.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        if not importlib.util.find_spec("onnx"):
            raise ConfigError('Exporting needs the onnx package. In the tercet checkout, run: pip install ".[onnx]"')
        from tercet.export import export_onnx

        export_onnx(self.predictor, Path(path).expanduser())

    def __repr__(self) -> str:
        return f"<tercet.Model: {self.predictor.scorer.target.task} of {self.target!r}, {len(self.features)} columns>"


def load(path: str | Path, model_class: Factory | None = None, allow: Iterable[str] = ()) -> Model:
    """Load a trained model.

    Parameters
    ----------
    path : str or Path
        A run's folder, its `model` folder alone, or the folder of a sweep or search, which means its best trial.
    model_class : callable, optional
        The class of a model of your own, which is not saved with its weights.
    allow : list of str, optional
        Import paths that the model names, and that may be imported: its own loss, which `evaluate` then uses, and any
        `_target_` in its arguments. Layers of its framework or of its own module need not be listed.

    Returns
    -------
    Model

    Raises
    ------
    StorageError
        If there is no model at `path`, or it is damaged.
    """
    for name in allow:
        import_class(name)
    folder = find_model(Path(path).expanduser())
    predictor = load_model(folder, model_class)
    if isinstance(part := predictor.parts[0], OwnPart):
        part.check_class()
    return Model(predictor, folder.absolute().parent)
