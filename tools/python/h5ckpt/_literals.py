"""Keys and other small values as JSON, by docs/outlines.md."""

import re
import struct
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
MAPPINGS: dict[str, Any] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
SCALAR_TYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|c8|c16|[SU]\d{1,4})")


def encode_text(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decode_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def has_surrogates(text: str) -> bool:
    return not text.isascii() and re.search("[\ud800-\udfff]", text) is not None


def in_order(items: Iterable[Any]) -> list[Any]:
    """A set's items, in an order that does not change from run to run."""
    return sorted(
        items, key=lambda item: (type(item).__name__, item if type(item) in (int, str) else repr(item))
    )


def literal_of(value: Any) -> Any:
    kind = type(value)
    name = kind.__name__
    if value is None or kind is bool or (kind is int and -(2**63) <= value < 2**63):
        return value
    if kind is str:
        return {"str": encode_text(value).hex()} if has_surrogates(value) else value
    if kind is list:
        return list(map(literal_of, value))
    if kind is SEQUENCES.get(name):
        return {name: list(map(literal_of, value if kind is tuple else in_order(value)))}
    if kind is MAPPINGS.get(name):
        return {name: [[literal_of(key), literal_of(item)] for key, item in value.items()]}
    if kind is int:
        return {name: hex(value)}
    if kind in (float, complex, bytes):
        return {name: (value if kind is bytes else np.array(value).tobytes()).hex()}
    if isinstance(value, np.generic) and SCALAR_TYPE.fullmatch((array := np.array(value)).dtype.str):
        return {"scalar": [array.dtype.str, array.tobytes().hex()]}
    raise TypeError(f"{value!r:.80} would not come back as a {name}")


def scalar_of(pair: list[str]) -> Any:
    if not SCALAR_TYPE.fullmatch(pair[0]):
        raise ValueError(pair[0])
    return np.frombuffer(bytes.fromhex(pair[1]), pair[0]).reshape(())[()]


READERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda text: int(text, 16),
    "float": lambda text: struct.unpack("<d", bytes.fromhex(text))[0],
    "complex": lambda text: complex(*struct.unpack("<2d", bytes.fromhex(text))),
    "bytes": bytes.fromhex,
    "str": lambda text: decode_text(bytes.fromhex(text)),
    "scalar": scalar_of,
}
# What a text that is not ours can raise.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, struct.error)


def value_of(literal: Any) -> Any:
    if isinstance(literal, list):
        return list(map(value_of, literal))
    if not isinstance(literal, dict):
        return literal
    if "_metadata" in literal:
        state_dict = value_of({"OrderedDict": literal["OrderedDict"]})
        state_dict._metadata = value_of(literal["_metadata"])
        return state_dict
    ((name, content),) = literal.items()
    if name in SEQUENCES:
        return SEQUENCES[name](map(value_of, content))
    if name in MAPPINGS:
        return MAPPINGS[name]({value_of(key): value_of(item) for key, item in content})
    return READERS[name](content)
