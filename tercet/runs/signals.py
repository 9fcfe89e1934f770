"""Lets training save a checkpoint before Ctrl-C or SIGTERM ends it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def deferring_signals() -> Iterator[threading.Event]:
    """The program's own handlers still run at once, but what they raise sets the event and waits for the block's end.

    A second such signal does not wait. A signal that is ignored, or whose handler returns, does not stop training.
    """
    interrupted = threading.Event()
    deferred: list[BaseException] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if on_main_thread}

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            if not callable(handler := earlier[signal.Signals(number)]):
                raise SystemExit(128 + number)  # the system's default, which is to end the process
            handler(number, frame)
        except BaseException as error:
            if interrupted.is_set():
                raise
            deferred.append(error)
            interrupted.set()

    replaced = [number for number, handler in earlier.items() if handler not in (signal.SIG_IGN, None)]
    for number in replaced:
        signal.signal(number, handle)
    try:
        yield interrupted
    finally:
        for number in replaced:
            if signal.getsignal(number) is handle:  # the program's handler may have installed another
                signal.signal(number, earlier[number])
    if deferred:
        raise deferred[0]
