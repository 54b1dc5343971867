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


def gguf(tensors=(), pairs=(), path="m.gguf", version=3, alignment=32):
    """A tensor is (name, dimensions with the fastest first, type, bytes)."""
    head, data = b"GGUF" + pack("IQQ", version, len(tensors), len(pairs)) + b"".join(pairs), b""
    for name, dimensions, kind, values in tensors:
        head += string(name) + pack(f"I{len(dimensions)}QIQ", len(dimensions), *dimensions, kind, len(data))
        data += values + bytes(-len(values) % alignment)
    Path(path).write_bytes(head + bytes(-len(head) % alignment) + data)


def split(number, names, count=2, total=2, alignment=32, values=(1,)):
    """Only the first split states its alignment."""
    pairs = [pair("split.no", 2, pack("H", number)), pair("split.count", 2, pack("H", count))]
    pairs.append(pair("split.tensors.count", 5, pack("i", total)))
    pairs += [pair("general.alignment", 4, pack("I", alignment))] * (number == 0)
    tensors = [(name, [len(values)], 0, pack(f"{len(values)}f", *values)) for name in names]
    gguf(tensors, pairs, f"m-0000{number + 1}-of-00002.gguf", alignment=alignment)


exec(sys.argv[1])  # noqa: S102
