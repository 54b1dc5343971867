"""The calls of libh5ckpt that the checks need, on NumPy arrays."""

import ctypes as c
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]

TFJS_BIN_SUFFIX = 1 << 29


class Bytes(c.Structure):
    _fields_ = (("data", c.c_void_p), ("size", c.c_size_t))


class Tensor(c.Structure):
    _fields_ = (
        *((name, c.c_uint32) for name in ("struct_size", "flags", "dtype", "rank")),
        *(
            (name, c.c_void_p)
            for name in ("shape", "offset", "extent", "strides", "data", "get", "set", "user")
        ),
    )


class Target(c.Structure):
    _fields_ = (("id", c.c_int64), ("node", c.c_void_p), ("path", c.c_char_p))


class Weight(c.Structure):
    _fields_ = (("name", c.c_char_p), ("tensor", c.POINTER(Tensor)))


class Group(c.Structure):
    _fields_ = (("weights", c.POINTER(Weight)), ("n_weights", c.c_size_t))


class TfjsOptions(c.Structure):
    _fields_ = (("struct_size", c.c_uint32), ("flags", c.c_uint32), ("shard_bytes", c.c_uint64))


def dtype_name(dtype: np.dtype[Any]) -> str:
    special = {"bool": "bool", "bfloat16": "bf16", "object": "string"}
    return special.get(dtype.name, f"{dtype.kind}{8 * dtype.itemsize}")


class Binding:
    """An array as an h5ckpt_tensor. It keeps alive all that the tensor points at."""

    def __init__(self, dll: c.CDLL, array: Array) -> None:
        self.array = array
        self.shape = (c.c_uint64 * array.ndim)(*array.shape)
        self.strings = None
        if array.dtype == object:
            items = [Bytes(c.cast(text, c.c_void_p), len(text or b"")) for text in array.flat]
            self.strings = (Bytes * array.size)(*items)
        data = array.ctypes.data if self.strings is None else c.addressof(self.strings)
        dtype = dll.h5ckpt_dtype_from_name(dtype_name(array.dtype).encode())
        self.tensor = Tensor(c.sizeof(Tensor), 0, dtype, array.ndim, c.addressof(self.shape), data=data)

    def take_strings(self) -> None:
        for i, text in enumerate(self.strings or ()):
            self.array.flat[i] = c.string_at(text.data, text.size)


class Library:
    """Arrays are in C order. Their names are short paths, such as "fc1/kernel"."""

    def __init__(self, build: Path) -> None:
        self.command = build / "tools" / "h5ckpt"
        self.dll = c.CDLL(str(build / "lib" / "libh5ckpt.so"))
        for name in ("graph_new", "root", "child"):
            getattr(self.dll, f"h5ckpt_{name}").restype = c.c_void_p
        self.dll.h5ckpt_error_message.restype = c.c_char_p

    def call(self, name: str, *arguments: object) -> None:
        error = c.c_void_p()
        if getattr(self.dll, f"h5ckpt_{name}")(*arguments, c.byref(error)):
            message = self.dll.h5ckpt_error_message(error).decode()
            self.dll.h5ckpt_error_free(error)
            raise RuntimeError(message)

    @contextmanager
    def opened(self, path: Path) -> Iterator[c.c_void_p]:
        file = c.c_void_p()
        self.call("open", os.fsencode(path), None, c.byref(file))
        try:
            yield file
        finally:
            self.dll.h5ckpt_close(file)

    @contextmanager
    def graph_of(self, arrays: Arrays) -> Iterator[c.c_void_p]:
        graph = c.c_void_p(self.dll.h5ckpt_graph_new())
        bindings = {path: Binding(self.dll, array) for path, array in arrays.items()}
        try:
            for path, binding in bindings.items():
                node = c.c_void_p(self.dll.h5ckpt_root(graph))
                *parents, name = path.encode().split(b"/")
                for parent in parents:
                    node = c.c_void_p(self.dll.h5ckpt_child(node, parent))
                self.dll.h5ckpt_bind_tensor(node, name, c.byref(binding.tensor))
            yield graph
            for binding in bindings.values():
                binding.take_strings()
        finally:
            self.dll.h5ckpt_graph_free(graph)

    def save(self, arrays: Arrays, path: Path) -> None:
        with self.graph_of(arrays) as graph:
            self.call("save", graph, os.fsencode(path), None)

    def restore_graph(self, path: Path, graph: c.c_void_p) -> None:
        with self.opened(path) as file:
            self.call("restore", file, graph, None)

    def restore(self, path: Path, arrays: Arrays) -> None:
        with self.graph_of(arrays) as graph:
            self.restore_graph(path, graph)

    def restore_node(self, path: Path, node_id: int, arrays: Arrays) -> None:
        with self.opened(path) as file, self.graph_of(arrays) as graph:
            target = Target(node_id, self.dll.h5ckpt_root(graph))
            self.call("restore_nodes", file, c.byref(target), c.c_size_t(1), None)

    def convert(self, source: Path, target: Path) -> None:
        with self.opened(source) as file:
            self.call("convert", file, os.fsencode(target), None)

    def export_tfjs(self, groups: Sequence[Arrays], folder: Path, shard_bytes: int) -> None:
        bindings = [{name: Binding(self.dll, array) for name, array in group.items()} for group in groups]
        described = (Group * len(groups))()
        for i, group in enumerate(bindings):
            weights = [Weight(name.encode(), c.pointer(binding.tensor)) for name, binding in group.items()]
            described[i] = Group((Weight * len(weights))(*weights), len(weights))
        options = TfjsOptions(c.sizeof(TfjsOptions), TFJS_BIN_SUFFIX, shard_bytes)
        self.call(
            "export_tfjs", described, c.c_size_t(len(groups)), os.fsencode(folder), c.byref(options), None
        )
