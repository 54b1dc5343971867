"""Reading a file's tensors into new values."""

import functools
import importlib
from collections.abc import Mapping
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._dtypes import BITS, IN_NUMPY, STRING, Array, Framework, as_numpy, as_torch
from ._errors import Error
from ._options import options_of
from ._outline import BYTES_MARK, TORCH, Kind
from ._values import texts_of, value_of_numbers, value_of_texts

DEFAULT = Kind()


class Entry(NamedTuple):
    node: int
    name: str
    key: bytes
    dtype: int
    shape: tuple[int, ...]
    problem: str | None

    @staticmethod
    def at(file: "_native.File", handle: int) -> "Entry":
        return Entry(*_native.about_entry(file, handle))


def tie_copies(arrays: list[Array], dtypes: bytes, kinds: list[Kind]) -> None:
    """A flat format has a copy for each name of a tensor. One that has been edited since stays apart."""
    firsts: dict[object, Array] = {}
    for position, (bits, dtype, kind) in enumerate(zip(arrays, dtypes, kinds, strict=True)):
        if kind.tie:
            first = firsts.setdefault((kind.tie, dtype), bits)
            raw = f"V{bits.itemsize}"
            if first is not bits and np.array_equal(first.view(raw), bits.view(raw)):
                arrays[position] = first
            kinds[position] = kind._replace(tie=0)


class Reader:
    """Without a framework, each array has the one that it was saved from."""

    def __init__(self, file: "_native.File", framework: Framework | None, is_mapped: bool = False) -> None:
        self.file, self.framework, self.is_mapped = file, framework, is_mapped

    @functools.cached_property
    def torch(self) -> Any:
        """None if it is not installed."""
        try:
            return importlib.import_module("torch")
        except ModuleNotFoundError:
            return None

    def require_readable(self, handles: list[int], hint: str = "") -> None:
        """Has the library say why, for each that is not, before any memory is taken for the others."""
        errors = []
        for handle in _native.unreadable(self.file, handles):
            entry = Entry.at(self.file, handle)
            try:
                _native.refuse(self.file, entry.key, entry.dtype)
            except Error as error:
                errors.append(error)
        if errors:
            raise Error("\n".join(map(str, errors)) + hint, errors[0].status)

    def value_of(self, handle: int, bits: Array, dtype: int, kind: Kind) -> Any:
        if dtype == STRING:
            entry = Entry.at(self.file, handle)
            is_bytes = _native.metadata_text(self.file, entry.node, entry.name + BYTES_MARK) == "true"
            return value_of_texts(texts_of(_native.copy_strings(bits), is_bytes, kind), bits.shape, kind)
        if kind.name not in ("", "numpy", "torch"):
            value = value_of_numbers(as_numpy(bits, dtype), kind)
            if not isinstance(value, np.ndarray):
                return value
        if (self.framework or kind.name) == "torch" and self.torch:
            return as_torch(self.torch, bits, dtype)
        if kind.dtype and dtype in IN_NUMPY and kind.dtype == (swapped := bits.dtype.newbyteorder(">")).str:
            return bits.astype(swapped)
        return as_numpy(bits, dtype)

    def array_in_order(self, handle: int, order: tuple[int, ...]) -> Array | None:
        entry = Entry.at(self.file, handle)
        if sorted(order) != list(range(len(entry.shape))) or entry.dtype == STRING:
            return None
        return np.empty([entry.shape[axis] for axis in order], BITS[entry.dtype]).transpose(np.argsort(order))

    def read(self, handles: list[int], kinds: Mapping[int, Kind]) -> list[Any]:
        """In one transfer. Tied entries get one value."""
        self.require_readable(handles, "\nLeave out what cannot be read with exclude=[...].")
        chosen = list(map(kinds.get, handles, repeat(DEFAULT))) if kinds else []
        prepared = {
            handle: array
            for handle, kind in zip(handles, chosen, strict=False)
            if kind.order and (array := self.array_in_order(handle, kind.order)) is not None
        }
        arrays, dtypes, _strings = _native.read_entries(
            self.file, handles, np.ndarray, BITS, prepared, self.is_mapped, options_of()
        )
        if not kinds and self.framework != "torch" and IN_NUMPY.issuperset(dtypes):
            return arrays
        chosen = chosen or [DEFAULT] * len(handles)
        if any(map(attrgetter("tie"), chosen)):
            tie_copies(arrays, dtypes, chosen)
        torch = self.torch if self.framework != "numpy" and (self.framework or TORCH in chosen) else None
        plain = (TORCH, DEFAULT) if self.framework else (TORCH,)
        values, firsts = [], dict[int, tuple[Kind, Any]]()
        for handle, bits, dtype, kind in zip(handles, arrays, dtypes, chosen, strict=True):
            if (first := firsts.get(id(bits))) and first[0] == kind:
                value = first[1]
            elif torch and kind in plain and dtype != STRING:
                value = as_torch(torch, bits, dtype)
            else:
                value = self.value_of(handle, bits, dtype, kind)
            firsts.setdefault(id(bits), (kind, value))
            values.append(value)
        return values
