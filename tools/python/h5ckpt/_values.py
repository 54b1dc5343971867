"""Numbers, texts and lists of them as tensors, by docs/outlines.md, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._dtypes import Array
from ._literals import decode_text, has_surrogates, in_order
from ._memory import Memory, memory_of_copy, memory_of_texts
from ._outline import LISTS, Kind

PYTHON = Kind("python")
SCALAR_TYPES: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
LARGEST_EXACT = 2**53
# How much wider than its texts a file may declare an array of fixed width.
PADDING_BYTES, PADDING_FACTOR = 1 << 26, 1024


def plain_type(value: object) -> type:
    """The builtin type of a number or a text, such as int for an IntEnum; else the value's own."""
    kind = type(value)
    if kind in SCALAR_TYPES or isinstance(value, np.generic):
        return kind
    return next((base for base in (*SCALAR_TYPES, str, bytes) if isinstance(value, base)), kind)


def items_of_list(value: Any) -> Sequence[Any]:
    return in_order(value) if isinstance(value, set | frozenset) else value


def memory_of_scalar(value: Any) -> Memory | None:
    if isinstance(value, np.generic):
        if isinstance(value, str | bytes):
            return memory_of_texts([value], (), Kind("scalar"))
        return memory_of_copy(np.array(value), Kind("scalar"))
    kind = plain_type(value)
    if kind is int and not -(2**63) <= value < 2**63:
        if 0 <= value < 2**64:
            return memory_of_copy(np.array(value, np.uint64), PYTHON)
        return memory_of_texts([hex(value)], (), Kind("int"))
    if kind in (str, bytes):
        return memory_of_texts([value], (), Kind("str" if kind is str and has_surrogates(value) else ""))
    return memory_of_copy(np.array(value, SCALAR_TYPES[kind]), PYTHON) if kind in SCALAR_TYPES else None


def memory_of_list(items: Sequence[Any], types: set[type], kind: Kind) -> Memory | None:
    """None unless one dtype holds all items exactly."""
    if types == {str}:
        return memory_of_texts(list(items), (len(items),), kind)
    if types == {int, float}:
        if any(isinstance(item, int) and abs(item) > LARGEST_EXACT for item in items):
            return None
        ints = "".join("i" if isinstance(item, int) else "f" for item in items)
        return memory_of_copy(np.array(items, np.float64), kind._replace(ints=ints))
    if types in ({bool}, {float}) or (types == {int} and -(2**63) <= min(items) <= max(items) < 2**63):
        return memory_of_copy(np.array(items, SCALAR_TYPES[next(iter(types))]), kind)
    return None


def texts_of(encoded: list[bytes], is_bytes: bool, kind: Kind) -> list[Any]:
    """Strs, or bytes if asked or if any is not UTF-8."""
    try:
        return (
            encoded
            if is_bytes
            else list(map(bytes.decode if kind.name in ("", "torch") else decode_text, encoded))
        )
    except UnicodeDecodeError:
        return encoded


def object_array(texts: list[Any], shape: tuple[int, ...]) -> Array:
    return np.array(texts, object).reshape(shape)


def text_array(texts: list[Any], shape: tuple[int, ...], dtype: str) -> Array:
    """Of objects, unless the dtype suits the texts. A fixed width grows to hold them."""
    array, is_bytes = object_array(texts, shape), any(isinstance(text, bytes) for text in texts)
    if (
        dtype == "T"
        and not is_bytes
        and hasattr(np.dtypes, "StringDType")
        and not has_surrogates("".join(texts))
    ):
        return array.astype("T")
    if dtype[1:2] not in ("S", "U") or (texts and is_bytes != (dtype[1] == "S")):
        return array
    width = max([int(dtype[2:]), *map(len, texts)])
    is_modest = width * len(texts) <= PADDING_BYTES + PADDING_FACTOR * sum(map(len, texts))
    return array.astype(f"{dtype[:2]}{width}") if is_modest else array


def value_of_texts(texts: list[Any], shape: tuple[int, ...], kind: Kind) -> Any:
    if kind.name in LISTS and len(shape) == 1:
        return LISTS[kind.name](texts)
    if shape or kind.dtype:
        array = text_array(texts, shape, kind.dtype)
        if kind.order and sorted(kind.order) == list(range(len(shape))):
            return array.transpose(kind.order).copy().transpose(np.argsort(kind.order))
        return array
    if kind.name == "scalar":
        return np.str_(texts[0]) if isinstance(texts[0], str) else np.bytes_(texts[0])
    try:
        return int(texts[0], 0) if kind.name == "int" else texts[0]
    except ValueError:
        return texts[0]


def numbers_of(array: Array, ints: str) -> list[Any]:
    numbers: list[Any] = array.tolist()
    if len(ints) != len(numbers):
        return numbers
    return [
        int(number) if letter == "i" and isinstance(number, float) and number.is_integer() else number
        for number, letter in zip(numbers, ints, strict=True)
    ]


def value_of_numbers(array: Array, kind: Kind) -> Any:
    """The array itself unless the kind suits it and is no array's."""
    if kind.name in LISTS and array.ndim == 1:
        return LISTS[kind.name](numbers_of(array, kind.ints))
    if kind.name in ("python", "scalar") and not array.ndim:
        return array.item() if kind.name == "python" else array[()]
    return array
