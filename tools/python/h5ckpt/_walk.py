"""Walking a state's containers, and giving each a node: what a save and a restore have in common."""

import argparse
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._dtypes import number_by_dtype
from ._memory import Memory
from ._outline import LONE_NAME, positional_name, spelling_of
from ._values import items_of_list

LIST_TYPES = (list, tuple, set, frozenset)


@dataclass(slots=True)
class Visit:
    """A container and its place in the state. For a lone value, it is a dict that holds just that."""

    container: Any
    node: int
    parent: "Visit | None" = None
    key: object = None
    name: str = ""
    is_lone: bool = False
    taken: Collection[str] = ()  # names below its node that the dotted keys of outer containers have

    def place_of(self, *keys: object) -> str:
        visit, steps = self, [] if self.is_lone else list(keys)
        while visit.parent:
            steps.insert(0, visit.key)
            visit = visit.parent
        return "state" + "".join(f"[{key!r}]" for key in steps)


def is_container(value: object) -> bool:
    return isinstance(value, (Mapping, *LIST_TYPES, argparse.Namespace))


def items_of(container: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    """Keys and values, of one instant even if another thread changes the container."""
    if isinstance(container, LIST_TYPES):
        values = list(items_of_list(container))
        return range(len(values)), values
    items = dict(container) if isinstance(container, Mapping) else dict(vars(container))
    return list(items), list(items.values())


def prefixes_of(name: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a name at a dot."""
    dot = name.find(".")
    while dot >= 0:
        yield name[:dot], name[dot + 1 :]
        dot = name.find(".", dot + 1)


def is_valid_name(name: str) -> bool:
    """A lone surrogate may stand for a byte that is not UTF-8."""
    try:
        encoded = name.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return False
    is_short = (
        len(encoded) <= _native.MAX_NAME_BYTES or max(map(len, encoded.split(b"."))) <= _native.MAX_NAME_BYTES
    )
    return is_short and "\0" not in name and encoded.decode(errors="surrogateescape") == name


def are_plain_names(keys: Sequence[Any]) -> bool:
    if set(map(type, keys)) != {str}:
        return not keys
    joined = "".join(keys)
    return joined.isascii() and "\0" not in joined and max(map(len, keys)) <= _native.MAX_NAME_BYTES


def names_of(keys: Sequence[Any], taken: Collection[str]) -> tuple[Sequence[str], list[int]]:
    """The names, which may be `keys` itself, and the positions of those that go by position."""
    if not taken and isinstance(keys, range):
        return list(map(str, keys)), []
    if not taken and are_plain_names(keys):
        return keys, []
    names: dict[str, None] = {}
    unnamed = []
    for position, key in enumerate(keys):
        name = spelling_of(key)
        is_free = name is not None and name not in names and name not in taken
        if not (name is not None and is_free and is_valid_name(name)) or any(
            p in taken for p, _ in prefixes_of(name)
        ):
            name = positional_name(position)
            unnamed.append(position)
        if name in names or name in taken:
            raise TypeError(f"the key {key!r} needs the name {name!r}, which another has")
        names[name] = None
    return list(names), unnamed


def with_place(error: Exception, place: str) -> Exception:
    return (ValueError if isinstance(error, ValueError) else TypeError)(f"{place}: {error}")


class Walk:
    """Owns a graph. Containers are filled breadth-first, so that outer keys get their names first."""

    def __init__(self) -> None:
        self.graph, self.root = _native.new_graph()
        self.has_children = False
        # One Memory for each value that needs a copy, so that the library sees a tie.
        self.copies: dict[object, Memory] = {}
        self._linkable: dict[int, Visit] = {}  # by id(), which the Visit keeps unique
        self._waiting: deque[Visit] = deque()

    def add(self, node: int, state: object, is_lone: bool) -> None:
        """Puts the state's items on `node`."""
        if state is None:
            raise TypeError("the state is None")
        self._begin(Visit({LONE_NAME: state}, node, is_lone=True) if is_lone else Visit(state, node))
        while self._waiting:
            self.fill(self._waiting.popleft())

    def fill(self, visit: Visit) -> None:
        raise NotImplementedError

    def bind_plain_arrays(
        self, visit: Visit, names: Sequence[str], values: Sequence[Any], to_fill: bool
    ) -> Iterator[int]:
        """The short way for most of NumPy's arrays. Yields the position of each other item, in its turn."""
        position, names, values = 0, list(names), list(values)
        while position < len(values):
            if type(values[position]) is np.ndarray:
                position = _native.bind_run(
                    self.graph, visit.node, names, values, position, number_by_dtype, to_fill
                )
            if position < len(values):
                yield position
            position += 1

    def bind(self, visit: Visit, name: str, memory: Memory) -> None:
        _native.bind(self.graph, visit.node, name, *memory[:5])

    def link(self, visit: Visit, key: object, name: str, first: Visit) -> None:
        """For a container that was met before."""
        _native.child(visit.node, name, first.node)

    def _begin(self, visit: Visit) -> None:
        # A restore replaces an immutable container in each of its places, so it cannot be one node.
        if not isinstance(visit.container, tuple | frozenset):
            self._linkable[id(visit.container)] = visit
        self._waiting.append(visit)

    def enter(self, visit: Visit, names: Sequence[str], inner: Mapping[str, tuple[Any, Any]]) -> list[Visit]:
        """Gives a node to each of the `inner` containers, which are keys and values by name."""
        self.has_children = True
        taken = defaultdict[str, set[str]](set)
        for name in (*names, *visit.taken):
            for prefix, rest in prefixes_of(name) if "." in name else ():
                if prefix in inner:
                    taken[prefix].add(rest)
        visits = []
        for name, (key, container) in inner.items():
            first = self._linkable.get(id(container))
            if first and (first.taken or name in taken):
                raise TypeError(f"{visit.place_of(key)} is shared, and another key adds to it in one place")
            if first:
                self.link(visit, key, name, first)
                continue
            visits.append(
                Visit(container, _native.child(visit.node, name), visit, key, name, taken=taken.get(name, ()))
            )
            self._begin(visits[-1])
        return visits
