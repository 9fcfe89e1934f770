"""Replays a training step as a CUDA graph, because launching its small kernels takes longer than they run."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

# Libraries set themselves up during the first calls, which a capture must not see.
N_WARM_UPS = 3
_CAPTURING = threading.Lock()


def can_replay(device: torch.device) -> bool:
    return device.type == "cuda"


@contextmanager
def undisturbed() -> Iterator[None]:
    """A process may make one capture at a time, and it fails if the garbage collector frees an older graph."""
    with _CAPTURING:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


class Replayed:
    """A function of tensors of fixed sizes that changes other tensors only in place and never waits for the device."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._inputs: Sequence[Tensor] = ()
        self._n_calls = 0
        self.capture_failed = False

    def __call__(self, *inputs: Tensor) -> Tensor:
        with torch.cuda.device(inputs[0].device):
            return self._call(inputs)

    def _call(self, inputs: Sequence[Tensor]) -> Tensor:
        if not self._inputs or inputs[0].shape != self._inputs[0].shape:
            self._inputs = [torch.empty_like(tensor, memory_format=torch.contiguous_format) for tensor in inputs]
            # Graphs must not share a stream: freeing one frees the stream's cuBLAS workspace under the others.
            self._stream = torch.cuda.Stream(inputs[0].device)  # type: ignore[no-untyped-call]
            self._n_calls = 0
        for static, tensor in zip(self._inputs, inputs, strict=True):
            static.copy_(tensor)
        self._n_calls += 1
        if self._n_calls <= N_WARM_UPS:
            return self._warm_up()
        if self._n_calls == N_WARM_UPS + 1:
            self._capture()
        self._graph.replay()
        return self._output.clone()

    def _warm_up(self) -> Tensor:
        """A real step, on the stream that will be captured."""
        main = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            self._output = self._function(*self._inputs)
        main.wait_stream(self._stream)
        return self._output.clone()

    def _capture(self) -> None:
        """Record the kernels without running them."""
        self._graph = torch.cuda.CUDAGraph()
        # Other threads may be using the device for work of their own.
        recording = torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local")
        self.capture_failed = True
        # After a failure, `recording` alone would not put the current stream back.
        with undisturbed(), torch.cuda.stream(self._stream), recording:
            self._output = self._function(*self._inputs)
        self.capture_failed = False
