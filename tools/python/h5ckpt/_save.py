"""Saving a Python state."""

import ctypes
import itertools
from collections.abc import Mapping

from ._graph import StateGraph
from ._native import (
    SAVE_COMPRESS,
    SAVE_INCREMENTAL,
    FilePath,
    SaveOptions,
    decode,
    encode,
    encode_path,
    library,
)
from ._transfer import interruptibly


def format_number(name: str) -> int:
    formats = itertools.takewhile(bool, map(library.format_about, itertools.count(1)))
    names = [decode(about.contents.name) for about in formats]
    if name not in names:
        raise ValueError(f"there is no format {name!r}, only {', '.join(names)}")
    return names.index(name) + 1


def save(
    state: object,
    path: FilePath,
    *,
    metadata: Mapping[str, str] | None = None,
    incremental: bool = False,
    base: FilePath | None = None,
    compress: bool = False,
    max_part_bytes: int = 0,
    format: str | None = None,
) -> None:
    """Saves nested dicts and lists of arrays, tensors, numbers and texts, atomically and durably.

    Arrays are read where they lie, and must not change during the call. `metadata` goes on the root.
    `incremental` shares what is unchanged with `base`, or else with the checkpoint that is replaced.
    `format` is "h5ckpt", "safetensors", "hdf5" or "tfjs"; by default the path's suffix chooses between the
    first two. h5ckpt.h describes each option.
    """
    if not 0 <= max_part_bytes < 2**64:
        raise ValueError(f"max_part_bytes is {max_part_bytes}")
    target = encode_path(path)
    options = SaveOptions(
        flags=(SAVE_INCREMENTAL if incremental else 0) | (SAVE_COMPRESS if compress else 0),
        base=None if base is None else encode_path(base),
        max_part_bytes=max_part_bytes,
        format=0 if format is None else format_number(format),
    )
    graph = StateGraph(to_restore=False)
    graph.add(graph.root, state)
    # As the PyTorch reader does: transformers 4 refuses a safetensors file without it.
    implied = {"format": "pt"} if graph.has_torch_tensors else {}
    for name, text in {**implied, **(metadata or {})}.items():
        if not isinstance(text, str):
            raise TypeError(f"metadata[{name!r}] must be a str, not {type(text).__name__}")
        library.set_metadata(graph.root, encode(name), encode(text))
    interruptibly(lambda: library.call("save", graph.pointer, target, ctypes.byref(options)), options)
