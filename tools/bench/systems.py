"""Each system's fastest documented way to save a state, and to restore it into existing tensors."""

import os
import time
from ctypes import byref, c_int64, c_size_t, c_void_p
from pathlib import Path

import h5py
import torch
from library import SAVE_COMPRESS, SAVE_INCREMENTAL, SAVE_NO_SYNC, Graph, Library, SaveOptions, Target
from limits import Limits
from safetensors import safe_open
from safetensors.numpy import save_file
from workloads import State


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
    """The limit: the bytes with no format, by direct I/O on four threads."""

    name = "machine"

    def __init__(self, state: State, folder: Path, limits: Limits) -> None:
        super().__init__(state, folder)
        self.write, self.read = (limits.mover(state, self.path, writes) for writes in (True, False))

    def save(self) -> None:
        if not self.write():
            raise OSError(f"cannot write {self.path} directly")

    def restore(self) -> None:
        if not self.read():
            raise OSError(f"cannot read {self.path} directly")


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


class H5ckpt(System):
    """As a C program, which keeps its graph between saves. By default every byte is checksummed."""

    name = "h5ckpt"
    flags = 0

    def __init__(self, state: State, folder: Path, library: Path) -> None:
        super().__init__(state, folder)
        self.library = Library(library)
        self.no_sync = SaveOptions(flags=self.flags | SAVE_NO_SYNC)
        self.durable = SaveOptions(flags=self.flags)
        self.saver = c_void_p()
        self.describe()

    def describe(self) -> None:
        """Makes a new graph, with a text that keeps it from reusing an earlier one's layout."""
        self.graph = Graph(self.library, self.state)
        self.library.h5ckpt_set_metadata(self.graph.node([]), b"made", str(time.time_ns()).encode())
        edges = self.last_node[-1].encode().split(b".")[:-1]
        self.node_path, self.node = b"/".join(edges), self.graph.node(edges)

    def save(self) -> None:
        self.library.call("save", self.graph.pointer, self.path.encode(), byref(self.no_sync))

    def save_durably(self) -> None:
        self.library.call("save", self.graph.pointer, self.path.encode(), byref(self.durable))

    def start_save(self) -> None:
        self.saver = self.saver or self.library.h5ckpt_saver_new()
        self.library.call(
            "saver_save", self.saver, self.graph.pointer, self.path.encode(), byref(self.no_sync)
        )

    def finish_save(self) -> None:
        self.library.call("saver_wait", self.saver)

    def close_saver(self) -> None:
        self.library.call("saver_close", self.saver)
        self.saver = c_void_p()

    def open(self) -> c_void_p:
        file = c_void_p()
        self.library.call("open", self.path.encode(), None, byref(file))
        return file

    def restore(self) -> None:
        file = self.open()
        self.library.call("restore", file, self.graph.pointer, None)
        self.library.h5ckpt_close(file)

    def restore_node(self) -> None:
        file, node_id = self.open(), c_int64()
        self.library.call("find_node", file, self.node_path, byref(node_id))
        self.library.call("restore_nodes", file, byref(Target(node_id, self.node)), c_size_t(1), None)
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
