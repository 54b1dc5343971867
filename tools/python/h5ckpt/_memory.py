"""Arrays and tensors as memory that the library can read and fill."""

import ctypes
import hashlib
import math
import sys
from collections.abc import Callable, Sequence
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
        self.is_writable = True
        # How values get from a contiguous copy to the user's objects; empty if their own memory is bound.
        self.write_backs: list[Callable[[], None]] = []
        self._digest_before = b""

    def _digest(self) -> bytes:
        tensor = self.description
        size = library.dtype_size(tensor.dtype) * math.prod(tensor.shape[: tensor.rank])
        return hashlib.sha256((ctypes.c_char * size).from_address(tensor.data or 0)).digest()

    def prepare_restore(self) -> None:
        if not self.is_writable:
            raise ValueError("the array is read-only")
        if self.write_backs:
            self._digest_before = self._digest()

    def finish_restore(self) -> None:
        """A copy that the restore left alone is stale if its source was filled under another name."""
        if self.write_backs and self._digest() != self._digest_before:
            for write_back in self.write_backs:
                write_back()


def dtype_of(name: str) -> str:
    if name not in OUR_NAMES:
        raise TypeError(f"h5ckpt has no dtype for {name}")
    return OUR_NAMES[name]


class ArrayMemory(Memory):
    """An array that is big-endian or unaligned goes through a copy."""

    def __init__(self, array: Array) -> None:
        dtype, size = dtype_of(array.dtype.name), array.itemsize
        usable = array.dtype.isnative and array.flags.aligned and not any(s % size for s in array.strides)
        bound = array if usable else array.astype(array.dtype.newbyteorder("="), order="C")
        strides = () if bound.flags.c_contiguous else [stride // size for stride in bound.strides]
        super().__init__(bound, dtype, bound.ctypes.data, array.shape, strides)
        self.is_writable = array.flags.writeable
        if not usable:
            self.write_backs.append(lambda: np.copyto(array, bound))


def is_torch_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


class TorchMemory(Memory):
    """A tensor on another device, or a lazily conjugated one, goes through a copy."""

    def __init__(self, tensor: Any) -> None:
        dtype = dtype_of(str(tensor.dtype).removeprefix("torch."))
        self.tensor = tensor = tensor.detach()
        usable = tensor.is_cpu and not tensor.is_conj() and not tensor.is_neg()
        bound = tensor if usable else tensor.cpu().resolve_conj().resolve_neg().contiguous()
        super().__init__(
            bound, dtype, bound.data_ptr(), bound.shape, () if bound.is_contiguous() else bound.stride()
        )
        if not usable:
            self.write_backs.append(lambda: tensor.copy_(bound))

    def finish_restore(self) -> None:
        super().finish_restore()
        if not self.tensor.is_inference():
            # So that autograd refuses a backward pass over the old values, as after any change in place.
            sys.modules["torch"].autograd.graph.increment_version(self.tensor)


def torch_view(tensor: Any) -> tuple[object, ...]:
    """What tied tensors have in common. Raises for one that has no plain values."""
    torch = sys.modules["torch"]
    wraps_others = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or wraps_others:
        raise TypeError("the tensor has no dense values: it is sparse, nested, meta or distributed")
    shape, strides = tensor.shape, tensor.stride()
    last = tensor.storage_offset() + sum(
        (size - 1) * stride for size, stride in zip(shape, strides, strict=True)
    )
    if tensor.numel() and (last + 1) * tensor.element_size() > tensor.untyped_storage().nbytes():
        raise ValueError("the tensor's storage has been freed or shrunk")
    return tensor.device, tensor.data_ptr(), shape, strides, tensor.dtype, tensor.is_conj(), tensor.is_neg()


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
        self.is_bytes = is_bytes = any(isinstance(item, bytes) for item in array.flat)
        texts = [item.encode() if isinstance(item, str) else item for item in array.flat]
        joined = np.frombuffer(b"".join(texts) + b"\0", np.uint8)
        sizes = np.array([len(text) for text in texts], np.uintp)
        strings = new_strings(array.shape)
        strings["size"].flat[:] = sizes
        strings["data"].flat[:] = np.cumsum(sizes) - sizes + np.uintp(joined.ctypes.data)
        super().__init__((joined, strings), "string", strings.ctypes.data, array.shape)
        self.is_writable = array.flags.writeable
        self.write_backs.append(lambda: np.copyto(array, read_strings(strings, is_bytes)))


def memory_of_array(array: Array) -> Memory:
    return StringMemory(array) if array.dtype == object else ArrayMemory(np.asarray(array))
