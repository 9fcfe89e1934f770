"""A process that trains for another cannot outlive it, so that a resume finds nobody still writing."""

import os
import sys
import threading


def end_with_parent() -> None:
    """The parent holds this process's input, a pipe into which it writes nothing. However it ends, that closes."""
    # On Windows, a thread that waits on standard input blocks the loading of libraries such as OpenBLAS. So the pipe
    # gets another descriptor, and standard input becomes the null device.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
