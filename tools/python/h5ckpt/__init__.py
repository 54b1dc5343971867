"""Saves and loads checkpoints with h5ckpt.

Other threads run during a transfer. Ctrl-C stops one: a save then leaves the old checkpoint or the whole new
one, and a restore may leave arrays partly filled.
"""

from collections.abc import Mapping
from typing import Any

from . import _native
from ._convert import convert, verify
from ._dtypes import Framework, check_framework
from ._errors import Error, FallbackWarning, Finding, MismatchError, NoFileError, NoKeyError, SystemCallError
from ._file import File, Node, Tensor, open_handle
from ._manager import Manager
from ._options import FilePath, Patterns
from ._save import save

__version__ = _native.VERSION
__all__ = [
    "Error",
    "FallbackWarning",
    "File",
    "Finding",
    "Manager",
    "MismatchError",
    "NoFileError",
    "NoKeyError",
    "Node",
    "SystemCallError",
    "Tensor",
    "convert",
    "library_version",
    "load",
    "open",
    "restore",
    "save",
    "verify",
]


def library_version() -> str:
    """The version of the C library, which is the package's own."""
    return _native.VERSION


def open(path: FilePath, *, framework: Framework | None = None) -> File:
    """Opens a checkpoint of any format, a model's folder or a manager's, and reads only its catalog.

    Slices are NumPy's unless `framework` says otherwise.
    """
    return File(path, framework=framework)


def load(
    path: FilePath,
    key: str | int | None = None,
    *,
    framework: Framework | None = None,
    flat: bool = False,
    exclude: Patterns = (),
    mmap: bool = False,
) -> Any:
    """Reads a checkpoint into new values; see `File.load`.

    An array comes back in the framework that it was saved from, or as NumPy's if PyTorch is not installed;
    `framework` chooses for all. With `mmap`, arrays are verified and then are the file's own pages, copied on
    write, wherever they lie there whole and plain.
    """
    check_framework(framework)
    with File._of(open_handle(path, _native.OPEN_COPY_ON_WRITE * bool(mmap)), path, framework, mmap) as file:
        return file.load(key, flat=flat, exclude=exclude)


def restore(
    path: FilePath,
    state: object,
    *,
    include: Patterns = (),
    exclude: Patterns = (),
    renames: Mapping[str, str] | None = None,
    allow_missing: bool = False,
    allow_unused: bool = False,
    allow_cast: bool = False,
    allow_overflow: bool = False,
    verify_first: bool = False,
) -> list[Finding]:
    """Fills the arrays of `state` from a checkpoint; see `File.restore`."""
    with File(path) as file:
        return file.restore(
            state,
            include=include,
            exclude=exclude,
            renames=renames,
            allow_missing=allow_missing,
            allow_unused=allow_unused,
            allow_cast=allow_cast,
            allow_overflow=allow_overflow,
            verify_first=verify_first,
        )
