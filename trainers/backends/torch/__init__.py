"""The PyTorch backend: ATen operations, forward and backward, and autograd for a user's own module."""

import re

import torch

from tercet.trainers.backends.torch.engine import TorchEngine
from tercet.trainers.backends.torch.objective import create_objective
from tercet.trainers.backends.torch.own import TorchOwnEngine
from tercet.trainers.contract import Engine, Job
from tercet.trainers.own.shape import OwnShape

__all__ = ["create_engine", "create_objective", "devices"]


def devices() -> list[str]:
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cuda = [f"cuda:{index}" for index in range(n_gpus) if _has_kernels(index)]
    return cuda + (["mps"] if torch.backends.mps.is_available() else [])


def _has_kernels(index: int) -> bool:
    """A binary (`sm_86`) runs on later cards of its major version, and source code (`compute_90`) on all later ones."""
    card = torch.cuda.get_device_capability(index)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))  # none for AMD's cards
    return not builds or any(
        (int(major), int(minor)) <= card and (form == "compute" or int(major) == card[0])
        for form, major, minor in builds
    )


def create_engine(job: Job, device: str) -> Engine:
    if isinstance(job.shape, OwnShape):
        return TorchOwnEngine(job, job.shape, torch.device(device))
    return TorchEngine(job, torch.device(device))
