"""The NumPy backend: gradients derived by hand."""

from tercet.trainers.backends.numpy.linear import LinearEngine
from tercet.trainers.backends.numpy.objective import create_objective
from tercet.trainers.contract import Engine, Job

__all__ = ["create_engine", "create_objective", "devices"]


def devices() -> list[str]:
    return []


def create_engine(job: Job, device: str) -> Engine:
    if not job.shape.hidden and not job.shape.n_embedded:
        return LinearEngine(job)
    # Loading numba takes longer than training most linear models.
    from tercet.trainers.backends.numpy.engine import NetworkEngine

    return NetworkEngine(job)
