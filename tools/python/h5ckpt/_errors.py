"""The library's statuses as exceptions."""

import errno as errnos
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _native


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


class FallbackWarning(UserWarning):
    """A manager has gone back from a damaged step to an older one."""


def findings_of(report: "_native.Report") -> list[Finding]:
    return [Finding(row[0], row[1], None if row[2] < 0 else row[2], *row[3:]) for row in report]


def error_of(number: int, message: str, errno: int, report: "_native.Report | None") -> Error:
    """The extension calls this for each failure."""
    status = _native.STATUSES[number]
    if errno == errnos.ENOENT:
        return NoFileError(message, status, errno)
    if number < _native.STATUSES.index("H5CKPT_ERR_NO_SUCH_NODE"):
        return SystemCallError(message, status, errno) if errno else Error(message, status)
    error = MismatchError(message, status)
    error.findings = findings_of(report or [])
    return error
