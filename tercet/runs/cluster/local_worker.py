"""`dask worker` as a program that cannot outlive its parent, even one that is killed."""

import os
import sys
import threading

from distributed.cli.dask_worker import main


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # a pipe into which nothing is written
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    main()
