"""Reading a file's tensors into new arrays."""

import ctypes
import operator
from collections.abc import Collection
from ctypes import c_uint64
from typing import Any

import numpy as np

from ._catalog import Entry
from ._dtypes import TORCH_NAMES, Framework, new_bits, view_bits
from ._errors import Error
from ._graph import Graph
from ._memory import Memory, new_strings, read_strings
from ._native import ALLOW_UNUSED, Owned, RestoreOptions, Target, library
from ._restore import restore_graph
from ._transfer import interruptibly


class NewArray(Memory):
    """Room for an entry, or for a box of it with the given extent."""

    def __init__(self, entry: Entry, extent: tuple[int, ...] | None = None) -> None:
        self.entry, self.dtype, shape = entry, entry.dtype or "", entry.shape
        extent = shape if extent is None else extent
        size = library.dtype_size(library.entry_dtype(entry.pointer))
        self.bits = new_strings(extent) if self.dtype == "string" else new_bits(extent, size)
        super().__init__(self.bits, self.dtype, self.bits.ctypes.data, shape)

    def value(self, framework: Framework) -> Any:
        if self.dtype != "string":
            return view_bits(self.bits, self.dtype, framework)
        texts = read_strings(self.bits, self.entry.is_bytes)
        return texts if texts.ndim else texts.item()


def require_readable(file: Owned, entries: Collection[Entry], hint: str = "") -> None:
    """Has the library say why, for each that is not, before any memory is taken for the others."""
    errors = []
    for entry in entries:
        dtype = library.entry_dtype(entry.pointer) or library.dtype_from_name(b"u8")
        if entry.problem is not None:
            try:
                library.call("read_range", file, entry.key, dtype, None, c_uint64(0), c_uint64(0), None)
            except Error as error:
                errors.append(error)
        elif entry.dtype not in TORCH_NAMES and entry.dtype != "string":
            errors.append(Error(f"{entry.key!r}: this package predates {entry.dtype}", "H5CKPT_ERR_TOO_NEW"))
    if errors:
        raise Error("\n".join(map(str, errors)) + hint, errors[0].status)


def read_entries(file: Owned, entries: Collection[Entry], framework: Framework) -> dict[Entry, Any]:
    """In one transfer. Tied entries get one array."""
    require_readable(file, entries, "\nLeave out what cannot be read with exclude=[...].")
    first_of: dict[int, Entry] = {}
    stored = {e: first_of.setdefault(library.entry_tied_to(e.pointer) or e.pointer, e) for e in entries}
    arrays = {entry: NewArray(entry) for entry in first_of.values()}
    graph, targets = Graph(), dict[int, Target]()
    for entry, array in arrays.items():
        if entry.node not in targets:
            node_id = library.node_id(entry.node)
            targets[entry.node] = Target(node_id, library.child(graph.root, b"%d" % node_id))
        graph.bind(targets[entry.node].node, entry.name, array)
    if targets:
        restore_graph(file, graph, RestoreOptions(flags=ALLOW_UNUSED), list(targets.values()))
    values = {entry: array.value(framework) for entry, array in arrays.items()}
    return {entry: values[first] for entry, first in stored.items()}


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


def read_slice(file: Owned, entry: Entry, index: Any, framework: Framework) -> Any:
    require_readable(file, [entry])
    box, within = split_index(index, entry.shape)
    array, options, key = NewArray(entry, tuple(map(len, box))), RestoreOptions(), entry.key
    if array.bits.shape != entry.shape:
        array.description.offset = (c_uint64 * len(box))(*(axis.start for axis in box))
        array.description.extent = (c_uint64 * len(box))(*map(len, box))
    interruptibly(
        lambda: library.call(
            "read_tensor", file, key, ctypes.byref(array.description), ctypes.byref(options)
        ),
        options,
    )
    taken = array.bits[within]
    # An array counts as contiguous whatever the stride of an axis of one, but PyTorch refuses a negative one.
    in_order = taken.size == array.bits.size and min(taken.strides, default=0) >= 0
    array.bits = taken if in_order else taken.copy()
    return array.value(framework)
