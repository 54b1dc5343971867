"""The calls of libh5ckpt that are timed, through ctypes, so that two builds of it can run in one process."""

from ctypes import (
    CDLL,
    Structure,
    byref,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from pathlib import Path
from weakref import finalize

from workloads import State

SAVE_NO_SYNC, SAVE_INCREMENTAL, SAVE_COMPRESS = 1 << 16, 1 << 26, 1 << 27


class SaveOptions(Structure):
    """Every release takes a struct that is longer than its own, if the rest is zero."""

    _fields_ = (("struct_size", c_uint32), ("flags", c_uint32), ("rest", c_char * 248))

    def __init__(self, flags: int) -> None:
        super().__init__(sizeof(self), flags)


class Target(Structure):
    _fields_ = (("id", c_int64), ("node", c_void_p), ("path", c_char_p))


class Pointer(c_void_p):
    """As a result type, c_void_p itself gives an int, which a later call would cut to 32 bits."""


class Library(CDLL):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path.resolve()))
        for function in (self.h5ckpt_graph_new, self.h5ckpt_root, self.h5ckpt_child, self.h5ckpt_saver_new):
            function.restype = Pointer
        self.h5ckpt_error_message.restype = c_char_p

    def call(self, name: str, *arguments: object) -> None:
        """For a function whose last parameter is the error."""
        error = Pointer()
        if getattr(self, "h5ckpt_" + name)(*arguments, byref(error)):
            raise RuntimeError(self.h5ckpt_error_message(error).decode())


class Graph:
    """Binds each array under its dotted key. The state must outlive the graph."""

    def __init__(self, library: Library, state: State) -> None:
        self.library = library
        self.pointer = library.h5ckpt_graph_new()
        finalize(self, library.h5ckpt_graph_free, self.pointer)
        for key, array in state.items():
            *edges, name = key.encode().split(b".")
            dtype = "bf16" if array.dtype == "uint16" else f"{array.dtype.kind}{8 * array.itemsize}"
            if not array.flags.c_contiguous or library.h5ckpt_bind(
                self.node(edges),
                name,
                c_int(library.h5ckpt_dtype_from_name(dtype.encode())),
                c_void_p(array.ctypes.data),
                c_size_t(array.ndim),
                (c_uint64 * array.ndim)(*array.shape),
            ):
                raise RuntimeError(f"cannot bind {key}")

    def node(self, edges: list[bytes]) -> Pointer:
        node: Pointer = self.library.h5ckpt_root(self.pointer)
        for edge in edges:
            node = self.library.h5ckpt_child(node, edge)
        return node
