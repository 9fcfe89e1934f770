"""scikit-learn estimators for every model and backend. They hold out no test rows and write no files."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from tercet.config.compose import Request
from tercet.config.overrides import checked_lines, key_of
from tercet.config.settings import Config
from tercet.data_modules.columns.levels import level_key
from tercet.data_modules.columns.target import Target
from tercet.data_modules.preparation import LARGEST_NUMBER
from tercet.data_modules.reading import rereadable
from tercet.data_modules.reading.arrays import as_text
from tercet.data_modules.scanning import BLOCK_CELLS, MIN_BLOCK_ROWS
from tercet.data_modules.sources import open_table
from tercet.data_modules.table import Array, ColumnType
from tercet.errors import ConfigError, DataError
from tercet.fitting import fit_trial
from tercet.model import Model, load
from tercet.prediction import Prediction
from tercet.runs.decisions import choose_threshold
from tercet.runs.table_cache import IN_MEMORY
from tercet.runs.trial import MAIN, REFIT
from tercet.trainers.fits.fine_tuning import refuse_differences
from tercet.trainers.fits.least_squares import LeastSquaresFit
from tercet.trainers.metrics import predicted_classes, probabilities
from tercet.trainers.own.user_code import Factory, import_path
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import score
from tercet.trainers.shapley import centred_on

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        'The estimators need scikit-learn 1.6 or later. In the tercet checkout, run: pip install ".[sklearn]"'
    ) from error

_PARAMETERS = {
    "": ("model", "backend", "optimizer", "device"),
    "model.": (
        *("hidden", "activation", "dropout", "members", "l1", "l2", "intercept", "loss", "power", "quantile"),
        *("errors", "miss_cost", "threshold", "start_from"),
    ),
    "optimizer.": ("lr", "momentum", "weight_decay", "schedule"),
    "trainer.": (
        "epochs",
        "batch_size",
        "early_stop",
        "patience",
        "max_seconds",
        "max_memory",
        "refit",
        "monitor",
        "metrics",
        "callbacks",
    ),
    "data.": (
        *("valid_size", "categorical", "text", "scale", "degree", "interactions", "exposure", "target_transform"),
        *("class_weight", "positive"),
    ),
}
KEYS = {name: section + name for section, names in _PARAMETERS.items() for name in names} | {"random_state": "seed"}
# With no other keys, a linear regression is least squares, and trains until it is at the optimum.
_REACH_OPTIMUM = {
    KEYS[name] for name in ("backend", "l2", "intercept", "max_memory", "random_state", *_PARAMETERS["data."])
}
_NEED_DESCENT = {KEYS["backend"], KEYS["valid_size"]}
_SET_BY_FIT = ("data", "data.path", "data.test_path", "data.test_size", "data.target", "data.task", "data.weight")


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Each parameter is the config key of its name, and None stands for that key's default.

    Parameters
    ----------
    model : {"linear", "mlp", "ensemble"}, default="linear"
        A linear model, one network, or an ensemble that needs no tuning.
    backend : {"numpy", "torch", "tensorflow"}, default="numpy"
        The framework that trains. All give the same numbers.
    device : str, default="auto"
        "cpu", "cuda", "cuda:N" or "mps". "auto" takes a GPU only when the work is large enough to gain from it.
    hidden : int or sequence of int, default=(128, 128)
        The widths of a network's hidden layers.
    activation : {"relu", "gelu", "tanh"}, default="relu"
        The function after each hidden layer.
    dropout : float, default=0.1
        The fraction of a network's hidden units that each step leaves out.
    members : int
        How many networks are trained and averaged. The default is 1, and an ensemble chooses its own number.
    l1 : float or "auto", default=0
        The strength of a linear model's lasso penalty, which gives exact zeros. "auto" cross-validates it.
    l2 : float or "auto", default=0
        The strength of the ridge penalty. "auto" cross-validates it, for a linear model.
    intercept : bool, default=True
        Whether a linear model has an intercept.
    loss : str, default="mse"
        What regression minimises: "mse", "mae", "huber", "quantile", or with a log link "poisson", "gamma" or
        "tweedie". Classes always use cross-entropy.
    power : float, default=1.5
        Of `loss="tweedie"`: the variance grows with the mean to this power, between 1 and 2.
    quantile : float, default=0.5
        The quantile that `loss="quantile"` predicts.
    errors : {"classical", "robust", "clustered"}
        With one of these, `fit` also computes a linear model's `statistics_`, with standard errors of that kind.
    start_from : path or tercet.Model
        A run, or a model such as another estimator's `model_`, whose encoding and weights training starts from.
    optimizer : {"sgd", "adam", "adamw", "exact"}
        The default is "sgd" for a linear model and "adamw" for networks. "exact" solves a linear model directly.
    lr : float
        The learning rate. By default it is worked out from the model and the data.
    momentum : float
        SGD's momentum, or Adam's first beta. The default depends on the optimizer.
    weight_decay : float
        How strongly each step shrinks the weights. The default is 0, except with "adamw".
    schedule : {"constant", "cosine", "plateau"}
        How the learning rate changes over the epochs. The default depends on the model.
    epochs : int
        The most passes over the training rows. The default is 1000 for a linear model; networks choose their own.
    batch_size : int
        The rows in each step. The default is all rows for a linear model; networks choose their own.
    early_stop : bool, default=True
        Whether to stop at the optimum, or when the validation loss no longer improves.
    patience : int
        How many epochs without improvement end a network's training. By default it follows the table's size.
    max_seconds : float
        A budget for all of `fit`. If it is too short for all rows, a sample of them is used. The default is none.
    max_memory : float
        Gigabytes of memory for the whole process. Encoded rows that have no room go to a temporary file.
    refit : bool, default=False
        Whether to train again on all rows, for the number of epochs that the validation rows chose.
    monitor : str, default="loss"
        The metric by which training stops early. One of `metrics` goes by its function's name.
    metrics : sequence of callable or str
        Functions of the actual and the predicted values, or their import paths. Their scores on the validation rows
        go into `history_`. For `Classifier`, both arguments hold places in `classes_`.
    callbacks : sequence of callable or str
        Functions that are told of each epoch, or their import paths. A true result stops training.
    valid_size : float
        The fraction of rows that is held out for early stopping. By default it follows the table's size.
    categorical : sequence of str or int
        The columns whose numbers are categories.
    text : sequence of str or int
        The columns to read as free text, beyond those that are recognised.
    scale : {"standard", "minmax", "quantile", "none"}, default="standard"
        How numeric columns are scaled.
    degree : int, default=1
        The degree of the polynomial features that are made from numeric columns.
    interactions : sequence of pairs of str or int
        Pairs of columns whose product is a feature.
    exposure : str or int
        A positive column of X that the prediction is proportional to, for a loss with a log link.
    target_transform : {"log"}
        Whether to train on the target's logarithm. Predictions are in the target's own units.
    class_weight : "balanced" or dict
        For `Classifier`, a weight for each label. "balanced" gives each class the same total.
    positive : label
        For `Classifier`, the one of two classes that is looked for. By default the one that says yes, or the rarer.
    miss_cost : float, default=1
        How many false alarms one missed positive row is worth.
    threshold : float or "f1"
        The probability from which `predict` calls a row positive. By default it follows `miss_cost`, and "f1"
        chooses it on held-out rows.
    random_state : int or RandomState, default=0
        The key `seed`, which sets the starting weights, the order of rows and dropout.
    overrides : sequence of str
        Any other key, as on the command line, such as `["optimizer.clip=1"]`.

    Attributes
    ----------
    model_ : tercet.Model
        The fitted model.
    history_ : dict of lists
        The losses and the learning rate of each epoch. Least squares that is solved directly has one entry.
    n_iter_ : int
        The number of epochs that ran.
    coef_, intercept_ : ndarray
        Of a linear model, in the table's units and in the order of `encoded_names_`.
    statistics_ : dict
        Only with `errors`: the standard errors, tests and intervals, as under `exact` in a run's result.
    """

    _task: ClassVar[str]

    def __init__(
        self,
        model: str | None = None,
        *,
        backend: str | None = None,
        device: str | None = None,
        hidden: int | Sequence[int] | None = None,
        activation: str | None = None,
        dropout: float | None = None,
        members: int | None = None,
        l1: float | str | None = None,
        l2: float | str | None = None,
        intercept: bool | None = None,
        loss: str | None = None,
        power: float | None = None,
        quantile: float | None = None,
        errors: str | None = None,
        start_from: str | os.PathLike[str] | Model | None = None,
        optimizer: str | None = None,
        lr: float | None = None,
        momentum: float | None = None,
        weight_decay: float | None = None,
        schedule: str | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        early_stop: bool | None = None,
        patience: int | None = None,
        max_seconds: float | None = None,
        max_memory: float | None = None,
        refit: bool | None = None,
        monitor: str | None = None,
        metrics: Sequence[Factory | str] | None = None,
        callbacks: Sequence[Factory | str] | None = None,
        valid_size: float | None = None,
        categorical: Sequence[str | int] | None = None,
        text: Sequence[str | int] | None = None,
        scale: str | None = None,
        degree: int | None = None,
        interactions: Sequence[Sequence[str | int]] | None = None,
        exposure: str | int | None = None,
        target_transform: str | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        positive: Any = None,
        miss_cost: float | None = None,
        threshold: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        overrides: Sequence[str] = (),
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The features, which may hold text, dates and missing values.
        y : array of shape (n_samples,)
            The target.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts in the loss.

        Returns
        -------
        self
        """
        config, table = self._config(), _as_table(X)
        validate_data(self, table, y, skip_check_array=True)
        if len(table) < 2:
            raise DataError(f"X has {len(table)} sample(s), and training needs at least 2.")
        numbers = _per_row("y", self._target_numbers(_as_column(y)), len(table))
        weight = None if sample_weight is None else _per_row("sample_weight", sample_weight, len(table))
        if isinstance(by_class := vars(self)["class_weight"], Mapping):
            weight = self._class_weights(by_class)[numbers.astype(np.intp)] * (1.0 if weight is None else weight)
        if weight is not None and not weight.any():
            raise DataError("Every row's weight is zero, so there is nothing to learn from.")
        config = self._with_class_numbers(config, numbers)
        features = open_table(replace(config.settings.data, keep_totals=True), table)
        guess_ids = hasattr(self, "feature_names_in_")
        # Only a linear model takes numbers as they are, and so gains from having them side by side.
        is_plain = config.settings.model.name == "linear" and {it.kind for it in features.types.values()} == {"number"}
        cells = _as_floats(table) if is_plain else None
        trial = fit_trial(config, features, numbers, weight, guess_ids, cells, self._start(config))
        self._columns = list(features.types)
        predictor = trial.predictor(last := REFIT if REFIT in trial.fits else MAIN)
        if vars(self)["errors"]:
            fit = trial.fits[last]
            self.statistics_ = fit.findings(predictor, score(predictor, fit.dataset), trial.progress[last]).get("exact")
        self.model_ = self._model(centred_on(predictor, trial.dataset).with_threshold(choose_threshold(trial)))
        self.history_, self.n_iter_ = trial.history(), trial.n_epochs
        if isinstance(main := trial.fits[MAIN], LeastSquaresFit) and not main.members:  # solved in one step
            self.history_, self.n_iter_ = {"train_loss": [main.least_loss], "lr": [1.0]}, 1
        return self

    @property
    def encoded_names_(self) -> list[str]:
        """What each of `coef_` belongs to. A category has one for each level."""
        check_is_fitted(self)
        predictor = self.model_.predictor
        return predictor.encoder.names[: predictor.n_inputs]

    @property
    def coef_(self) -> Array:
        """The coefficients of a linear model, in the table's units."""
        return self._line()["weight0"]

    @property
    def intercept_(self) -> Array:
        """The intercept of a linear model, in the table's units."""
        return self._line()["bias0"]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _target_numbers(self, y: Array) -> Array:
        return y

    def _with_class_numbers(self, config: Config, numbers: Array) -> Config:
        return config

    def _class_weights(self, by_class: Mapping[Any, float]) -> Array:
        raise ConfigError("class_weight is for tercet.Classifier.")

    def _model(self, predictor: Predictor) -> Model:
        return Model(predictor)

    def _start(self, config: Config) -> Predictor | None:
        if not (path := config.settings.model.start_from):
            return None
        return (start if isinstance(start := vars(self)["start_from"], Model) else load(path)).predictor

    def _config(self) -> Config:
        parameters = vars(self)
        given = {key: value for name, key in KEYS.items() if (value := _plain(name, parameters[name])) is not None}
        lines = checked_lines(parameters["overrides"])
        for key in map(key_of, lines):
            if key in _SET_BY_FIT or key in given:
                raise ConfigError(f"overrides cannot set {key}, since {'a parameter' if key in given else 'fit'} does.")
        is_linear = given.get("model", "linear") == "linear"
        if self._task == "regression" and is_linear and not lines and given.keys() - {"model"} <= _REACH_OPTIMUM:
            # Only descent uses a backend or validation rows. Without momentum, it takes a sixth of the epochs.
            given |= {"optimizer.momentum": 0} if given.keys() & _NEED_DESCENT else {"optimizer": "exact"}
        return Request(lines, given | {"data": "file", "data.task": self._task, "data.test_size": 0}).config()

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        table = _as_table(X)
        validate_data(self, table, reset=False, skip_check_array=True)
        if self._is_encoded(table):
            return self.model_.predictor.outputs(table.astype(np.float64))
        # As everywhere in scikit-learn, columns are now matched by place.
        if isinstance(table, pd.DataFrame):
            table = table if list(table) == self._columns else table.set_axis(self._columns, axis=1)
        elif self._columns != list(map(str, range(table.shape[1]))):
            table = pd.DataFrame(table, columns=self._columns, copy=False)
        return Prediction(self.model_.predictor, table, always=True).outputs()

    def _is_encoded(self, table: Any) -> bool:
        """Whether these are a few rows of numbers that the encoder would leave as they are. They skip reading."""
        return (
            isinstance(table, np.ndarray)
            and table.dtype.kind in "fiu"
            and len(table) <= MIN_BLOCK_ROWS
            and self.model_.predictor.encoder.names == self._columns
            and float(np.abs(table).max()) <= LARGEST_NUMBER
        )

    def _line(self) -> dict[str, Array]:
        """Shaped as in LinearRegression and LogisticRegression."""
        check_is_fitted(self)
        if not (line := self.model_.predictor.line):
            raise AttributeError("Only model='linear' has coef_ and intercept_.")
        parts = {"bias0": np.zeros(line.shape.d_out)} | line.shape.split(line.weights[0])
        return {name: part.T[0] if self._task == "regression" else part.T for name, part in parts.items()}


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    __doc__ = f"A linear model, a network or an ensemble that predicts a number.\n\n{inspect.getdoc(_Estimator)}"

    _task = "regression"

    def predict(self, X: Any) -> Array:
        """Predict the target, in its own units.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The columns that `fit` was given, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        outputs = self._outputs(X)
        return self.model_.predictor.scorer.target.backward(outputs[:, 0])


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    __doc__ = f"A linear model, a network or an ensemble that predicts a class.\n\n{inspect.getdoc(_Estimator)}"

    _task = "classification"

    def predict(self, X: Any) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The columns that `fit` was given, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        outputs = self._outputs(X)
        labels: Array = self.classes_[predicted_classes(self.model_.predictor.scorer.target, outputs)]
        return labels

    def predict_proba(self, X: Any) -> Array:
        """Predict each class's probability.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The columns that `fit` was given, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return probabilities(self._outputs(X))

    def decision_function(self, X: Any) -> Array:
        """Give the logits.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The columns that `fit` was given, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            With two classes, the log odds of the second.
        """
        logits = self._outputs(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def _target_numbers(self, y: Array) -> Array:
        """Training sees only class numbers, so no label is taken for another, or for a missing one."""
        codes, classes = pd.factorize(y, sort=True)
        if (codes < 0).any():
            raise DataError(f"y is missing (NaN) in row {codes.argmin() + 1}. Leave such rows out.")
        check_classification_targets(y)
        self.classes_: Array = np.asarray(classes, y.dtype)
        return codes

    @property
    def _class_names(self) -> tuple[str, ...]:
        return tuple(map(as_text, self.classes_.tolist()))

    def _with_class_numbers(self, config: Config, numbers: Array) -> Config:
        """With the positive class named by its number, as training will see it."""
        settings = config.settings
        target = Target("y", self._class_names).with_positive(settings.data.positive, numbers)
        data = replace(settings.data, positive=str(target.positive) if target.is_binary else "auto")
        return replace(config, settings=replace(settings, data=data))

    def _start(self, config: Config) -> Predictor | None:
        """With its classes named by their numbers, as training will see them."""
        if not (start := super()._start(config)):
            return None
        target = start.scorer.target
        had, has = (list(map(level_key, names)) for names in (target.classes, self._class_names))
        refuse_differences({"the list of classes": (had, has)})
        return start.with_target(replace(target, classes=tuple(map(str, range(len(has))))))

    def _class_weights(self, by_class: Mapping[Any, float]) -> Array:
        labels = self.classes_.tolist()
        # A fold may lack a class, so a stray key is a mistake only if some class is left without a weight.
        if (stray := by_class.keys() - labels) and labels - by_class.keys():
            raise ConfigError(f"class_weight names {stray.pop()!r}, which is not among the classes {labels[:20]}.")
        return np.array([by_class.get(label, 1.0) for label in labels], np.float64)

    def _model(self, predictor: Predictor) -> Model:
        target = replace(predictor.scorer.target, classes=self._class_names)
        types = {
            **predictor.types,
            target.column: ColumnType("number" if self.classes_.dtype.kind in "iuf" else "text"),
        }
        return Model(replace(predictor.with_target(target), types=types))


def _as_table(X: Any) -> Any:
    if hasattr(X := rereadable(X), "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame) and X.shape[1]:
        return X
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _as_column(y: Any) -> Array:
    """scikit-learn's checks of a Series take a tenth of a small fit, and plain numbers need none."""
    is_plain = isinstance(y, pd.Series) and isinstance(y.dtype, np.dtype) and y.dtype.kind in "fiu"
    column: Array = y.to_numpy() if is_plain else column_or_1d(y, warn=True)
    return column


def _as_floats(table: Any) -> Array | None:
    """Whole numbers must be copied for it, which only a small table can afford."""
    dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    if table.size <= BLOCK_CELLS:
        dtypes.discard(np.dtype(np.int64))
    return np.asarray(table, np.float64) if dtypes <= {np.dtype(np.float64)} else None


def _per_row(name: str, values: Any, n_rows: int) -> Array:
    numbers: Array = check_array(np.atleast_1d(np.asarray(values)), dtype=np.float64, ensure_2d=False, input_name=name)
    if numbers.shape != (n_rows,):
        raise DataError(
            f"{name} needs one value for each of the {n_rows:,} rows of X, but its shape is {numbers.shape}."
        )
    return numbers


def _plain(name: str, value: Any) -> Any:
    """As the config holds it. Searches hand over NumPy's numbers and arrays."""
    if isinstance(value, np.random.RandomState):
        return value.randint(2**31 - 1)
    if value is None or (name == "class_weight" and isinstance(value, Mapping)):  # that becomes weights of rows
        return None
    if name in ("metrics", "callbacks"):
        return [item if isinstance(item, str) else import_path(item) for item in np.atleast_1d(value).tolist()]
    if name == "start_from":
        return IN_MEMORY if isinstance(value, Model) else os.fspath(value)
    if name in ("hidden", "categorical", "text", "interactions"):
        return np.atleast_1d(value).tolist()
    return value.item() if isinstance(value, np.generic) else value
