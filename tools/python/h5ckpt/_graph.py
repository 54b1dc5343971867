"""A nested Python state as a graph of the library's."""

import argparse
import ctypes
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._dtypes import Array
from ._memory import Memory, StringMemory, TorchMemory, is_torch_tensor, memory_of_array, torch_view
from ._native import Library, Owned, encode, library
from ._values import as_array, from_array, like

# A file has one type for str and bytes. This metadata, after a tensor's name, brings bytes back as bytes.
BYTES_MARK = b".is_bytes"

Put = Callable[[Any], None]


class Graph:
    """Owns an h5ckpt_graph, and keeps alive the memory that it binds."""

    def __init__(self, native: Library = library) -> None:
        self.native = native
        self.pointer = Owned(native.graph_new()).release_with(native.graph_free)
        self.root: int = native.root(self.pointer)
        self.bound: list[Memory] = []

    def bind(self, node: int, name: bytes, memory: Memory) -> None:
        """An error sticks to the graph, and fails its save or restore."""
        self.native.bind_tensor(node, name, ctypes.byref(memory.description))
        self.bound.append(memory)


class Place(NamedTuple):
    """Where a value lies in the state."""

    parent: "Place | None"
    key: object
    put: Put | None  # replaces the value; None if nothing can

    def __str__(self) -> str:
        keys, place = [], self
        while place.parent:
            keys.append(f"[{place.key!r}]")
            place = place.parent
        return "state" + "".join(reversed(keys))


class TupleChanges:
    """A tuple's new items, gathered so that it is rebuilt once."""

    def __init__(self, original: tuple[Any, ...], put: Put) -> None:
        self.original, self.put = original, put
        self.items: dict[object, object] = {}

    def apply(self) -> None:
        if self.items:
            self.put(like(self.original, [self.items.get(i, old) for i, old in enumerate(self.original)]))


def is_made_on_demand(container: object, key: object, value: object) -> bool:
    """As by an open .npz file or a shelf."""
    return isinstance(container, Mapping) and not isinstance(container, dict) and container[key] is not value


def names_of(key: object) -> list[bytes]:
    if key is None or isinstance(key, bool):
        return [str(key).encode()]
    if isinstance(key, int | np.integer):
        return [b"%d" % key]
    if not isinstance(key, str):
        raise TypeError(f"a key must be a str or an int, not {type(key).__name__}")
    return encode(key).split(b".")


def replacer(original: object, array: Array, put: Put | None) -> Callable[[], None]:
    if isinstance(original, list):
        put = partial(original.__setitem__, slice(None))
    if put is None:
        raise TypeError(f"a {type(original).__name__} can be restored only inside a dict or list")
    return lambda: put(from_array(array, original))


class StateGraph(Graph):
    def __init__(self, *, to_restore: bool, native: Library = library) -> None:
        super().__init__(native)
        self.to_restore = to_restore
        self.has_children = False
        self.has_torch_tensors = False
        # One Memory for each value, so that the library sees a tie where a copy is bound.
        self._memories: dict[object, tuple[object, Memory]] = {}
        self._arrays: dict[object, Array] = {}  # made from values that have no memory to bind
        self._containers: dict[int, tuple[object, int]] = {}  # by id(), which the reference keeps unique
        self._waiting: deque[tuple[int, object, Place]] = deque()
        self._tuples: list[TupleChanges] = []  # an inner one comes after the one that holds it
        self._shared: dict[int, Place] = {}
        self._filled: set[int] = set()
        self._entered_by_dots: set[int] = set()

    def add(self, node: int, state: object) -> None:
        """Puts the state's items on `node`; a lone value becomes its tensor `value`."""
        if state is None:
            raise TypeError("the state is None")
        self._add(node, [], state, Place(None, None, None))
        while self._waiting:
            parent, container, container_place = self._waiting.popleft()
            for place, value in self._items_of(container, container_place):
                if self.to_restore and is_made_on_demand(container, place.key, value):
                    raise TypeError(f"{place} is a new object each time, so filling it would change nothing")
                self._add(parent, None, value, place)
        for shared in self._shared.keys() & self._entered_by_dots:
            raise ValueError(f"{self._shared[shared]} is shared, and another key adds to it in one place")

    def finish_restore(self) -> None:
        for _, memory in self._memories.values():
            memory.finish_restore()
        for changes in reversed(self._tuples):
            changes.apply()

    def _items_of(self, container: Any, place: Place) -> Iterator[tuple[Place, Any]]:
        changeable = container if isinstance(container, MutableMapping | list) else None
        if isinstance(container, tuple) and place.put:
            self._tuples.append(TupleChanges(container, place.put))
            changeable = self._tuples[-1].items
        for key, value in container.items() if isinstance(container, Mapping) else enumerate(container):
            put = None if changeable is None else partial(changeable.__setitem__, key)
            yield Place(place, key, put), value

    def _add(self, node: int, names: list[bytes] | None, value: object, place: Place) -> None:
        if value is None or (isinstance(value, list | tuple) and not value and place.parent):
            return
        try:
            self._add_named(node, names_of(place.key) if names is None else names, value, place)
        except (TypeError, OverflowError) as error:
            raise TypeError(f"{place}: {error}") from None
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None

    def _add_named(self, node: int, names: list[bytes], value: object, place: Place) -> None:
        for name in names[:-1]:
            node = self._child(node, name)
            self._entered_by_dots.add(node)
        memory = self._memory_of(value, place)
        if memory is None:
            self._add_container(node, names[-1] if names else None, value, place)
            return
        name = names[-1] if names else b"value"
        if self.to_restore:
            memory.prepare_restore()
        elif isinstance(memory, StringMemory) and memory.is_bytes:
            self.native.set_metadata(node, name + BYTES_MARK, b"true")
        self.bind(node, name, memory)

    def _child(self, node: int, name: bytes) -> int:
        self.has_children = True
        return int(self.native.child(node, name) or 0)

    def _add_container(self, node: int, name: bytes | None, value: object, place: Place) -> None:
        container = vars(value) if isinstance(value, argparse.Namespace) else value
        if not isinstance(container, Mapping | list | tuple):
            raise TypeError(f"a {type(value).__name__} is no array, tensor, number, text, dict or list")
        if name is not None and id(container) in self._containers:
            _, existing = self._containers[id(container)]
            self.native.link(node, name, existing)
            self._shared[existing] = place
            self.has_children = True
            return
        node = node if name is None else self._child(node, name)
        if node in self._filled:
            self._entered_by_dots.add(node)
        self._filled.add(node)
        # A restore replaces a tuple in each of its places, so it cannot be one node.
        if not isinstance(container, tuple):
            self._containers[id(container)] = container, node
        self._waiting.append((node, container, place))

    def _memory_of(self, value: Any, place: Place) -> Memory | None:
        if is_torch_tensor(value):
            self.has_torch_tensors = True
            return self._memory_for(torch_view(value), value, TorchMemory)
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError("a masked array would lose its mask")
        array = as_array(value)
        if array is None and isinstance(value, np.ndarray):
            return self._memory_for(id(value), value, memory_of_array)
        if array is None:
            return None
        # Equal numbers, texts and tuples may be one object without the user's knowing.
        identity = id(value) if isinstance(value, list | np.ndarray) else object()
        array = self._arrays.setdefault(identity, array)
        memory = self._memory_for(identity, value, lambda _: memory_of_array(array))
        if self.to_restore:
            memory.write_backs.append(replacer(value, array, place.put))
        return memory

    def _memory_for(self, identity: object, value: Any, make: Callable[[Any], Memory]) -> Memory:
        if identity not in self._memories:
            self._memories[identity] = value, make(value)
        return self._memories[identity][1]
