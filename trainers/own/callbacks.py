"""Tells the user's callbacks of each epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tercet.trainers.own.user_code import blamed_on, import_class


@dataclass(frozen=True)
class Epoch:
    """What a callback is told. The numbers are those of the epoch's line in history.csv.

    Attributes
    ----------
    number : int
        Counted from 1.
    losses : dict
        Under `train` and, if there are validation rows, `valid`.
    metrics : dict
        The scores of the validation rows, by the metric's name.
    lr : float
        The rate of the epoch's first step.
    """

    number: int
    losses: dict[str, float]
    metrics: dict[str, float]
    lr: float


class Callbacks:
    def __init__(self, paths: Sequence[str]) -> None:
        self._functions = [(path, import_class(path)) for path in paths]

    def ask_to_stop(self, number: int, line: Mapping[str, float]) -> bool:
        """Calls them all, also after one has said yes."""
        losses = {part: line[f"{part}_loss"] for part in ("train", "valid") if f"{part}_loss" in line}
        valid = {name.removeprefix("valid_"): value for name, value in line.items() if name.startswith("valid_")}
        epoch, stops = Epoch(number, losses, valid, line["lr"]), False
        for path, function in self._functions:
            with blamed_on(f"The callback {path}"):
                stops |= bool(function(epoch))
        return stops
