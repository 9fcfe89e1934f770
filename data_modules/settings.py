"""The `data` section of the config."""

from dataclasses import dataclass
from typing import Literal

from tercet.data_modules.table import ReadOptions


@dataclass(frozen=True)
class DataSettings:
    name: str
    description: str | None
    path: str | None
    target: str | None
    features: tuple[str, ...] | None
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    task: Literal["auto", "regression", "classification"]
    weight: str | None
    class_weight: Literal["balanced"] | None
    target_transform: Literal["log"] | None
    sheet: str | None
    encoding: str | None
    separator: str | None
    decimal: Literal[".", ","] | None
    header: bool | int | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    test_size: float
    valid_size: float | Literal["auto"]
    split_seed: int
    test_path: str | None
    group: str | None
    time: str | None
    missing: Literal["impute", "drop"]
    outlier_z: float | None
    scale: Literal["standard", "minmax", "quantile", "none"]
    scale_target: Literal["standard", "minmax", "none"]
    degree: int
    max_levels: int
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    keep_totals: bool = False
    exposure: str | None = None
    interactions: tuple[tuple[str, ...], ...] = ()
    positive: str | bool | None = None  # the second class, which is what a config without this key meant
    # Only data=synthetic has these.
    rows: int | None = None
    columns: int | None = None
    noise: float | None = None
    seed: int | None = None

    @property
    def class_column(self) -> str | None:
        """The target, if the user has said that it holds classes."""
        return self.target if self.task == "classification" else None

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            self.sheet, self.encoding, self.separator, self.decimal, self.header, self.date_order, self.keep_totals
        )
