"""Turns a dataset and settings into members for the loop, and their trained weights into a predictor."""

from pkgutil import resolve_name
from typing import Any

from tercet.data_modules.dataset import Dataset
from tercet.errors import ConfigError
from tercet.trainers.fits.base import Fit
from tercet.trainers.footprint import check_memory
from tercet.trainers.losses import SquaredError
from tercet.trainers.settings import TrainSettings

__all__ = ["Fit", "create_fit", "fit_class", "is_least_squares"]

_FITS = {
    "least squares": "least_squares:LeastSquaresFit",
    "linear": "general_linear:GeneralLinearFit",
    "mlp": "network:NetworkFit",
    "ensemble": "ensemble:EnsembleFit",
    "own": "own:OwnFit",
}


def fit_class(name: str) -> Any:
    """It is imported only now, so that a run loads no other model."""
    return resolve_name(f"{__name__}.{_FITS[name]}")


def is_least_squares(dataset: Dataset, settings: TrainSettings) -> bool:
    return settings.model.name == "linear" and settings.model.loss_for(dataset.target) == SquaredError()


def create_fit(dataset: Dataset, settings: TrainSettings) -> Fit:
    if dataset.settings.class_weight and not dataset.target.classes:
        raise ConfigError(f"data.class_weight is for classes, but the target {dataset.target.column!r} is a number.")
    if dataset.target.classes and settings.model.loss != "mse":
        raise ConfigError(
            f"model.loss is for regression, but the target {dataset.target.column!r} holds classes. "
            "If it is a number, set data.task=regression."
        )
    check_memory(dataset, settings)
    name = "least squares" if is_least_squares(dataset, settings) else settings.model.name
    fit: Fit = fit_class(name)(dataset, settings)
    if fit.members and not fit.kind.follows_path:
        check_memory(dataset, settings, (fit.kind.batch_size or len(fit.members[0].train)) * fit.kind.shape.d_in)
    return fit
