"""A process that trains for another cannot outlive it, so that a resume finds nobody still writing."""

import os
import sys
import threading


def end_with_parent() -> None:
    """The parent holds this process's input, a pipe into which it writes nothing. However it ends, that closes."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
