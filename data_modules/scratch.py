"""Temporary files for what does not fit in memory."""

import os
import shutil
import tempfile
import weakref
from io import BufferedRandom

from tercet.errors import StorageError


def scratch_file(owner: object, n_bytes: int) -> BufferedRandom:
    """It lasts as long as its owner. It has no name, so the system removes it however the process ends."""
    # /tmp is often memory itself, and /var/tmp is not.
    folder = "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise StorageError(
            f"The table does not fit in trainer.max_memory, and needs {n_bytes / 1e9:.1f} GB of disk, but "
            f"{folder} has {free / 1e9:.1f} GB free. Name another folder in the environment variable TMPDIR."
        )
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file
