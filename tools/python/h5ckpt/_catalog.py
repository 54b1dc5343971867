"""Walking a file's nodes and entries. The caller keeps the file open."""

from typing import NamedTuple

from ._graph import BYTES_MARK
from ._native import decode, filled_text, library


class Entry(NamedTuple):
    pointer: int
    node: int

    @property
    def name(self) -> bytes:
        return bytes(library.entry_name(self.pointer))

    @property
    def key(self) -> bytes:
        return filled_text(library.entry_key, self.pointer)

    @property
    def dtype(self) -> str | None:
        name = library.dtype_name(library.entry_dtype(self.pointer))
        return decode(name) if name else None

    @property
    def shape(self) -> tuple[int, ...]:
        rank = library.entry_rank(self.pointer)
        return tuple(library.entry_shape(self.pointer)[:rank]) if rank else ()

    @property
    def problem(self) -> str | None:
        text = library.entry_problem(self.pointer)
        return None if text is None else decode(text)

    @property
    def is_bytes(self) -> bool:
        return bool(library.metadata(self.node, self.name + BYTES_MARK) == b"true")


def entries_of(node: int) -> dict[str, Entry]:
    entries = (Entry(library.entry_at(node, i), node) for i in range(library.entry_count(node)))
    return {decode(entry.name): entry for entry in entries}


def children_of(node: int) -> dict[str, int]:
    count = library.child_count(node)
    return {decode(library.child_name(node, i)): library.child_at(node, i) for i in range(count)}


def metadata_of(node: int) -> dict[str, str]:
    names = (library.metadata_name(node, i) for i in range(library.metadata_count(node)))
    return {decode(name): decode(library.metadata(node, name)) for name in names}
