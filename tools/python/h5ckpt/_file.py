"""An open checkpoint, its nodes and its tensors."""

import errno
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from . import _native
from ._dtypes import Array, Framework, check_framework
from ._errors import Error, Finding, NoFileError, NoKeyError
from ._literals import value_of
from ._load import Loading
from ._options import FilePath, Patterns, encode_path, is_url, options_of, restore_flags
from ._outline import OUTLINE
from ._read import Entry, Reader
from ._restore import RestoreWalk
from ._slices import read_slice
from ._structure import Structure

NOT_FOUND = "H5CKPT_ERR_NOT_FOUND"


def open_handle(path: FilePath, flags: int = 0) -> "_native.File":
    try:
        return _native.open_file(encode_path(path), flags)
    except Error as error:
        if error.status != NOT_FOUND:
            raise
        raise NoFileError(str(error), NOT_FOUND, errno.ENOENT) from None


class Tensor:
    """A tensor in a file. Index it as a NumPy array to read the box around those elements; `[...]` is all."""

    def __init__(self, file: "File", handle: int) -> None:
        self._file, self._entry = file, handle
        entry = Entry.at(file._handle(), handle)
        self.name: str = entry.name
        self.key: str = entry.key.decode(errors="surrogateescape")
        self.dtype: str | None = (
            _native.DTYPES[entry.dtype] or None
        )  # as "f32"; None if h5ckpt has no name for it
        self.shape: tuple[int, ...] = entry.shape
        self.problem: str | None = entry.problem  # why it cannot be read

    def __getitem__(self, index: Any) -> Any:
        return read_slice(self._file._handle(), self._entry, index, self._file._framework or "numpy")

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

    def __init__(self, file: "File", node_id: int) -> None:
        self._file = file
        self.id: int = node_id
        self.path: str = _native.node_path(file._handle(), node_id) or ""

    @property
    def children(self) -> dict[str, "Node"]:
        found = _native.children(self._file._handle(), self.id)
        return {name: Node(self._file, child) for name, child in found.items()}

    @property
    def tensors(self) -> dict[str, Tensor]:
        found = _native.entries(self._file._handle(), self.id)
        return {name: Tensor(self._file, handle) for name, handle in found.items()}

    @property
    def metadata(self) -> dict[str, str]:
        """Without the outline that `load` goes by."""
        found = _native.metadata(self._file._handle(), self.id)
        return {name: text for name, text in found.items() if name != OUTLINE}

    def __repr__(self) -> str:
        return f"<h5ckpt.Node {self.id} {self.path!r}>"


class File:
    """An open checkpoint, which threads may share. Paths and keys are those of h5ckpt.h; dots work too."""

    def __init__(self, path: FilePath, *, framework: Framework | None = None) -> None:
        check_framework(framework)
        self._adopt(open_handle(path), path, framework)

    @classmethod
    def _of(
        cls, handle: "_native.File", path: FilePath, framework: Framework | None, is_mapped: bool = False
    ) -> Self:
        file = cls.__new__(cls)
        file._adopt(handle, path, framework, is_mapped)
        return file

    def _adopt(
        self, handle: "_native.File", path: FilePath, framework: Framework | None, is_mapped: bool = False
    ) -> None:
        self._file: _native.File | None = handle
        self._structure: Structure | None = None
        self._framework, self._is_mapped = framework, is_mapped
        self.format: str
        self.step: int | None  # a manager's
        self.format, self.step, self._n_ids, main_path = _native.about_file(handle)
        # A URL may hold a secret.
        self.path: str = os.fsdecode(main_path if is_url(encode_path(path)) else path)

    def close(self) -> None:
        """Calls that other threads have begun will finish. Arrays that were read stay valid."""
        self._file = self._structure = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<h5ckpt.File {self.path!r}>"

    def _handle(self) -> "_native.File":
        """The file stays open while the result is held."""
        file = self._file
        if file is None:
            raise ValueError(f"{self.path} is closed")
        return file

    def _read_structure(self) -> Structure:
        structure = self._structure or Structure(self._handle(), self.path)
        if self._file is not None:
            self._structure = structure
        return structure

    def _has_node(self, node_id: int) -> bool:
        return 0 <= node_id < self._n_ids and _native.node_path(self._handle(), node_id) is not None

    @property
    def nodes(self) -> list[Node]:
        """All nodes, by rising id."""
        return [Node(self, node_id) for node_id in range(self._n_ids) if self._has_node(node_id)]

    @property
    def metadata(self) -> dict[str, str]:
        """The root's."""
        return self.node(0).metadata

    def node(self, id_or_path: int | str) -> Node:
        if isinstance(id_or_path, str):
            return Node(self, self._find(_native.find_node, id_or_path))
        node_id = operator.index(id_or_path)
        if not self._has_node(node_id):
            raise NoKeyError(f"{self.path} has no node {node_id}", "H5CKPT_ERR_NO_SUCH_NODE")
        return Node(self, node_id)

    def __getitem__(self, key: str) -> Tensor:
        return Tensor(self, self._find(_native.find_tensor, key))

    # Without this, Python would iterate by asking for the keys 0, 1, 2...
    __iter__ = None

    def __contains__(self, key: str) -> bool:
        try:
            self[key]
        except NoKeyError:
            return False
        return True

    def _find(self, find: Callable[["_native.File", str], int], key: str) -> int:
        try:
            return find(self._handle(), key)
        except Error as error:
            if error.status != NOT_FOUND:
                raise
            raise NoKeyError(str(error), NOT_FOUND) from None

    def load(self, key: str | int | None = None, *, flat: bool = False, exclude: Patterns = ()) -> Any:
        """Reads all, a node by path or id, or one tensor, into new values.

        What Python saved comes back as it was. Any other node becomes a dict. With `flat`, the result is one
        dict of all tensors by their dotted names. Tied tensors are one array, and shared nodes one container.
        A tensor that cannot be read is an error, unless one of the `exclude` patterns takes its path from the
        root. A shared container is filtered by the first path that is not excluded.
        """
        structure, reader = self._read_structure(), Reader(self._handle(), self._framework, self._is_mapped)
        try:
            found = (
                self._tensor_or_node(key) if isinstance(key, str) and key.strip("/") else self.node(key or 0)
            )
        except NoKeyError:
            literals = self._literals_at(str(key))
            if not literals:
                raise
            return value_of(literals[0])
        if isinstance(found, Tensor):
            return reader.read([found._entry], structure.kinds)[0]
        loading = Loading(structure, reader, self.path, exclude)
        return loading.flat(found.id) if flat else loading.nested(found.id)

    def _literals_at(self, key: str) -> list[Any]:
        """A value such as None has no tensor and no node."""
        names, outlined = key.replace(".", "/").strip("/").split("/"), self._read_structure().outlined
        places = (
            (_native.find_node(self._handle(), "/".join(names[:cut]), True), ".".join(names[cut:]))
            for cut in range(len(names))
        )
        return [
            outlined[node].outline.values[name]
            for node, name in places
            if node is not None and node in outlined and name in outlined[node].outline.values
        ]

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

        Numbers and lists are checked as arrays are: an int is no float, and a list must have the saved length.
        A named tuple is matched by its fields. A NumPy text array that is too narrow is replaced.
        """
        flags = restore_flags(allow_missing, allow_unused, allow_cast, allow_overflow, verify_first)
        walk = RestoreWalk(self._handle(), self._read_structure, renames or {})
        walk.add_state(walk.root, state)
        return walk.run(options_of(include, exclude, renames, flags=flags))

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
        walk = RestoreWalk(self._handle(), self._read_structure, {})
        targets: list[tuple[int | str, int]] = []
        for which, state in states.items():
            if not isinstance(which, str) and not 0 <= operator.index(which) < 2**63:
                raise ValueError(f"{which} is no node id")
            target = which if isinstance(which, str) else operator.index(which)
            path = target if isinstance(target, str) else _native.node_path(self._handle(), target)
            targets.append((target, _native.child(walk.root, repr(which))))
            walk.add_state(targets[-1][1], state, path or "")
        flags = restore_flags(allow_missing, allow_unused, allow_cast, allow_overflow, verify_first)
        return walk.run(options_of(flags=flags | _native.RECURSIVE * walk.has_children), targets)
