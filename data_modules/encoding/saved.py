"""An encoding as a checkpoint keeps it, so that a resumed fit sees the inputs that it began with."""

from dataclasses import dataclass, replace

from tercet.data_modules.dataset import Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Feature
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array


@dataclass(frozen=True, eq=False)
class SavedEncoding:
    """The parts of an `Encoding` that decide a model's inputs. Without a `scaling`, one is fitted to the features."""

    inputs: tuple[str, ...]
    roles: tuple[str, ...]  # of the inputs
    encoder: Encoder
    left_out: Array
    scaling: Scaling | None = None
    out_of_fold: Array | None = None
    forecast: Feature | None = None


@per_dataset
def with_encoding(dataset: Dataset, saved: SavedEncoding) -> Dataset:
    """The same rows, for fits that take this encoding and choose none."""
    roles = {**dataset.roles, **dict(zip(saved.inputs, saved.roles, strict=True))}
    encoded = replace(dataset, inputs=saved.inputs, roles=roles, offsets=None)
    encoded.memo[SavedEncoding] = saved
    return encoded


def given_encoding(dataset: Dataset) -> SavedEncoding | None:
    return dataset.memo.get(SavedEncoding)
