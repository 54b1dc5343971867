"""Each system's fastest documented way to save a state, and to restore it into existing tensors."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import h5py
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from workloads import State

DTYPES = {"float32": 14, "float64": 15, "uint16": 13, "int32": 4, "uint8": 6}
SAVE_NO_SYNC, SAVE_INCREMENTAL, SAVE_COMPRESS = 1 << 16, 1 << 26, 1 << 27


def read_through(path: str) -> None:
    buffer = bytearray(1 << 20)
    with open(path, "rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


class System:
    name = ""

    def __init__(self, state: State, folder: Path) -> None:
        self.state = state
        self.path = str(folder / self.name)
        self.last_node = list(state)[-2:]

    def save(self) -> None:
        raise NotImplementedError

    def load(self, keys: list[str]) -> None:
        raise NotImplementedError

    def save_durably(self) -> None:
        self.save()
        descriptor = os.open(self.path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)

    def restore(self) -> None:
        self.load(list(self.state))

    def restore_node(self) -> None:
        self.load(self.last_node)


class Machine(System):
    """The limits: the bytes written with no format, and read on one thread into one small buffer."""

    name = "machine"

    def save(self) -> None:
        arrays = [array.data for array in self.state.values()]
        with open(self.path, "wb", buffering=0) as file:
            for first in range(0, len(arrays), 64):
                batch = arrays[first : first + 64]
                if os.writev(file.fileno(), batch) != sum(array.nbytes for array in batch):
                    raise OSError("short write")

    def restore(self) -> None:
        read_through(self.path)


class TorchViews(System):
    def __init__(self, state: State, folder: Path) -> None:
        super().__init__(state, folder)
        self.tensors = {key: torch.from_numpy(array) for key, array in state.items()}


class Safetensors(TorchViews):
    name = "safetensors"

    def save(self) -> None:
        save_file(self.state, self.path)

    def load(self, keys: list[str]) -> None:
        with safe_open(self.path, "pt") as file:
            for key in keys:
                self.tensors[key].copy_(file.get_tensor(key))


class Torch(TorchViews):
    name = "torch"

    def save(self) -> None:
        torch.save(self.tensors, self.path)

    def load(self, keys: list[str]) -> None:
        loaded = torch.load(self.path, mmap=True, weights_only=True)
        for key in keys:
            self.tensors[key].copy_(loaded[key])


class H5py(System):
    name = "h5py"

    def save(self) -> None:
        with h5py.File(self.path, "w", libver="v110") as file:
            for key, array in self.state.items():
                file[key.replace(".", "/")] = array

    def load(self, keys: list[str]) -> None:
        with h5py.File(self.path) as file:
            for key in keys:
                file[key.replace(".", "/")].read_direct(self.state[key])


class SaveOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_uint32), ("flags", c_uint32), ("defaults", c_uint64 * 10))


class Target(ctypes.Structure):
    _fields_ = (("id", c_int64), ("node", c_void_p), ("path", c_char_p))


class H5ckpt(System):
    """Through the public API, with default options: every byte is checksummed."""

    name = "h5ckpt"
    flags = 0

    def __init__(self, state: State, folder: Path, library: Path) -> None:
        super().__init__(state, folder)
        self.library = ctypes.CDLL(str(library))
        self.no_sync = SaveOptions(ctypes.sizeof(SaveOptions), self.flags | SAVE_NO_SYNC)
        self.durable = SaveOptions(ctypes.sizeof(SaveOptions), self.flags)
        self.graph = c_void_p()
        self.saver = c_void_p()
        self.describe()

    def pointer(self, function: str, *arguments: object) -> c_void_p:
        entry = getattr(self.library, "h5ckpt_" + function)
        entry.restype = c_void_p
        return c_void_p(entry(*arguments))

    def call(self, function: str, *arguments: object) -> None:
        error = c_void_p()
        if getattr(self.library, "h5ckpt_" + function)(*arguments, byref(error)):
            raise RuntimeError(ctypes.string_at(self.pointer("error_message", error)).decode())

    def describe(self) -> None:
        """Makes a new graph, which has no layout yet."""
        self.library.h5ckpt_graph_free(self.graph)
        self.graph = self.pointer("graph_new")
        root = self.pointer("root", self.graph)
        for key, array in self.state.items():
            path, name = key.replace(".", "/").encode().rsplit(b"/", 1)
            self.node_path, self.node = path, self.pointer("at", root, path)
            shape = (c_uint64 * array.ndim)(*array.shape)
            self.library.h5ckpt_bind(
                self.node, name, DTYPES[array.dtype.name], c_void_p(array.ctypes.data), c_size_t(array.ndim), shape
            )

    def save(self) -> None:
        self.call("save", self.graph, self.path.encode(), byref(self.no_sync))

    def save_durably(self) -> None:
        self.call("save", self.graph, self.path.encode(), byref(self.durable))

    def start_save(self) -> None:
        self.saver = self.saver or self.pointer("saver_new")
        self.call("saver_save", self.saver, self.graph, self.path.encode(), byref(self.no_sync))

    def finish_save(self) -> None:
        self.call("saver_wait", self.saver)

    def close_saver(self) -> None:
        self.call("saver_close", self.saver)
        self.saver = c_void_p()

    def open(self) -> c_void_p:
        file = c_void_p()
        self.call("open", self.path.encode(), None, byref(file))
        return file

    def restore(self) -> None:
        file = self.open()
        self.call("restore", file, self.graph, None)
        self.library.h5ckpt_close(file)

    def restore_node(self) -> None:
        file, node_id = self.open(), c_int64()
        self.call("find_node", file, self.node_path, byref(node_id))
        self.call("restore_nodes", file, byref(Target(node_id, self.node, None)), c_size_t(1), None)
        self.library.h5ckpt_close(file)


class Earlier(H5ckpt):
    """Another build of the library, to tell a change in speed from a change in the machine."""

    name = "earlier"


class Incremental(H5ckpt):
    """Each save replaces the one before, and shares with it."""

    name = "incremental"
    flags = SAVE_INCREMENTAL


class Compressed(H5ckpt):
    name = "compressed"
    flags = SAVE_COMPRESS
