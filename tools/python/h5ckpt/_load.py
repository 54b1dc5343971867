"""A file's nodes as Python containers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from . import _native
from ._errors import Error
from ._literals import MAPPINGS, value_of
from ._memory import is_tensor
from ._options import Patterns, patterns_of
from ._outline import FACTORIES, LISTS, Outline
from ._read import Reader
from ._structure import Child, Constant, Contents, Item, Names, Route, Structure

IMMUTABLE = ("tuple", "frozenset", "value")


def path_below(path: str, name: str, is_tensor: bool = False) -> str:
    escaped = name.replace(".", "..").replace("/", ".S") or ".E"
    return f"{path}/.ATTRIBUTES/{escaped}" if is_tensor else f"{path}/{escaped}"


def as_dict(contents: Contents) -> Contents:
    """For a list that is not whole."""
    return Contents(Outline(), list(map(str, contents.keys)), contents.routes, contents.items)


def is_whole(contents: Contents) -> bool:
    if contents.outline.type == "value":
        return len(contents.keys) == 1
    return len(contents.keys) == contents.outline.length and all(type(key) is int for key in contents.keys)


def new_container(outline: Outline) -> Any:
    if outline.type == "defaultdict":
        return defaultdict(FACTORIES.get(outline.factory))
    container = (MAPPINGS | LISTS)[outline.type]()
    if outline.metadata is not None and hasattr(container, "__dict__"):
        container._metadata = value_of(outline.metadata)
    return container


def fingerprint(keys: list[Any], items: list[Item], values: list[Any]) -> str:
    """Equal for copies of a container that nothing has changed since: their arrays are tied."""

    def has_identity(item: Item, value: Any) -> bool:
        is_array = isinstance(value, np.ndarray) or is_tensor(value)
        return isinstance(item, Child) or (is_array and 0 not in value.shape)

    pairs = zip(items, values, strict=True)
    return ascii([keys, [id(value) if has_identity(item, value) else [value] for item, value in pairs]])


class Loading:
    def __init__(self, structure: Structure, reader: Reader, file_name: str, exclude: Patterns) -> None:
        self.structure, self.reader, self.file_name = structure, reader, file_name
        self.names = Names(structure.file, file_name)
        self.patterns, self.matched = patterns_of(exclude), set[str]()

    def error(self, message: str, status: str) -> Error:
        return Error(f"{self.file_name}: {message}", "H5CKPT_ERR_" + status)

    def keeps(self, path: str, name: str, is_tensor: bool) -> str | None:
        """The item's path, unless it is excluded."""
        path = path_below(path, name, is_tensor)
        matching = [pattern for pattern in self.patterns if _native.pattern_matches(pattern, path)]
        self.matched.update(matching)
        return None if matching else path

    def follow(self, path: str, route: Route, item: Item) -> str | None:
        *nodes, last = route.split(".") if isinstance(route, str) else route
        for name in nodes:
            path = path_below(path, name)
        return self.keeps(path, last, not isinstance(item, Child))

    def require_unique(self, keys: Sequence[Any]) -> None:
        if len(set(keys)) < len(keys):
            seen = set()
            for key in keys:
                if key in seen:
                    raise self.error(f"two items are named {key!r}; read them by their keys", "DUPLICATE")
                seen.add(key)

    def read(self, handles: list[int]) -> list[Any]:
        for pattern in self.patterns:
            if pattern not in self.matched:
                raise self.error(f"the pattern {pattern!r} leaves nothing out", "NOT_FOUND")
        # The tensors of a shared node come once for each of its dotted names.
        distinct = list(dict.fromkeys(handles))
        values = self.reader.read(distinct, self.structure.kinds)
        if len(distinct) == len(handles):
            return values
        return list(map(dict(zip(distinct, values, strict=True)).__getitem__, handles))

    def path_of(self, node: int) -> str:
        return _native.node_path(self.structure.file, node) or ""

    def flat(self, node: int) -> dict[str, Any]:
        names, handles = self.names.below(node, self.keeps if self.patterns else None, self.path_of(node))
        self.require_unique(names)
        return dict(zip(names, self.read(handles), strict=True))

    def kept_contents(self, node: int, path: str, takes_all: bool) -> tuple[Contents, Sequence[str | None]]:
        """Also the items' paths, which only patterns need."""
        found = self.structure.contents_of(node, self.names, takes_all)
        paths: list[str | None] = [""] * len(found.items)
        if self.patterns:
            paths = [self.follow(path, *pair) for pair in zip(found.routes, found.items, strict=True)]
            keys, routes = list(compress(found.keys, paths)), list(compress(found.routes, paths))
            found = Contents(found.outline, keys, routes, list(compress(found.items, paths)))
            paths = list(filter(None, paths))
        if found.outline.type in (*LISTS, "value") and not is_whole(found):
            found = as_dict(found)
        self.require_unique(found.keys)
        return found, paths

    def plan(self, top: int) -> tuple[dict[int, Contents], list[int]]:
        """The containers by node, each after the first that holds it; and their entries in that order."""
        takes_all = self.structure.is_inside_a_key(top)
        planned: dict[int, Contents] = {}
        waiting, seen, shared, handles = [(top, self.path_of(top))], {top}, set[int](), list[int]()
        for node, path in waiting:
            contents, paths = planned[node], _ = self.kept_contents(node, path, takes_all)
            own = [item for item in contents.items if type(item) is int]
            handles += own
            for item, item_path in zip(contents.items, paths, strict=True) if len(own) < len(paths) else ():
                if isinstance(item, Child) and item.node in seen:
                    shared.add(item.node)
                elif isinstance(item, Child):
                    seen.add(item.node)
                    waiting.append((item.node, item_path or ""))
        # No save shares such a node, and it could hold itself.
        for node in shared:
            if planned[node].outline.type in IMMUTABLE:
                planned[node] = as_dict(planned[node])
        return planned, handles

    def nested(self, top: int) -> Any:
        planned, handles = self.plan(top)
        values = self.read(handles)
        built = {
            node: new_container(c.outline) for node, c in planned.items() if c.outline.type not in IMMUTABLE
        }
        copies: dict[tuple[int, str, str], Any] = {}
        for node, contents in reversed(planned.items()):
            outline = contents.outline
            items = self.items_of(contents, values, built)
            try:
                if outline.type in IMMUTABLE:
                    built[node] = items[0] if outline.type == "value" else LISTS[outline.type](items)
                elif outline.type in LISTS:
                    (list.extend if outline.type == "list" else set.update)(built[node], items)
                elif outline.type == "Counter":
                    dict.update(built[node], zip(contents.keys, items, strict=True))
                else:
                    built[node].update(zip(contents.keys, items, strict=True))
            except TypeError as error:
                raise self.error(
                    f"the set at {self.path_of(node)!r} is malformed: {error}", "FORMAT"
                ) from None
            if outline.shared:
                mark = outline.shared, outline.type, fingerprint(contents.keys, contents.items, items)
                built[node] = copies.setdefault(mark, built[node])
        return built[top]

    def items_of(self, contents: Contents, values: list[Any], built: dict[int, Any]) -> list[Any]:
        """Takes the container's tensors from the end of `values`."""
        count = list(map(type, contents.items)).count(int)
        own = values[len(values) - count :]
        del values[len(values) - count :]
        if count == len(contents.items):
            return own
        tensors: Iterator[Any] = iter(own)
        return [
            built[item.node]
            if isinstance(item, Child)
            else value_of(item.literal)
            if isinstance(item, Constant)
            else next(tensors)
            for item in contents.items
        ]
