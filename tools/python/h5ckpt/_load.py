"""A file's nodes as dicts."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from ._catalog import Entry, children_of, entries_of
from ._dtypes import Framework
from ._errors import Error
from ._native import Owned, Patterns, decode, encode, encode_patterns, filled_text, library
from ._read import read_entries

# A few nodes that share children can have more paths than memory could hold.
MAX_REPEATED_NAMES = 1_000_000
MAX_REPEATED_CHARACTERS = 100_000_000

Item = TypeVar("Item")


class Visit(NamedTuple):
    node: int
    path: str  # by which the walk came, and which patterns are held against
    prefix: str = ""  # of its items' names in their dict


def path_below(path: str, name: str) -> str:
    return path + "/" + (name.replace(".", "..").replace("/", ".S") or ".E")


class Tree:
    """Plans the dicts, with each Entry in the place of its value."""

    def __init__(self, file_name: str, flat: bool, exclude: Patterns) -> None:
        self.file_name, self.flat = file_name, flat
        self.patterns = encode_patterns(exclude)
        self.matched: set[bytes] = set()
        self.dicts: dict[int, dict[str, Any]] = {}
        self.unfilled: list[Visit] = []
        self.entries_of, self.children_of = functools.cache(entries_of), functools.cache(children_of)
        self.visited: set[int] = set()
        self.repeated_names = self.repeated_characters = 0

    def error(self, message: str, status: str) -> Error:
        return Error(f"{self.file_name}: {message}", "H5CKPT_ERR_" + status)

    def plan(self, top: int) -> dict[str, Any]:
        result = self.dict_of(top, decode(filled_text(library.node_path, top)))
        for visit in self.unfilled:
            for name, item in self.items_of(visit):
                if name in self.dicts[visit.node]:
                    raise self.error(f"two items are named {name!r}; read them by their keys", "DUPLICATE")
                self.dicts[visit.node][name] = item
        for pattern in self.patterns:
            if pattern not in self.matched:
                raise self.error(f"the pattern {decode(pattern)!r} leaves nothing out", "NOT_FOUND")
        return result

    def dict_of(self, node: int, path: str) -> dict[str, Any]:
        if node not in self.dicts:
            self.dicts[node] = {}
            self.unfilled.append(Visit(node, path))
        return self.dicts[node]

    def is_excluded(self, path: str) -> bool:
        matching = [pattern for pattern in self.patterns if library.pattern_matches(pattern, encode(path))]
        self.matched.update(matching)
        return bool(matching)

    def kept(self, items: Mapping[str, Item], path: str) -> Mapping[str, Item]:
        if not self.patterns:
            return items
        return {name: item for name, item in items.items() if not self.is_excluded(path_below(path, name))}

    def count(self, visit: Visit) -> None:
        if visit.node in self.visited:
            names = [*self.entries_of(visit.node), *self.children_of(visit.node)]
            self.repeated_names += len(names)
            self.repeated_characters += sum(len(visit.path) + len(name) for name in names)
        if self.repeated_names > MAX_REPEATED_NAMES or self.repeated_characters > MAX_REPEATED_CHARACTERS:
            raise self.error("its shared nodes have too many dotted names", "LIMIT")
        self.visited.add(visit.node)

    def items_of(self, top: Visit) -> Iterator[tuple[str, Any]]:
        """A child is spelled out with dots if the dict is flat, or if a tensor has its name."""
        ancestors: set[int] = set()
        stack = [top]
        while stack:
            node, path, prefix = visit = stack[-1]
            if node in ancestors:
                ancestors.remove(stack.pop().node)
                continue
            ancestors.add(node)
            self.count(visit)
            entries = self.kept(self.entries_of(node), path + "/.ATTRIBUTES")
            yield from ((prefix + name, entry) for name, entry in entries.items())
            dotted = []
            for name, child in self.kept(self.children_of(node), path).items():
                if not self.flat and name not in entries:
                    yield prefix + name, self.dict_of(child, path_below(path, name))
                elif child not in ancestors:
                    dotted.append(Visit(child, path_below(path, name), f"{prefix}{name}."))
            stack += reversed(dotted)


def load_node(file: Owned, tree: Tree, node: int, framework: Framework) -> dict[str, Any]:
    result = tree.plan(node)
    places = [
        (items, name, item)
        for items in tree.dicts.values()
        for name, item in items.items()
        if isinstance(item, Entry)
    ]
    values = read_entries(file, dict.fromkeys(entry for _, _, entry in places), framework)
    for items, name, entry in places:
        items[name] = values[entry]
    return result
