"""The NumPy backend: gradients derived by hand."""

from tercet.trainers.backends.numpy.linear import LinearEngine
from tercet.trainers.contract import Engine, Job


def devices() -> list[str]:
    return []


def create_engine(job: Job, device: str) -> Engine:
    if not job.shape.hidden and not job.shape.n_embedded:
        return LinearEngine(job)
    # Loading numba takes longer than training most linear models.
    from tercet.trainers.backends.numpy.engine import NetworkEngine

    return NetworkEngine(job)
