"""Resumes a run of format 1, whose checkpoint does not say how the table was encoded."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tercet.config.settings import Config
from tercet.data_modules.columns.roles import ROLE_OF_KIND
from tercet.data_modules.dataset import PARTS, Dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Levels, MissingFlag, Number, Rank, ValueFlags
from tercet.data_modules.encoding.fitted import Encoding
from tercet.data_modules.encoding.saved import SavedEncoding
from tercet.data_modules.encoding.wild import is_wild
from tercet.errors import StorageError
from tercet.runs.result import describe
from tercet.runs.trial import MAIN, REFIT, Trial
from tercet.storage.checkpoint import Checkpoint
from tercet.storage.config_file import saved_config
from tercet.storage.encoding_files import pack_encoding, unpack_encoding
from tercet.storage.folder import MODEL, PREDICTIONS, RESULT, read_result, reading
from tercet.storage.logbook import events_file, read_history
from tercet.storage.model_files import load_model
from tercet.storage.row_files import load_sample

_LIMITS = {"epochs": "trainer.epochs", "time": "trainer.max_seconds"}  # by the ending that each one causes


def is_complete(folder: Path, config: Config, checkpoint: Checkpoint) -> bool:
    """Whether it has finished, is not being extended, and lacks no file that a resume could write again."""
    with suppress(StorageError):
        earlier = saved_config(folder)
        changed = {ending for ending, key in _LIMITS.items() if earlier.get(key) != config.values[key]}
        endings = {state.ending for states in checkpoint.progress.values() for state in states}
        if read_result(folder)["status"] == "finished" and not changed & endings:
            load_model(folder / MODEL)
            return not _can_go_on(config) or _has_its_logs(folder)
    return False


def _can_go_on(config: Config) -> bool:
    """The ensembles of format 1 had other networks, and no trees."""
    return config.settings.model.name != "ensemble"


def _has_its_logs(folder: Path) -> bool:
    """A damaged one raises StorageError."""
    read_history(folder)
    load_sample(folder)
    return (folder / PREDICTIONS).is_file() and events_file(folder) is not None


def upgrade(folder: Path, checkpoint: Checkpoint, config: Config, dataset: Dataset, number: int | None) -> None:
    """Gives the checkpoint the encodings that can be known, and discards the progress of every other fit."""
    result, encoder = None, None
    with suppress(StorageError):
        result = read_result(folder)
    with suppress(StorageError):
        encoder = load_model(folder / MODEL).encoder
    has_other_names = encoder and not set(encoder.columns) <= set(dataset.tables.main.types)
    if not _can_go_on(config) or has_other_names or (result and not _has_same_rows(folder, result, dataset)):
        result, encoder = None, None

    known: list[str] = []  # the fits whose progress stays
    if encoder:
        known = [REFIT if config.settings.refits else MAIN]
    elif result:
        known = _unchanged_fits(folder, result, Trial(config, dataset, number=number))
    names = dict.fromkeys([MAIN, *known, *checkpoint.progress])
    for name in names:
        if name not in known:
            checkpoint.discard(name)
    if encoder:  # the other fits get these features too, so that their scores stay those of the saved model's kind
        checkpoint.encodings = dict.fromkeys(names, _encoding_of_model(dataset, encoder))


def _has_same_rows(folder: Path, result: Mapping[str, Any], dataset: Dataset) -> bool:
    with reading(folder / RESULT):
        counts, classes = result.get("rows", {}), tuple(result.get("classes", ()))
        return classes == dataset.target.classes and all(counts.get(n) == dataset.count(p) for n, p in PARTS.items())


def _encoding_of_model(dataset: Dataset, encoder: Encoder) -> SavedEncoding:
    """Format 1 left out no rows, and scaled its features as a `SavedEncoding` without a scaling does."""
    types = dataset.tables.main.types
    roles = {name: dataset.roles[name] for name in dataset.inputs}
    roles |= {name: ROLE_OF_KIND[types[name].kind] for name in encoder.columns}
    roles |= dict.fromkeys(encoder.categories, "categorical")
    saved = SavedEncoding(tuple(roles), tuple(roles.values()), encoder, left_out=np.zeros(0, np.intp))
    return unpack_encoding(*pack_encoding(saved))  # the trials of a sweep then share one


def _unchanged_fits(folder: Path, result: Mapping[str, Any], fresh: Trial) -> list[str]:
    """Those of the first stage that get the inputs today that they got then. Equal widths would not prove it."""
    columns = describe(fresh, "running")["columns"]
    with reading(folder / RESULT):
        if columns != result["columns"]:
            return []
    return [name for name, fit in fresh.fits.items() if _is_as_in_format_1(fit.encoding)]


def _is_as_in_format_1(encoding: Encoding) -> bool:
    """Only ordinary numbers and small categories are encoded as they were."""
    for feature in encoding.encoder.features:
        if not isinstance(feature, Number | Rank | MissingFlag | ValueFlags | Levels):
            return False
        if isinstance(feature, Number):
            extent = encoding.profile.numbers[feature.column]
            if is_wild(np.array([extent.low, extent.high]), feature.ordinary).any():
                return False
    return not len(encoding.left_out)
