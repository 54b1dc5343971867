"""Reads and writes checkpoints through libh5ckpt.

Other threads run during a transfer. Ctrl-C stops one: a save then leaves the old checkpoint or the whole new
one, and a restore may leave arrays partly filled.
"""

from collections.abc import Mapping
from typing import Any

from ._dtypes import Framework
from ._errors import Error, Finding, MismatchError, NoFileError, NoKeyError, SystemCallError
from ._file import File, Node, Tensor
from ._native import FilePath, Patterns, library
from ._save import save

__version__ = "1.1.0"
__all__ = [
    "Error",
    "File",
    "Finding",
    "MismatchError",
    "NoFileError",
    "NoKeyError",
    "Node",
    "SystemCallError",
    "Tensor",
    "library_version",
    "load",
    "open",
    "restore",
    "save",
]


def library_version() -> str:
    """The version of the shared library in use."""
    return str(library.version().decode())


def open(path: FilePath, *, framework: Framework = "numpy") -> File:
    """Opens a checkpoint of any format, a model's folder or a manager's, and reads only its catalog."""
    return File(path, framework=framework)


def load(
    path: FilePath,
    key: str | int | None = None,
    *,
    framework: Framework = "numpy",
    flat: bool = False,
    exclude: Patterns = (),
) -> Any:
    """Reads a checkpoint into new arrays; see `File.load`."""
    with File(path, framework=framework) as file:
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
