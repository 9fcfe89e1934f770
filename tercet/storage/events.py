"""TensorBoard's event records, built from its protos alone: its writers would load TensorFlow."""

import struct
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from google_crc32c import value as crc32c
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.histogram_pb2 import HistogramProto
from tensorboard.compat.proto.types_pb2 import DT_STRING
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from tercet.data_modules.table import Array

N_BUCKETS = 30


def file_header() -> bytes:
    return _record(Event(wall_time=time.time(), file_version="brain.Event:2"))


def scalars(first_step: int, columns: Mapping[str, Sequence[float]]) -> bytes:
    """One record for each step, with a value for each tag."""
    event = Event(wall_time=time.time())
    slots = [event.summary.value.add(tag=tag) for tag in columns]
    messages = []
    for step, row in enumerate(zip(*columns.values(), strict=True), first_step):
        event.step = step
        for slot, value in zip(slots, row):  # noqa: B905  the check would double the time of this loop
            slot.simple_value = value
        messages.append(event.SerializeToString())
    return _records(messages)


def histograms(step: int, arrays: Mapping[str, Array]) -> bytes:
    event = Event(wall_time=time.time(), step=step)
    for tag, array in arrays.items():
        values = array.astype(np.float64).ravel()
        low, high = values.min(), values.max()
        if not max(-low, high) < 1e30:
            continue
        width = (high - low) / N_BUCKETS or 1.0
        counts = np.bincount(np.minimum((values - low) / width, N_BUCKETS - 1).astype(np.intp))
        histogram = HistogramProto(
            min=low,
            max=high,
            num=len(values),
            sum=values.sum(),
            sum_squares=np.square(values).sum(),  # BLAS would leave threads spinning on the cores that train
            bucket_limit=(low + width * np.arange(1, len(counts) + 1)).tolist(),
            bucket=counts.tolist(),
        )
        event.summary.value.add(tag=tag, histo=histogram)
    return _record(event)


def text(tag: str, content: str) -> bytes:
    """Indented, so that TensorBoard's Markdown shows it as it is."""
    event = Event(wall_time=time.time())
    value = event.summary.value.add(tag=tag)
    value.metadata.plugin_data.plugin_name = "text"
    value.tensor.dtype = DT_STRING
    value.tensor.string_val.append("".join(f"    {line}\n" for line in content.splitlines()).encode("utf-8", "replace"))
    return _record(event)


def image(tag: str, step: int, png: bytes) -> bytes:
    width, height = struct.unpack_from(">II", png, 16)
    event = Event(wall_time=time.time(), step=step)
    event.summary.value.add(tag=tag, image={"width": width, "height": height, "encoded_image_string": png})
    return _record(event)


def hyperparameters(values: Mapping[str, Any]) -> bytes:
    """A run's row in the HParams tab. Its metrics are the run's scalars."""
    content = HParamsPluginData(version=0)
    content.session_start_info.start_time_secs = time.time()
    for key, value in values.items():
        entry = content.session_start_info.hparams[key]
        if type(value) in (int, float):
            entry.number_value = value
        else:
            entry.string_value = "null" if value is None else str(value).encode("utf-8", "replace").decode()
    event = Event(wall_time=time.time())
    plugin = event.summary.value.add(tag="_hparams_/session_start_info").metadata.plugin_data
    plugin.plugin_name, plugin.content = "hparams", content.SerializeToString()
    return _record(event)


def _record(event: Any) -> bytes:
    return _records([event.SerializeToString()])


def _records(messages: list[bytes]) -> bytes:
    """Each message after its length, and each of the two followed by its checksum."""
    pieces = [b""] * (3 * len(messages))
    pieces[0::3], pieces[1::3], pieces[2::3] = map(_header, map(len, messages)), messages, _checksums(messages)
    return b"".join(pieces)


@lru_cache(maxsize=256)
def _header(n_bytes: int) -> bytes:
    length = struct.pack("<Q", n_bytes)
    return length + _checksums([length])[0]


def _checksums(messages: list[bytes]) -> list[bytes]:
    crcs = np.fromiter(map(crc32c, messages), np.uint32, len(messages))
    return list(((crcs >> 15 | crcs << 17) + 0xA282EAD8).astype("<u4").view("V4").tolist())
