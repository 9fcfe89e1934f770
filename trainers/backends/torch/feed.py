"""Brings rows to the device: from a resident copy of the table or, if that would not fit, from the host in chunks."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from tercet.data_modules.table import Array
from tercet.trainers.contract import Job

# How many numbers are gathered at a time: what the cache holds, or what makes a transfer worth its start.
CPU_CHUNK, GPU_CHUNK = 2**18, 2**24


def fits(n_bytes: int, device: torch.device) -> bool:
    """Whether this much leaves half of the device's free memory for the work."""
    if device.type == "cuda":
        # The driver counts as taken what PyTorch merely keeps from earlier stacks.
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return n_bytes < (torch.cuda.mem_get_info(device)[0] + cached) / 2
    if device.type == "mps":
        return n_bytes < torch.mps.recommended_max_memory() / 2
    return True


def resident(arrays: list[Array], device: torch.device) -> list[Tensor]:
    """On the device if they fit there, and else on the host."""
    home = device if fits(sum(array.nbytes for array in arrays), device) else torch.device("cpu")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # it is only read
        return [torch.from_numpy(np.ascontiguousarray(array)).to(home) for array in arrays]


class Feed:
    def __init__(self, job: Job, device: torch.device) -> None:
        self._device = device
        self.chunk_size = CPU_CHUNK if device.type == "cpu" else GPU_CHUNK
        self._x, self._y = resident([job.x, job.y], device)
        self._kept: tuple[Array, list[tuple[Tensor, Tensor]]] | None = None

    def gather(self, rows: Array) -> tuple[Tensor, Tensor]:
        """The x (..., d_in) and y of rows of any shape."""
        indices = self._send(torch.from_numpy(rows.flatten()), self._x.device)
        x, y = (self._send(table.index_select(0, indices), self._device) for table in (self._x, self._y))
        return x.view(*rows.shape, x.shape[1]), y.view(rows.shape)

    def batches(self, rows: Array) -> Iterator[tuple[Tensor, Tensor]]:
        """The x and y of each step, without end, for rows (E or 1, S, ..., B)."""
        n_steps = max(1, self.chunk_size // (rows[0, 0].size * (self._x.shape[1] + 1)))
        steps = rows.reshape(-1, *rows.shape[2:])
        if len(steps) <= n_steps:
            # Full-batch training asks for the same rows in every plan.
            if self._kept is None or not np.array_equal(self._kept[0], steps):
                self._kept = steps.copy(), list(self._unstack(steps))
            return cycle(self._kept[1])
        starts = cycle(range(0, len(steps), n_steps))
        return (batch for start in starts for batch in self._unstack(steps[start : start + n_steps]))

    def _unstack(self, steps: Array) -> Iterable[tuple[Tensor, Tensor]]:
        return zip(*self.gather(steps), strict=True)

    @staticmethod
    def _send(tensor: Tensor, device: torch.device) -> Tensor:
        if tensor.is_cpu and device.type == "cuda":
            # Only a copy from pinned memory lets the host go on without waiting.
            return tensor.pin_memory().to(device, non_blocking=True)
        return tensor.to(device)
