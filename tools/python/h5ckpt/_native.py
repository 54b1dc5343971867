"""h5ckpt.h in ctypes: the only module that repeats what the header says."""

import ctypes
import errno
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, ClassVar

from ._errors import Error, MismatchError, NoFileError, SystemCallError

FilePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Patterns = str | Iterable[str]

ALLOW_MISSING, ALLOW_UNUSED, ALLOW_CAST, VERIFY_FIRST, RECURSIVE, ALLOW_OVERFLOW = 1, 2, 8, 32, 256, 512
SAVE_NO_SYNC, SAVE_INCREMENTAL, SAVE_COMPRESS = 1 << 16, 1 << 26, 1 << 27
ERR_NOT_FOUND, FIRST_MISMATCH = 4, 14
ID_OF_PATH = -2


def fields(kind: type, *names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names]


class Sized(ctypes.Structure):
    """What every struct that can grow begins with."""

    _fields_: ClassVar[Sequence[Any]] = fields(c_uint32, "struct_size", "flags")

    def __init__(self, **values: object) -> None:
        super().__init__(ctypes.sizeof(self), **values)


class Bytes(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class Rename(ctypes.Structure):
    _fields_ = fields(c_char_p, "program", "file")


class Target(ctypes.Structure):
    _fields_ = (("id", c_int64), ("node", c_void_p), ("path", c_char_p))


class FormatInfo(ctypes.Structure):
    _fields_ = fields(c_char_p, "name")


class TensorDescription(Sized):
    _fields_ = (
        *fields(c_uint32, "dtype", "rank"),
        *fields(POINTER(c_uint64), "shape", "offset", "extent"),
        ("strides", POINTER(c_int64)),
        *fields(c_void_p, "data", "get", "set", "user"),
    )


SELECTION = (
    ("renames", POINTER(Rename)),
    ("n_renames", c_size_t),
    *fields(POINTER(c_char_p), "include", "exclude"),
)


class SaveOptions(Sized):
    _fields_ = (
        *fields(c_uint64, "threads", "max_part_bytes"),
        *SELECTION,
        *fields(c_void_p, "progress", "user"),
        *fields(c_uint32, "cast_floats", "cast_integers", "format", "reserved"),
        ("base", c_char_p),
        *fields(c_void_p, "written_bytes", "shared_bytes"),
    )


class RestoreOptions(Sized):
    _fields_ = (
        ("threads", c_uint64),
        ("report", POINTER(c_void_p)),
        *SELECTION,
        *fields(c_void_p, "allow_only", "progress", "user"),
    )


# The calls that return at once: their names, then their result and arguments.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "graph_new saver_new": (c_void_p,),
    "error_free graph_free report_free close": (None, c_void_p),
    "status_name dtype_name": (c_char_p, c_int),
    "dtype_from_name": (c_int, c_char_p),
    "dtype_size": (c_size_t, c_int),
    "format_about": (POINTER(FormatInfo), c_int),
    "pattern_matches": (c_bool, c_char_p, c_char_p),
    "root entry_tied_to": (c_void_p, c_void_p),
    "child": (c_void_p, c_void_p, c_char_p),
    "link bind_tensor": (c_int, c_void_p, c_char_p, c_void_p),
    "set_metadata": (c_int, c_void_p, c_char_p, c_char_p),
    "metadata": (c_char_p, c_void_p, c_char_p),
    "error_message entry_name entry_problem": (c_char_p, c_void_p),
    "error_errno entry_dtype file_format": (c_int, c_void_p),
    "node_id": (c_int64, c_void_p),
    "node_path entry_key": (c_size_t, c_void_p, c_char_p, c_size_t),
    "child_count metadata_count entry_count entry_rank": (c_size_t, c_void_p),
    "file_node_count report_count": (c_size_t, c_void_p),
    "child_at entry_at": (c_void_p, c_void_p, c_size_t),
    "child_name metadata_name": (c_char_p, c_void_p, c_size_t),
    "entry_shape": (POINTER(c_uint64), c_void_p),
    "file_node": (c_void_p, c_void_p, c_int64),
    "file_step": (c_bool, c_void_p, POINTER(c_int64)),
    "report_key report_expected report_found report_message": (c_char_p, c_void_p, c_size_t),
    "report_status": (c_int, c_void_p, c_size_t),
    "report_node": (c_int64, c_void_p, c_size_t),
    "report_tolerated": (c_bool, c_void_p, c_size_t),
}
PROTOTYPES = {name: signature for names, signature in SIGNATURES.items() for name in names.split()}


class Library:
    """A loaded libh5ckpt. Its quick functions are attributes, without their prefix."""

    def __init__(self, path: str) -> None:
        self._releasing_gil = ctypes.CDLL(path)
        # Beside a busy thread, getting the GIL back after each of thousands of calls would take 5 ms each.
        self._holding_gil = ctypes.PyDLL(path)

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._holding_gil, "h5ckpt_" + name)
        function.restype, *arguments = PROTOTYPES[name]
        function.argtypes = arguments
        setattr(self, name, function)
        return function

    def call(self, name: str, *arguments: object) -> None:
        """Calls a function that ends in `err`, without the GIL. An argument is bytes, None or of ctypes."""
        error = c_void_p()
        status = getattr(self._releasing_gil, "h5ckpt_" + name)(*arguments, ctypes.byref(error))
        if status:
            message, number = decode(self.error_message(error)), self.error_errno(error)
            self.error_free(error)
            if number == errno.ENOENT or (status == ERR_NOT_FOUND and name == "open"):
                raise NoFileError(message, decode(self.status_name(status)), errno.ENOENT)
            kind = MismatchError if status >= FIRST_MISMATCH else SystemCallError if number else Error
            raise kind(message, decode(self.status_name(status)), number or None)


class Owned(c_void_p):
    """A pointer that is released with its last reference, and so never under a call on another thread."""

    def release_with(self, release: Callable[[int | None], None]) -> "Owned":
        weakref.finalize(self, release, self.value).atexit = False
        return self


def decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, found {text!r}")
    return without_nul(text.encode(errors="surrogateescape"))


def encode_path(path: FilePath) -> bytes:
    return without_nul(os.fsencode(path))


def encode_patterns(patterns: Patterns) -> list[bytes]:
    return [encode(pattern) for pattern in ([patterns] if isinstance(patterns, str) else patterns)]


def without_nul(text: bytes) -> bytes:
    if b"\0" in text:
        raise ValueError(f"{decode(text)!r} holds a NUL, which a name, path or metadata text cannot")
    return text


def filled_text(function: Callable[..., int], pointer: int) -> bytes:
    """The result of a call that works as snprintf does."""
    text = ctypes.create_string_buffer(function(pointer, None, 0) + 1)
    function(pointer, text, len(text))
    return text.value


HOW_TO_INSTALL = """This package needs libh5ckpt 1.1 or later. In h5ckpt's source folder, run
    meson setup builddir && sudo meson install -C builddir && sudo ldconfig
or set H5CKPT_LIBRARY to the path of the library."""


def load_library() -> Library:
    usual_name = "libh5ckpt.1.dylib" if sys.platform == "darwin" else "libh5ckpt.so.1"
    path = os.environ.get("H5CKPT_LIBRARY") or usual_name
    try:
        found = Library(path)
        version = decode(found.version())
    except (OSError, AttributeError) as error:
        raise ImportError(f"cannot load libh5ckpt: {error}\n{HOW_TO_INSTALL}") from None
    if version.startswith("1.0."):
        raise ImportError(f"{path} is version {version}\n{HOW_TO_INSTALL}")
    return found


library = load_library()
