"""Arguments as the extension takes them."""

import operator
import os
import threading
from collections.abc import Iterable, Mapping

from . import _native

FilePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Patterns = str | Iterable[str]


def is_url(path: bytes) -> bool:
    return path.lower().startswith((b"s3://", b"http://", b"https://"))


def encode_path(path: FilePath) -> bytes:
    encoded = os.fsencode(path)
    # pathlib makes one slash of a URL's two, and a save would then go to a local folder named "s3:".
    if (
        isinstance(path, os.PathLike)
        and not is_url(encoded)
        and is_url(url := encoded.replace(b":/", b"://", 1))
    ):
        encoded = url
    if b"\0" in encoded:
        raise ValueError(f"the path {encoded.partition(b'?')[0]!r} holds a NUL")
    return encoded


def patterns_of(patterns: Patterns) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else tuple(patterns)


def count_of(name: str, count: int) -> int:
    if not 0 <= count < 2**64:
        raise ValueError(f"{name} is {count}")
    return operator.index(count)


def number_of(what: str, name: str | None, names: list[str]) -> int:
    if name is not None and name not in names[1:]:
        raise ValueError(f"there is no {what} {name!r}, only {', '.join(names[1:])}")
    return names.index(name or "")


def options_of(
    include: Patterns = (), exclude: Patterns = (), renames: Mapping[str, str] | None = None, **others: object
) -> dict[str, object]:
    """Python handles signals on its main thread alone, so only a call from there looks for Ctrl-C."""
    return others | {
        "checks_signals": threading.get_ident() == threading.main_thread().ident,
        "include": patterns_of(include),
        "exclude": patterns_of(exclude),
        "renames": tuple(text for pair in (renames or {}).items() for text in pair),
    }


def save_options(
    *,
    incremental: bool = False,
    base: FilePath | None = None,
    compress: bool = False,
    max_part_bytes: int = 0,
    format: str | None = None,
) -> dict[str, object]:
    return {
        "flags": _native.SAVE_INCREMENTAL * bool(incremental) | _native.SAVE_COMPRESS * bool(compress),
        "base": None if base is None else encode_path(base),
        "max_part_bytes": count_of("max_part_bytes", max_part_bytes),
        "format": number_of("format", format, _native.FORMATS),
    }


def restore_flags(
    allow_missing: bool, allow_unused: bool, allow_cast: bool, allow_overflow: bool, verify_first: bool
) -> int:
    wanted = {
        _native.ALLOW_MISSING: allow_missing,
        _native.ALLOW_UNUSED: allow_unused,
        _native.ALLOW_CAST: allow_cast,
        _native.ALLOW_OVERFLOW: allow_overflow,
        _native.VERIFY_FIRST: verify_first,
    }
    return sum(flag for flag, is_wanted in wanted.items() if is_wanted)
