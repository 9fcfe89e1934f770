"""The PyTorch backend: ATen operations, forward and backward, and autograd for a user's own module."""

import torch

from tercet.errors import ConfigError
from tercet.trainers.backends.torch.engine import TorchEngine
from tercet.trainers.backends.torch.objective import create_objective
from tercet.trainers.backends.torch.own import TorchOwnEngine
from tercet.trainers.contract import Engine, Job
from tercet.trainers.own.shape import OwnShape

__all__ = ["create_engine", "create_objective", "devices"]


def devices() -> list[str]:
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    return cuda + (["mps"] if torch.backends.mps.is_available() else [])


def create_engine(job: Job, device: str) -> Engine:
    if device == "mps" and job.x.dtype != "float32":
        raise ConfigError("device=mps has no float64. Use trainer.dtype=float32 or device=cpu.")
    if isinstance(job.shape, OwnShape):
        return TorchOwnEngine(job, job.shape, torch.device(device))
    return TorchEngine(job, torch.device(device))
