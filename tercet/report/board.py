"""A run's pictures in TensorBoard. They have an events file of their own, so that they can be replaced."""

import time
from collections.abc import Mapping
from pathlib import Path

from tercet.storage import events
from tercet.storage.folder import write_file, writing
from tercet.storage.logbook import events_file


def replace_images(folder: Path, step: int, images: Mapping[str, bytes]) -> None:
    """Under a new name each time, because a TensorBoard that is running never reads a file twice."""
    if not (scalars := events_file(folder)):
        return
    earlier = list(scalars.parent.glob("events.out.tfevents.*.pictures"))
    records = [events.image(f"report/{tag}", step, png) for tag, png in images.items()]
    file = scalars.with_name(f"{scalars.name}.{time.time_ns()}.pictures")
    write_file(file, b"".join([events.file_header(), *records]))
    for stale in earlier:
        with writing(stale):
            stale.unlink(missing_ok=True)
