"""The library's statuses as exceptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


class Error(Exception):
    """A call that the library refused. `status` is the name from h5ckpt.h, as "H5CKPT_ERR_CHECKSUM"."""

    def __init__(self, message: str, status: str, errno: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.errno = errno

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.status, self.errno), vars(self)


class SystemCallError(Error, OSError):
    """Reading or writing failed; `errno` says why."""


class NoFileError(Error, FileNotFoundError):
    """There is no checkpoint at the path, or no folder to save into."""


class NoKeyError(Error, KeyError):
    """The checkpoint has no such node or tensor."""


@dataclass(frozen=True)
class Finding:
    """One way in which the state and the checkpoint differ."""

    status: str  # as "H5CKPT_ERR_SHAPE"
    key: str
    node: int | None  # the saved node's id
    expected: str  # what the state has, as "f32[10,128]"
    found: str  # what the checkpoint has
    message: str
    tolerated: bool


class MismatchError(Error, ValueError):
    """The state does not fit the checkpoint, and nothing was changed."""

    findings: Sequence[Finding] = ()
