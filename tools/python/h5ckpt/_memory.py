"""Arrays and tensors as memory that the library can read and fill."""

import ctypes
import sys
from collections.abc import Sequence
from ctypes import c_int64, c_uint64
from typing import Any

import numpy as np

from ._dtypes import OUR_NAMES, Array
from ._native import Bytes, TensorDescription, library


class Memory:
    """Keeps alive all that `description` points at."""

    def __init__(
        self, owner: object, dtype: str, address: int, shape: Sequence[int], strides: Sequence[int] = ()
    ) -> None:
        self.owner = owner
        self.description = TensorDescription(
            dtype=library.dtype_from_name(dtype.encode()),
            rank=len(shape),
            shape=(c_uint64 * len(shape))(*shape),
            strides=(c_int64 * len(strides))(*strides) if strides else None,
            data=address,
        )

    def check_writable(self) -> None:
        """Raises if a restore may not fill it."""

    def finish_restore(self) -> None:
        """Brings the restored values to the user's object, if they are not in its own memory."""


def dtype_of(name: str) -> str:
    if name not in OUR_NAMES:
        raise TypeError(f"h5ckpt has no dtype for {name}")
    return OUR_NAMES[name]


class ArrayMemory(Memory):
    def __init__(self, array: Array) -> None:
        dtype, size = dtype_of(array.dtype.name), array.itemsize
        usable = array.dtype.isnative and array.flags.aligned and not any(s % size for s in array.strides)
        self.array = array
        self.bound = array if usable else array.astype(array.dtype.newbyteorder("="), order="C")
        strides = () if self.bound.flags.c_contiguous else [stride // size for stride in self.bound.strides]
        super().__init__(self.bound, dtype, self.bound.ctypes.data, array.shape, strides)

    def check_writable(self) -> None:
        if not self.array.flags.writeable:
            raise ValueError("the array is read-only")

    def finish_restore(self) -> None:
        if self.bound is not self.array:
            self.array[...] = self.bound


def is_torch_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


class TorchMemory(Memory):
    """A tensor on another device, or a lazily conjugated one, goes through a copy."""

    def __init__(self, tensor: Any) -> None:
        dtype = dtype_of(str(tensor.dtype).removeprefix("torch."))
        self.tensor = tensor.detach()
        self.bound = self.tensor.cpu().resolve_conj().resolve_neg()
        strides = () if self.bound.is_contiguous() else self.bound.stride()
        super().__init__(self.bound, dtype, self.bound.data_ptr(), self.bound.shape, strides)

    def finish_restore(self) -> None:
        torch = sys.modules["torch"]
        if self.bound is not self.tensor:
            self.tensor.copy_(self.bound)
        elif not self.tensor.is_inference():
            # So that autograd refuses a backward pass over the old values, as after any change in place.
            torch.autograd.graph.increment_version(self.tensor)


def torch_view(tensor: Any) -> tuple[object, ...]:
    """What tied tensors have in common. Raises for one that has no plain values."""
    torch = sys.modules["torch"]
    wraps_others = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or wraps_others:
        raise TypeError(
            "the tensor has no dense values of its own: it is sparse, nested, meta or distributed"
        )
    place = tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride()
    return *place, tensor.dtype, tensor.is_conj(), tensor.is_neg()


def new_strings(shape: tuple[int, ...]) -> Array:
    return np.zeros(shape, np.dtype(Bytes))


def read_strings(strings: Array, as_bytes: bool) -> Array:
    """An object array of str, or of bytes if asked or if any is not UTF-8."""
    texts: list[Any] = [
        bytes((ctypes.c_char * size).from_address(data)) for data, size in strings.ravel().tolist()
    ]
    if not as_bytes:
        try:
            texts = [text.decode() for text in texts]
        except UnicodeDecodeError:
            pass
    return np.array(texts, object).reshape(strings.shape)


class StringMemory(Memory):
    """An object array of str or bytes."""

    def __init__(self, array: Array) -> None:
        for item in array.flat:
            if not isinstance(item, str | bytes):
                raise TypeError(f"an object array must hold str or bytes, not {type(item).__name__}")
        self.array = array
        self.is_bytes = any(isinstance(item, bytes) for item in array.flat)
        texts = [item.encode() if isinstance(item, str) else item for item in array.flat]
        joined = np.frombuffer(b"".join(texts) + b"\0", np.uint8)
        sizes = np.array([len(text) for text in texts], np.uintp)
        self.strings = new_strings(array.shape)
        self.strings["size"].flat[:] = sizes
        self.strings["data"].flat[:] = np.cumsum(sizes) - sizes + np.uintp(joined.ctypes.data)
        super().__init__(joined, "string", self.strings.ctypes.data, array.shape)

    def check_writable(self) -> None:
        if not self.array.flags.writeable:
            raise ValueError("the array is read-only")

    def finish_restore(self) -> None:
        self.array[...] = read_strings(self.strings, self.is_bytes)
