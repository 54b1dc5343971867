"""Arrays and tensors as memory that the library can read and fill."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._dtypes import BITS, STRING, Array, require_dtype
from ._literals import encode_text, has_surrogates
from ._outline import NUMPY, TORCH, Kind


class Memory(NamedTuple):
    """The first five fields are what `_native.bind` takes."""

    dtype: int
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    owner: Any
    kind: Kind
    is_bytes: bool = False
    # Only for a copy: its contiguous bytes, and what brings restored values to the user's own memory.
    copy: Array | None = None
    write_back: Callable[[], object] | None = None


def dense_order(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """The axes from the slowest to the fastest, if the elements have no gaps; else nothing."""
    order = sorted(range(len(shape)), key=lambda axis: (-strides[axis], shape[axis] == 1))
    expected = 1
    for axis in reversed(order):
        if shape[axis] > 1 and strides[axis] != expected:
            return ()
        expected *= shape[axis]
    return tuple(order)


def memory_of_copy(array: Array, kind: Kind) -> Memory:
    """For a new array in C order."""
    return Memory(require_dtype(array.dtype), array.ctypes.data, array.shape, (), array, kind, copy=array)


def memory_of_texts(texts: list[Any], shape: tuple[int, ...], kind: Kind) -> Memory:
    kinds = {
        bytes if isinstance(text, bytes) else str if isinstance(text, str) else type(text) for text in texts
    }
    if not (kinds <= {str} or kinds <= {bytes}):
        found = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise TypeError(f"an object array must hold either str or bytes, not {found}")
    encoded = [bytes(text) if isinstance(text, bytes) else encode_text(text) for text in texts]
    table = np.zeros(shape, BITS[STRING])
    _native.point_at_strings(table, encoded)
    return Memory(STRING, table.ctypes.data, shape, (), (table, encoded), kind, bytes in kinds, table)


def memory_of_text_array(array: Array) -> Memory:
    texts = array.ravel().tolist()
    dtype = array.dtype.str if array.dtype.kind in "SU" else array.dtype.kind
    is_c_order = array.flags.c_contiguous
    order = () if is_c_order else dense_order(array.shape, [step // array.itemsize for step in array.strides])
    is_default = (
        dtype == "O"
        and array.ndim
        and not order
        and not any(isinstance(t, str) and has_surrogates(t) for t in texts)
    )
    return memory_of_texts(texts, array.shape, Kind() if is_default else Kind("numpy", order, dtype))


def memory_of_array(array: Array) -> Memory:
    """An array that is big-endian or unaligned goes through a copy."""
    if array.dtype.kind in "OSUT":
        return memory_of_text_array(array)
    size, native = array.itemsize, array.dtype.newbyteorder("=")
    dtype = require_dtype(native)
    is_whole = not any(stride % size for stride in array.strides)
    strides = () if array.flags.c_contiguous else tuple(stride // size for stride in array.strides)
    order = dense_order(array.shape, strides) if strides and is_whole else ()
    kind = NUMPY._replace(order=order, dtype="" if array.dtype.isnative else array.dtype.str)
    if array.dtype.isnative and array.flags.aligned and is_whole:
        return Memory(dtype, array.ctypes.data, array.shape, strides, array, kind)
    copy = np.array(array, native, order="C")
    return memory_of_copy(copy, kind)._replace(write_back=lambda: np.copyto(array, copy))


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def require_values(tensor: Any, is_contiguous: bool) -> None:
    """A sharded model frees the storage under its parameters."""
    if is_contiguous:
        span = tensor.numel()
    else:
        span = 1 + sum(
            (size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        )
    if span and (tensor.storage_offset() + span) * tensor.itemsize > tensor.untyped_storage().nbytes():
        raise ValueError("the tensor's storage has been freed or shrunk")


def memory_of_tensor(tensor: Any, copies: dict[object, Memory]) -> Memory:
    """A tensor on another device, or a lazily conjugated one, goes through a copy."""
    torch = sys.modules["torch"]
    wraps_others = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_meta or wraps_others:
        raise TypeError("the tensor has no dense values: it is sparse, nested, meta or distributed")
    dtype, shape, is_contiguous = require_dtype(tensor.dtype), tensor.shape, tensor.is_contiguous()
    strides = () if is_contiguous else tensor.stride()
    kind = Kind("torch", dense_order(shape, strides)) if strides else TORCH
    # A device such as "lazy" has no addresses.
    address = tensor.data_ptr() if tensor.is_cpu or tensor.is_cuda else 0
    if tensor.is_cpu or tensor.is_cuda:
        require_values(tensor, is_contiguous)
    if tensor.is_cpu and not tensor.is_conj() and not tensor.is_neg():
        return Memory(dtype, address, shape, strides, tensor, kind)
    view = (tensor.device, address, shape, strides, dtype, tensor.is_conj(), tensor.is_neg())
    identity = view if address else id(tensor)
    if identity not in copies:
        copy = torch.empty(shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach().cpu())
        bits = copy.reshape(-1).view(torch.uint8).numpy()
        memory = Memory(dtype, copy.data_ptr(), shape, (), (copy, tensor), kind, copy=bits)
        copies[identity] = memory._replace(write_back=lambda: tensor.detach().copy_(copy))
    return copies[identity]
