"""A worker's side of a spread run: it prepares the run as a resume would, and trains a portion of the members."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tercet.config.settings import Values
from tercet.config.validation import validate
from tercet.data_modules.table import Chunk
from tercet.errors import ConfigError
from tercet.runs.scheduler import stack_here
from tercet.runs.trial import PendingMember, Trial, same_inputs
from tercet.storage.checkpoint import Checkpoint
from tercet.sweeps.cluster.cancellation import StopIfCancelled
from tercet.sweeps.cluster.held import HeldTableCache, Outlines
from tercet.trainers.loop import AnyStack

PORTION = "portion"  # the name of a round's progress in its checkpoint


@dataclass(frozen=True, eq=False)
class Replica:
    values: Values
    outlines: Outlines


@dataclass(frozen=True, eq=False)
class Portion:
    members: list[tuple[str, int]]  # each one's fit, and its number in that
    checkpoint: bytes


class Round(NamedTuple):
    progress: bytes  # a checkpoint
    device: str


# These stay in the worker until it drops what was sent. If Dask moves that elsewhere, they are made again there.
_trials: WeakKeyDictionary[Replica, Trial] = WeakKeyDictionary()
_stacks: WeakKeyDictionary[Portion, tuple[AnyStack, list[PendingMember]]] = WeakKeyDictionary()


def train_round(
    end: int, rate_factors: list[float], portion: Portion, replica: Replica, *chunks: Chunk
) -> Round | None:
    """Up to epoch `end`. None if nobody waits for it any more.

    The `rate_factors` are those by which `trainer.max_seconds` squeezes a schedule.
    """
    watcher = StopIfCancelled()
    if portion not in _stacks:
        trial = _trial_at(portion.checkpoint, replica, chunks)
        pending = [
            PendingMember(trial, name, trial.fits[name].members[k], trial.progress[name][k])
            for name, k in portion.members
        ]
        _stacks[portion] = stack_here(trial.fits[pending[0].fit].kind, pending), pending
    stack, pending = _stacks[portion]
    for entry, factor in zip(pending, rate_factors, strict=True):
        if entry.member.schedule != "plateau":  # which sets its own
            entry.progress.rate_factor = factor
    while any(not entry.progress.ending and entry.progress.epoch < end for entry in pending):
        if watcher.is_cancelled:
            return None
        stack.step()
    stack.synchronise()
    progress = Checkpoint({PORTION: [entry.progress for entry in pending]})
    return Round(progress.to_bytes(), pending[0].trial.fits[pending[0].fit].chosen["device"])


def _trial_at(content: bytes, replica: Replica, chunks: tuple[Chunk, ...]) -> Trial:
    """The replica's trial, brought to this checkpoint and its stage."""
    checkpoint = Checkpoint.from_bytes(content)
    progress, expected = dict(checkpoint.progress), dict(checkpoint.input_means)
    if trial := _trials.get(replica):
        trial.checkpoint.take_over(checkpoint)
    else:
        config = validate(replica.values)
        dataset = HeldTableCache(replica.outlines, chunks).dataset(config)
        trial = _trials[replica] = Trial(config, dataset, checkpoint)
    trial.pending_members()
    trial.progress |= progress  # beginning a stage resets the members that have no epoch yet
    if not all(same_inputs(trial.checkpoint.input_means[name], means) for name, means in expected.items()):
        raise ConfigError(
            "cluster: a worker would give the networks other inputs than this machine does. "
            "Install the same versions of NumPy and LightGBM on both."
        )
    return trial
