"""TensorBoard's event records, built from its protos alone: its writers would load TensorFlow."""

import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from google_crc32c import value as crc32c
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.histogram_pb2 import HistogramProto
from tensorboard.compat.proto.types_pb2 import DT_FLOAT, DT_STRING
from tensorboard.plugins.hparams.api_pb2 import STATUS_FAILURE, STATUS_SUCCESS
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData

from tercet.data_modules.table import Array

N_BUCKETS = 30
N_THRESHOLDS = 201
HISTOGRAM_GROUP = "weights/"
HEADER_BYTES, CHECKSUM_BYTES = 12, 4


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
    for name, array in arrays.items():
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
        event.summary.value.add(tag=HISTOGRAM_GROUP + name, histo=histogram)
    return _record(event)


def histograms_before(step: int, content: bytes) -> bytes:
    """Those records of an events file that hold histograms of earlier steps, and are not damaged."""
    kept = []
    for message, record in _split(content):
        if HISTOGRAM_GROUP.encode() in message and _records([message]) == record:
            event = Event.FromString(message)
            if event.step < step and event.summary.value[0].HasField("histo"):
                kept.append(record)
    return b"".join(kept)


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


def precision_recall(
    tag: str, step: int, note: str, positive: Array, probability: Array, weight: Array | None
) -> bytes:
    """The curve at evenly spaced thresholds from 0 to 1, as the PR Curves tab wants it."""
    buckets = (np.nan_to_num(probability) * (N_THRESHOLDS - 1)).astype(np.intp)
    # The rows at or above each threshold, of the negatives and of the positives.
    counts = np.bincount(buckets + N_THRESHOLDS * positive, weight, 2 * N_THRESHOLDS).reshape(2, -1)
    false, true = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
    precision, recall = true / np.maximum(true + false, 1e-300), true / max(true[0], 1e-300)
    curve = np.array([true, false, false[0] - false, true[0] - true, precision, recall], dtype="<f4")
    event = Event(wall_time=time.time(), step=step)
    value = event.summary.value.add(tag=_valid_text(tag))
    value.metadata.summary_description = note
    value.metadata.plugin_data.plugin_name = "pr_curves"
    value.metadata.plugin_data.content = PrCurvePluginData(num_thresholds=N_THRESHOLDS).SerializeToString()
    value.tensor.dtype, value.tensor.tensor_content = DT_FLOAT, curve.tobytes()
    for size in curve.shape:
        value.tensor.tensor_shape.dim.add(size=size)
    return _record(event)


def session_start(name: str, settings: Mapping[str, float | str]) -> bytes:
    """A run's row in the HParams tab. Its metrics are the run's scalars."""
    content = HParamsPluginData()
    start = content.session_start_info
    start.group_name, start.start_time_secs = _valid_text(name), time.time()
    for key, value in settings.items():
        if isinstance(value, str):
            start.hparams[key].string_value = _valid_text(value)
        else:
            start.hparams[key].number_value = value
    return _session_record("session_start_info", content)


def session_end(succeeded: bool) -> bytes:
    status = STATUS_SUCCESS if succeeded else STATUS_FAILURE
    content = HParamsPluginData(session_end_info={"status": status, "end_time_secs": time.time()})
    return _session_record("session_end_info", content)


def _session_record(tag: str, content: Any) -> bytes:
    event = Event(wall_time=time.time())
    value = event.summary.value.add(tag=f"_hparams_/{tag}")
    value.metadata.plugin_data.plugin_name, value.metadata.plugin_data.content = "hparams", content.SerializeToString()
    return _record(event)


def _valid_text(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which a proto refuses."""
    return text.encode("utf-8", "replace").decode()


def _split(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each message of an events file, and its whole record."""
    start = 0
    while start + HEADER_BYTES <= len(content):
        end = start + HEADER_BYTES + struct.unpack_from("<Q", content, start)[0]
        yield content[start + HEADER_BYTES : end], content[start : end + CHECKSUM_BYTES]
        start = end + CHECKSUM_BYTES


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
