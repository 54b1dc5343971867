"""An open checkpoint, its nodes and its tensors."""

import ctypes
import operator
import os
from collections.abc import Mapping
from ctypes import c_int64, c_void_p
from typing import Any

import numpy as np

from ._catalog import Entry, children_of, entries_of, metadata_of
from ._dtypes import Array, Framework, check_framework
from ._errors import Error, Finding, NoKeyError
from ._graph import StateGraph
from ._load import Tree, load_node
from ._native import (
    ID_OF_PATH,
    RECURSIVE,
    FilePath,
    Owned,
    Patterns,
    RestoreOptions,
    Target,
    decode,
    encode,
    encode_path,
    filled_text,
    library,
)
from ._read import read_slice
from ._restore import flags_of, restore_graph, select

NOT_FOUND = "H5CKPT_ERR_NOT_FOUND"


class Tensor:
    """A tensor in a file. Index it as a NumPy array to read the box around those elements; `[...]` is all."""

    def __init__(self, file: "File", entry: Entry) -> None:
        self._file, self._entry = file, entry
        self.name: str = decode(entry.name)
        self.key: str = decode(entry.key)
        self.dtype: str | None = entry.dtype  # as "f32"; None for a type that h5ckpt has no name for
        self.shape: tuple[int, ...] = entry.shape
        self.problem: str | None = entry.problem  # why it cannot be read

    def __getitem__(self, index: Any) -> Any:
        return read_slice(self._file._handle(), self._entry, index, self._file._framework)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(read_slice(self._file._handle(), self._entry, ..., "numpy"), dtype)

    def __repr__(self) -> str:
        return f"<h5ckpt.Tensor {self.key!r} {self.dtype}{list(self.shape)}>"


class Node:
    """A node of a file. Its `path` is the first that leads to it."""

    def __init__(self, file: "File", pointer: int) -> None:
        self._file, self._pointer = file, pointer
        self.id: int = library.node_id(pointer)
        self.path: str = decode(filled_text(library.node_path, pointer))

    @property
    def children(self) -> dict[str, "Node"]:
        _held = self._file._handle()
        return {name: Node(self._file, child) for name, child in children_of(self._pointer).items()}

    @property
    def tensors(self) -> dict[str, Tensor]:
        _held = self._file._handle()
        return {name: Tensor(self._file, entry) for name, entry in entries_of(self._pointer).items()}

    @property
    def metadata(self) -> dict[str, str]:
        _held = self._file._handle()
        return metadata_of(self._pointer)

    def __repr__(self) -> str:
        return f"<h5ckpt.Node {self.id} {self.path!r}>"


class File:
    """An open checkpoint, which threads may share. Paths and keys are those of h5ckpt.h; dots work too."""

    def __init__(self, path: FilePath, *, framework: Framework = "numpy") -> None:
        check_framework(framework)
        file, step = Owned(), c_int64()
        library.call("open", encode_path(path), None, ctypes.byref(file))
        self._file: Owned | None = file.release_with(library.close)
        self._framework: Framework = framework
        self.path: str = os.fsdecode(path)
        self.format: str = decode(library.format_about(library.file_format(file)).contents.name)
        self.step: int | None = step.value if library.file_step(file, step) else None  # a manager's

    def close(self) -> None:
        """Calls that other threads have begun will finish. Arrays that were read stay valid."""
        self._file = None

    def __enter__(self) -> "File":  # noqa: PYI034 - Self needs Python 3.11
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<h5ckpt.File {self.path!r}>"

    def _handle(self) -> Owned:
        """The file, and all pointers into it, stay valid while the result is held."""
        file = self._file
        if file is None:
            raise ValueError(f"{self.path} is closed")
        return file

    @property
    def nodes(self) -> list[Node]:
        """All nodes, by rising id."""
        file = self._handle()
        pointers = (library.file_node(file, i) for i in range(library.file_node_count(file)))
        return [Node(self, pointer) for pointer in pointers if pointer]

    @property
    def metadata(self) -> dict[str, str]:
        """The root's."""
        return self.node(0).metadata

    def node(self, id_or_path: int | str) -> Node:
        file, found = self._handle(), c_int64()
        if isinstance(id_or_path, str):
            self._find("find_node", id_or_path, found)
        node_id = found.value if isinstance(id_or_path, str) else operator.index(id_or_path)
        pointer = library.file_node(file, node_id) if 0 <= node_id < library.file_node_count(file) else None
        if not pointer:
            raise NoKeyError(f"{self.path} has no node {node_id}", "H5CKPT_ERR_NO_SUCH_NODE")
        return Node(self, pointer)

    def __getitem__(self, key: str) -> Tensor:
        file, entry, node_id = self._handle(), c_void_p(), c_int64()
        self._find("find_tensor", key, entry)
        path = filled_text(library.entry_key, entry.value or 0).rpartition(b"/.ATTRIBUTES/")[0]
        library.call("find_node", file, path, ctypes.byref(node_id))
        return Tensor(self, Entry(entry.value or 0, library.file_node(file, node_id)))

    # Without this, Python would iterate by asking for the keys 0, 1, 2...
    __iter__ = None

    def __contains__(self, key: str) -> bool:
        try:
            self[key]
        except NoKeyError:
            return False
        return True

    def _find(self, function: str, key: str, result: c_int64 | c_void_p) -> None:
        try:
            library.call(function, self._handle(), encode(key), ctypes.byref(result))
        except Error as error:
            if error.status != NOT_FOUND:
                raise
            raise NoKeyError(str(error), NOT_FOUND) from None

    def load(self, key: str | int | None = None, *, flat: bool = False, exclude: Patterns = ()) -> Any:
        """Reads all, a node by path or id, or one tensor, into new arrays.

        A node becomes a dict; with `flat`, one dict of dotted names, as `load_state_dict` takes. Tied
        tensors are one array, and shared nodes one dict. A tensor that cannot be read is an error, unless
        one of the `exclude` patterns takes its path from the root. A shared dict is filtered by the first
        path that is not excluded.
        """
        file = self._handle()
        found = self._tensor_or_node(key) if isinstance(key, str) and key.strip("/") else self.node(key or 0)
        if isinstance(found, Tensor):
            return found[...]
        return load_node(file, Tree(self.path, flat, exclude), found._pointer, self._framework)

    def _tensor_or_node(self, key: str) -> Tensor | Node:
        try:
            return self[key.rstrip("/")]
        except NoKeyError as no_tensor:
            try:
                return self.node(key)
            except NoKeyError as no_node:
                raise NoKeyError(f"{no_tensor}\n{no_node}", NOT_FOUND) from None

    def restore(
        self,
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
        """Fills the arrays and tensors of `state`, and replaces its numbers and texts in their containers.

        Raises MismatchError, with nothing changed, unless the two agree in names, shapes and dtypes. Returns
        the findings that the `allow_` options tolerated. `renames` maps prefixes of the state's paths to the
        file's. With `verify_first`, damage too is found before anything changes. A cast that would
        make a finite float infinite or NaN is refused without `allow_overflow`.
        """
        flags = flags_of(allow_missing, allow_unused, allow_cast, allow_overflow, verify_first)
        options = RestoreOptions(flags=flags)
        select(options, include, exclude, renames or {})
        graph = StateGraph(to_restore=True)
        graph.add(graph.root, state)
        findings = restore_graph(self._handle(), graph, options)
        graph.finish_restore()
        return findings

    def restore_nodes(
        self,
        states: Mapping[int, object] | Mapping[str, object] | Mapping[int | str, object],
        *,
        allow_missing: bool = False,
        allow_unused: bool = False,
        allow_cast: bool = False,
        allow_overflow: bool = False,
        verify_first: bool = False,
    ) -> list[Finding]:
        """Restores each state from the node of that id or path, as `restore` does.

        If any state is nested, all are held against their nodes' whole subtrees; otherwise only against
        their nodes' own tensors.
        """
        graph, targets = StateGraph(to_restore=True), []
        for which, state in states.items():
            node = library.child(graph.root, encode(repr(which)))
            graph.add(node, state)
            if isinstance(which, str):
                targets.append(Target(ID_OF_PATH, node, encode(which)))
            elif 0 <= operator.index(which) < 2**63:
                targets.append(Target(operator.index(which), node))
            else:
                raise ValueError(f"{which} is no node id")
        flags = flags_of(allow_missing, allow_unused, allow_cast, allow_overflow, verify_first)
        options = RestoreOptions(flags=flags | (RECURSIVE if graph.has_children else 0))
        findings = restore_graph(self._handle(), graph, options, targets)
        graph.finish_restore()
        return findings
