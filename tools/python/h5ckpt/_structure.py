"""Which items each node of a file has as a Python container, by its outline or by default."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _native
from ._errors import Error
from ._outline import LISTS, LONE_NAME, OUTLINE, TORCH, Kind, Outline, parse_outline

# A few nodes that share children can have more paths than memory could hold. This is about a million names.
NAMES_BUDGET = 100_000_000
COST_OF_NAME = 100


class Child(NamedTuple):
    node: int


class Constant(NamedTuple):
    literal: Any


Item = int | Child | Constant  # an int is an entry's handle
Route = str | tuple[str, ...]  # from the container's node: a dotted name, or raw names


@dataclass(slots=True)
class Contents:
    outline: Outline
    keys: list[Any] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)

    def add(self, key: object, route: Route, item: Item) -> None:
        self.keys.append(key)
        self.routes.append(route)
        self.items.append(item)


class Names:
    """Spells out dotted names, within a budget for nodes that are shared."""

    def __init__(self, file: "_native.File", file_name: str) -> None:
        self.file, self.file_name = file, file_name
        self.marks, self.budget = bytearray(_native.about_file(file)[2]), NAMES_BUDGET

    def below(
        self, node: int, keeps: Callable[[str, str, bool], str | None] | None = None, path: str = ""
    ) -> tuple[list[str], list[int]]:
        names, handles, self.budget = _native.list_flat(self.file, node, self.marks, self.budget, keeps, path)
        self.spend(0)
        return names, handles

    def spend(self, cost: int) -> None:
        self.budget -= cost
        if self.budget < 0:
            raise Error(f"{self.file_name}: its shared nodes have too many dotted names", "H5CKPT_ERR_LIMIT")


class Structure:
    """All outlines are read at once, since a dotted key can take an item from an inner container's node."""

    def __init__(self, file: "_native.File", file_name: str) -> None:
        self.file = file
        self.entries = functools.cache(functools.partial(_native.entries, file))
        self.children = functools.cache(functools.partial(_native.children, file))
        self.splits_at_slashes = _native.about_file(file)[0] == "tfjs"
        self.kinds: dict[int, Kind] = {}  # by handle
        self.outlined: dict[int, Contents] = {}
        self.claimed: set[int | tuple[int, str]] = set()  # handles and edges that a key stands for
        self.passed: set[int] = set()  # nodes that dotted keys lead through
        self.containers: set[int] = {0}  # nodes that keys stand for
        names, parse = Names(file, file_name), functools.cache(parse_outline)
        for node, text in _native.texts_named(file, OUTLINE):
            if outline := parse(text):
                self.outlined[node] = self._follow(node, outline, names)

    def _follow(self, node: int, outline: Outline, names: Names) -> Contents:
        contents = Contents(outline)
        if outline.dotted and outline.type not in (*LISTS, "value"):
            keys, handles = names.below(node)
            self._note_kinds(outline, keys, handles)
            return Contents(outline, keys, list(keys), list(handles))
        if outline.below:
            self._note_kinds(outline, *names.below(node))
        entries = self.entries(node)
        self._note_kinds(outline, list(entries), list(entries.values()))
        listed: list[Any] = [LONE_NAME] if outline.type == "value" else outline.keys or []
        if outline.type in LISTS:
            most = len(entries) + len(self.children(node)) + len(outline.values)
            listed = list(range(min(outline.length or 0, most)))
        for key, name in zip(listed, outline.names_of(listed), strict=True):
            item = self._claim(node, name, outline)
            if item is not None:
                contents.add(key, name, item)
        return contents

    def _note_kinds(self, outline: Outline, names: list[str], handles: list[int]) -> None:
        """A node may hold the tensors of an outer container, whose kinds are noted by then."""
        if self.claimed and not self.claimed.isdisjoint(handles):
            own = {
                name: handle
                for name, handle in zip(names, handles, strict=True)
                if handle not in self.claimed
            }
            names, handles = list(own), list(own.values())
        if outline.arrays == "torch":
            self.kinds.update(dict.fromkeys(handles, TORCH))
        if outline.kinds:
            pairs = zip(names, handles, strict=True)
            self.kinds.update(
                {handle: outline.kinds[name] for name, handle in pairs if name in outline.kinds}
            )

    def _claim(self, node: int, name: str, outline: Outline) -> Item | None:
        constant = Constant(outline.values[name]) if name in outline.values else None
        *path, last = (name.replace("/", ".") if self.splits_at_slashes else name).split(".")
        for segment in path:
            if segment not in self.children(node):
                return constant
            node = self.children(node)[segment]
            self.passed.add(node)
        if last in self.entries(node):
            handle = self.entries(node)[last]
            if path:
                self._note_kinds(outline, [name], [handle])
            self.claimed.add(handle)
            return handle
        if constant or last not in self.children(node):
            return constant
        self.claimed.add((node, last))
        self.containers.add(self.children(node)[last])
        return Child(self.children(node)[last])

    def _unclaimed(self, node: int) -> tuple[dict[str, int], dict[str, int]]:
        entries, children = self.entries(node), self.children(node)
        if not self.claimed:
            return entries, children
        return (
            {name: handle for name, handle in entries.items() if handle not in self.claimed},
            {name: child for name, child in children.items() if (node, name) not in self.claimed},
        )

    def _is_spent(self, top: int) -> bool:
        """Whether the node is there only for dotted keys, which have taken all below it."""
        nodes, seen = [top], {top}
        for node in nodes:
            if node not in self.passed:
                return False
            entries, children = self._unclaimed(node)
            if entries:
                return False
            nodes += set(children.values()) - seen
            seen.update(children.values())
        return True

    def _default_items(self, top: int, names: Names, takes_all: bool) -> Iterator[tuple[str, Route, Item]]:
        """A child is spelled out with dots if a tensor has its name."""
        ancestors: set[int] = set()
        stack: list[tuple[int, tuple[str, ...]]] = [(top, ())]
        while stack:
            node, route = stack[-1]
            if node in ancestors:
                ancestors.remove(stack.pop()[0])
                continue
            ancestors.add(node)
            entries, children = (
                (self.entries(node), self.children(node)) if takes_all else self._unclaimed(node)
            )
            prefix = "".join(name + "." for name in route)
            if route and names.marks[node]:
                names.spend((len(entries) + len(children)) * (COST_OF_NAME + len(prefix)))
            names.marks[node] |= bool(route)
            for name, handle in entries.items():
                yield prefix + name, (*route, name), handle
            dotted = []
            for name, child in children.items():
                if child in self.passed and not takes_all and self._is_spent(child):
                    continue
                if name not in self.entries(node):
                    yield prefix + name, (*route, name), Child(child)
                elif child not in ancestors:
                    dotted.append((child, (*route, name)))
            stack += reversed(dotted)

    def is_inside_a_key(self, node: int) -> bool:
        """Whether its items belong to an outer container."""
        return node in self.passed and node not in self.containers

    def contents_of(self, node: int, names: Names, takes_all: bool) -> Contents:
        """With `takes_all`, a node without an outline also has what outer containers have claimed."""
        named = self.outlined.get(node)
        if named and named.outline.dotted and named.items:
            return named
        contents = (
            Contents(named.outline, named.keys[:], named.routes[:], named.items[:])
            if named
            else Contents(Outline())
        )
        # A merge can give a node to a key whose value lay in the outline.
        constants = {
            route: at for at, route in enumerate(contents.routes) if type(contents.items[at]) is Constant
        }
        for key, route, item in self._default_items(node, names, takes_all and not named):
            if key in constants:
                contents.items[constants.pop(key)] = item
                continue
            contents.add(key, route, item)
        return contents
