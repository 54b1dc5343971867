"""The extension in ../native. A graph's node is its address, a file's node its id, and an entry a handle."""

from collections.abc import Callable, Mapping
from typing import Any, NewType, TypeAlias, overload

Graph = NewType("Graph", object)
File = NewType("File", object)
Manager = NewType("Manager", object)
Options: TypeAlias = Mapping[str, object]  # by the names of the fields in h5ckpt.h; lists of texts are tuples
Report: TypeAlias = list[tuple[str, str, int, str, str, str, bool]]

VERSION: str
# Names by number.
DTYPES: list[str]
FORMATS: list[str]
STATUSES: list[str]
STRING_BYTES: int  # the size of an h5ckpt_bytes

ALLOW_CAST: int
ALLOW_MISSING: int
ALLOW_OVERFLOW: int
ALLOW_UNUSED: int
CONVERT_LOSSY: int
MANAGER_ASYNC: int
MANAGER_HIGHER_IS_BETTER: int
MANAGER_RANK_AS_SAVED: int
MAX_NAME_BYTES: int
OPEN_COPY_ON_WRITE: int
RECURSIVE: int
SAVE_COMPRESS: int
SAVE_INCREMENTAL: int
VERIFY_FIRST: int

# graph.c

def new_graph() -> tuple[Graph, int]: ...
def child(node: int, name: str, existing: int = ..., /) -> int: ...
def set_metadata(node: int, name: str, text: str, /) -> None: ...
def bind_run(
    graph: Graph,
    node: int,
    names: list[str],
    values: list[Any],
    first: int,
    dtypes: Mapping[Any, int],
    must_be_writable: bool,
    /,
) -> int:
    """Binds NumPy arrays from `first` on while they are aligned and in C order; returns where it stopped."""

def bind(
    graph: Graph,
    node: int,
    name: str,
    dtype: int,
    address: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    owner: object,
    /,
) -> None:
    """`strides` are in elements, or empty for C order. The graph keeps `owner` alive."""

def point_at_strings(table: object, texts: list[bytes], /) -> None: ...
def copy_strings(table: object, /) -> list[bytes]: ...

# catalog.c and flat.c

def open_file(path: bytes, flags: int, /) -> File: ...
def about_file(file: File, /) -> tuple[str, int | None, int, bytes]:
    """The format, the step, and the number of node ids."""

def node_path(file: File, node: int, /) -> str | None: ...
def children(file: File, node: int, /) -> dict[str, int]: ...
def entries(file: File, node: int, /) -> dict[str, int]: ...
def metadata(file: File, node: int, /) -> dict[str, str]: ...
def metadata_text(file: File, node: int, name: str, /) -> str | None: ...
def texts_named(file: File, name: str, /) -> list[tuple[int, str]]:
    """Each node that has this metadata, by rising id, with its text."""

def about_entry(file: File, entry: int, /) -> tuple[int, str, bytes, int, tuple[int, ...], str | None]: ...
@overload
def find_node(file: File, path: str, /) -> int: ...
@overload
def find_node(file: File, path: str, is_quiet: bool, /) -> int | None: ...
@overload
def find_tensor(file: File, key: str, /) -> int: ...
@overload
def find_tensor(file: File, key: str, is_quiet: bool, /) -> int | None: ...
def pattern_matches(pattern: str, path: str, /) -> bool: ...
def list_flat(
    file: File | None,
    node: int,
    marks: bytearray = ...,
    budget: int = ...,
    keeps: Callable[[str, str, bool], str | None] | None = ...,
    path: str = ...,
    /,
) -> tuple[list[str], list[int], int]:
    """The dotted names and handles below a node, and what is left of the budget, which is negative if it ran out.

    Without a file the node is a graph's. `marks` has a zero for each id at first; nodes that it shows to have
    been listed before cost budget. `keeps` gets a node's path, an item's name and whether that is a tensor,
    and gives the item's path, or None to leave it out.
    """

# read.c

def read_entries(
    file: File,
    entries: list[int],
    new_array: Callable[..., Any],
    dtypes: list[Any],
    prepared: dict[int, Any],
    is_mapped: bool,
    options: Options,
    /,
) -> tuple[list[Any], bytes, Graph]:
    """An array and a dtype for each entry, and the graph that owns the strings. Tied entries get one array."""

def unreadable(file: File, entries: list[int], /) -> list[int]: ...
def refuse(file: File, key: bytes, dtype: int, /) -> None:
    """Raises the library's error for an entry that cannot be read."""

def read_box(
    file: File,
    entry: int,
    into: object,
    offset: tuple[int, ...],
    extent: tuple[int, ...],
    options: Options,
    /,
) -> Report:
    """An empty `extent` stands for the whole tensor."""

# transfer.c

def save(graph: Graph, path: bytes, options: Options, /) -> Report: ...
def restore(
    file: File, graph: Graph, options: Options, targets: list[tuple[int | str, int]] = ..., /
) -> Report: ...
def verify(file: File, options: Options, /) -> Report: ...
def convert(file: File, path: bytes, options: Options, /) -> Report: ...

# manager.c

def open_manager(folder: bytes, options: Options, /) -> Manager: ...
def save_step(manager: Manager, graph: Graph, step: int, metric: float = ..., /) -> None: ...
def wait_for_save(manager: Manager, /) -> None: ...
def close_manager(manager: Manager, /) -> None: ...
def rewind_to(manager: Manager, step: int, /) -> None: ...
def list_steps(manager: Manager, /) -> tuple[int, ...]: ...
def best_step(manager: Manager, /) -> int: ...
def step_path(manager: Manager, step: int, /) -> bytes:
    """Waits for the save in flight first."""

def resume(manager: Manager, callback: Callable[[File, int], int], skipped: dict[int, str], /) -> int:
    """The callback returns a status, and must not keep the file. `skipped` receives the reasons by step."""
