"""Decides how many rows `data.valid_size: auto` holds out."""

from dataclasses import replace

from tercet.config.settings import Settings
from tercet.data_modules.settings import DataSettings


def with_valid_size(settings: Settings, n_rows: int) -> DataSettings:
    """The data's settings, with a number in place of `valid_size: auto`."""
    if settings.data.valid_size != "auto":
        return settings.data
    needed = stops_early(settings) or (settings.model.threshold == "f1" and not _has_folds(settings))
    return replace(settings.data, valid_size=usual_valid_size(n_rows) if needed else 0.0)


def stops_early(settings: Settings) -> bool:
    """Whether a run needs validation rows. An ensemble and cross-validation bring their own."""
    trainer = settings.trainer
    return trainer.early_stop and trainer.patience is not None and not _has_folds(settings)


def _has_folds(settings: Settings) -> bool:
    return settings.model.name == "ensemble" or bool(settings.trainer.folds)


def usual_valid_size(n_rows: int) -> float:
    """A fifth of a small table, a tenth of a medium one, and about 50,000 rows of a large one."""
    return float(f"{min(max(1000 / max(n_rows, 1), 0.1), 0.2, 50_000 / max(n_rows, 1)):.2g}")
