"""Reading a part of one tensor, by a NumPy index."""

import operator
from typing import Any

import numpy as np

from . import _native
from ._dtypes import BITS, Framework
from ._options import options_of
from ._outline import Kind
from ._read import Entry, Reader


def split_index(index: Any, shape: tuple[int, ...]) -> tuple[list[range], tuple[Any, ...]]:
    """The box that holds what a NumPy index takes, and the index that takes it from the box."""
    items = index if isinstance(index, tuple) else (index,)
    for item in items:
        if isinstance(item, bool) or not (
            item is None or item is ... or isinstance(item, slice | int | np.integer)
        ):
            raise TypeError(f"a tensor in a file takes ints, slices, ... and None, not {type(item).__name__}")
    spare_axes = len(shape) - sum(item is not None and item is not ... for item in items)
    if spare_axes < 0 or items.count(...) > 1:
        raise IndexError(f"too many indices for the shape {shape}")
    gap = items.index(...) if ... in items else len(items)
    box: list[range] = []
    within: list[Any] = []
    for item in (*items[:gap], *[slice(None)] * spare_axes, *items[gap + 1 :]):
        if item is None:
            within.append(None)
            continue
        size = shape[len(box)]
        if isinstance(item, slice):
            taken = range(size)[item]
            box.append(range(min(taken[0], taken[-1]), max(taken[0], taken[-1]) + 1) if taken else range(0))
            within.append(slice(None, None, taken.step))
        elif -size <= operator.index(item) < size:
            box.append(range(size)[item:][:1])
            within.append(0)
        else:
            raise IndexError(f"index {item} is out of bounds for axis {len(box)} of the shape {shape}")
    return box, (*within, ...)


def read_slice(file: "_native.File", handle: int, index: Any, framework: Framework) -> Any:
    reader, entry = Reader(file, framework), Entry.at(file, handle)
    reader.require_readable([handle])
    box, within = split_index(index, entry.shape)
    bits = np.zeros(tuple(map(len, box)), BITS[entry.dtype])
    extent = () if bits.shape == entry.shape else bits.shape
    _native.read_box(file, handle, bits, tuple(axis.start for axis in box), extent, options_of())
    taken = bits[within]
    # An array counts as contiguous whatever the stride of an axis of one, but PyTorch refuses a negative one.
    in_order = taken.size == bits.size and min(taken.strides, default=0) >= 0
    return reader.value_of(handle, taken if in_order else taken.copy(), entry.dtype, Kind())
