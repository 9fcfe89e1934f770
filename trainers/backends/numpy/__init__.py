"""The NumPy backend: gradients derived by hand."""

from tercet.trainers.backends.numpy.linear import LinearEngine
from tercet.trainers.contract import Engine, Job


def devices() -> list[str]:
    return []


def create_engine(job: Job, device: str) -> Engine:
    return LinearEngine(job)
