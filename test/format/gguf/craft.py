"""Writes GGUF files field by field. usage: craft.py STATEMENTS"""

import struct
import sys
from pathlib import Path

ORDER = "<"


def pack(layout, *values):
    return struct.pack(ORDER + layout, *values)


def string(text):
    return pack("Q", len(text)) + text.encode()


def pair(key, kind, value):
    return string(key) + pack("I", kind) + value


def gguf(tensors=(), pairs=(), path="m.gguf", version=3):
    """A tensor is (name, dimensions with the fastest first, type, bytes)."""
    head, data = b"GGUF" + pack("IQQ", version, len(tensors), len(pairs)) + b"".join(pairs), b""
    for name, dimensions, kind, values in tensors:
        head += string(name) + pack(f"I{len(dimensions)}QIQ", len(dimensions), *dimensions, kind, len(data))
        data += values + bytes(-len(values) % 32)
    Path(path).write_bytes(head + bytes(-len(head) % 32) + data)


def split(number, names, count=2, total=2):
    pairs = [pair("split.no", 2, pack("H", number)), pair("split.count", 2, pack("H", count))]
    pairs.append(pair("split.tensors.count", 5, pack("i", total)))
    gguf([(name, [1], 0, pack("f", 1)) for name in names], pairs, f"m-0000{number + 1}-of-00002.gguf")


exec(sys.argv[1])  # noqa: S102
