"""Numbers, texts and lists of them as arrays, by the rules of the PyTorch reader, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._dtypes import Array

SCALAR_TYPES: dict[type, type] = {
    bool: np.bool_,
    int: np.int64,
    float: np.float64,
    complex: np.complex128,
    str: object,
    bytes: object,
}
LIST_TYPES: dict[frozenset[type | None], type] = {
    frozenset({bool}): np.bool_,
    frozenset({int}): np.int64,
    frozenset({float}): np.float64,
    frozenset({int, float}): np.float64,
    frozenset({str}): object,
}


def scalar_type(value: object) -> type | None:
    if isinstance(value, np.generic):
        return None
    return next((kind for kind in SCALAR_TYPES if isinstance(value, kind)), None)


def like(original: Sequence[Any], items: list[Any]) -> Any:
    """A list or tuple of the original's own type, which may be a named tuple."""
    make: Callable[[list[Any]], Any] = getattr(original, "_make", type(original))
    return make(items)


def as_array(value: Any) -> Array | None:
    """A new array for a value that has no memory to bind; None for anything else."""
    if isinstance(value, np.generic | np.ndarray):
        if value.dtype.kind in "SUT":
            return np.array(value.tolist(), object).reshape(value.shape)
        return np.array(value) if isinstance(value, np.generic) else None
    if isinstance(value, list | tuple):
        dtype = LIST_TYPES.get(frozenset(map(scalar_type, value)))
        if dtype is np.int64 and not -(2**63) <= min(value) <= max(value) < 2**63:
            raise OverflowError("an int of the list does not fit in i64")
        return None if dtype is None else np.array(value, dtype)
    kind = scalar_type(value)
    if kind is int and not -(2**63) <= value < 2**63:
        if not 0 <= value < 2**64:
            raise OverflowError("the int does not fit in 64 bits")
        return np.array(value, np.uint64)
    return None if kind is None else np.array(value, SCALAR_TYPES[kind])


def from_array(array: Array, original: Any) -> Any:
    """The reverse. A text array is filled, or made anew if the restored texts are too long for it."""
    if isinstance(original, np.ndarray):
        texts = array.astype(original.dtype.char)
        if texts.itemsize > original.itemsize or not original.flags.writeable:
            return texts
        original[...] = texts
        return original
    if isinstance(original, np.generic):
        return array[()]
    return like(original, array.tolist()) if array.ndim else array.item()
