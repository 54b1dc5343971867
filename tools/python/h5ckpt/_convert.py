"""Calls that work on whole files, and hold no tensor in Python."""

from collections.abc import Mapping

from . import _native
from ._errors import Finding, findings_of
from ._file import open_handle
from ._options import FilePath, Patterns, encode_path, number_of, options_of, save_options


def verify(path: FilePath) -> None:
    """Reads everything, and checks every checksum that the format has. The error lists each fault."""
    _native.verify(open_handle(path), options_of())


def convert(
    source: FilePath,
    target: FilePath,
    *,
    node: str | None = None,
    include: Patterns = (),
    exclude: Patterns = (),
    renames: Mapping[str, str] | None = None,
    cast_floats: str | None = None,
    compress: bool = False,
    max_part_bytes: int = 0,
    format: str | None = None,
    lossy: bool = False,
) -> list[Finding]:
    """Saves a checkpoint anew, atomically and in bounded memory; `target` may be `source`.

    `node` takes a subtree, `renames` maps prefixes of the source's paths to the target's, and `cast_floats` is
    a dtype for arrays, such as "bf16". If the target would lack a value or a metadata text, nothing is written, unless
    `lossy` accepts that. Returns the losses. The other options are those of `save`.
    """
    options = options_of(
        include,
        exclude,
        renames,
        node=node,
        cast_floats=number_of("dtype", cast_floats, _native.DTYPES),
        convert_flags=_native.CONVERT_LOSSY * bool(lossy),
    ) | save_options(compress=compress, max_part_bytes=max_part_bytes, format=format)
    return findings_of(_native.convert(open_handle(source), encode_path(target), options))
