"""A fitted encoding as bytes. The trials of a sweep share one, so it is packed and unpacked once for all."""

import hashlib
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import orjson
import safetensors.numpy

from tercet.data_modules.encoding.saved import SavedEncoding
from tercet.storage.structures import Packer, Unpacker


class PackedEncoding(NamedTuple):
    content: bytes  # safetensors
    sha256: str


_packed: WeakKeyDictionary[SavedEncoding, PackedEncoding] = WeakKeyDictionary()
_unpacked: WeakValueDictionary[str, SavedEncoding] = WeakValueDictionary()


def pack_encoding(encoding: SavedEncoding) -> PackedEncoding:
    if encoding not in _packed:
        packer = Packer()
        index = orjson.dumps(packer.pack(encoding, "encoding"), option=orjson.OPT_SERIALIZE_NUMPY)
        content = safetensors.numpy.save(packer.tensors | {"index": np.frombuffer(index, np.uint8)})
        _packed[encoding] = PackedEncoding(content, hashlib.sha256(content).hexdigest())
    return _packed[encoding]


def unpack_encoding(content: bytes, sha256: str) -> SavedEncoding:
    """Equal content gives the same object, so that resumed trials share their encoded rows again."""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError("its checksum is wrong")
    if (encoding := _unpacked.get(sha256)) is None:
        tensors = safetensors.numpy.load(content)
        index = orjson.loads(tensors["index"].tobytes())
        encoding = _unpacked[sha256] = Unpacker(tensors).unpack(index, "encoding", SavedEncoding)
    return encoding
