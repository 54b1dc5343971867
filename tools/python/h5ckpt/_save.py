"""Saving a Python state."""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._dtypes import STRING
from ._literals import MAPPINGS, literal_of
from ._memory import Memory, is_tensor, memory_of_array, memory_of_tensor
from ._options import FilePath, encode_path, options_of, save_options
from ._outline import BYTES_MARK, FACTORIES, LISTS, NUMPY, OUTLINE, TORCH, Kind, Outline
from ._values import items_of_list, memory_of_list, memory_of_scalar, plain_type
from ._walk import LIST_TYPES, Visit, Walk, is_container, items_of, names_of, with_place


def refuse(value: object) -> TypeError:
    return TypeError(f"a {type(value).__name__} would not come back as one; save its plain value")


def outline_of(container: Any) -> Outline:
    """With just the container's type."""
    kind = type(container)
    if kind is MAPPINGS.get(kind.__name__):
        attributes = getattr(container, "__dict__", {})
        if attributes.keys() - {"_metadata"}:
            raise TypeError(f"its attributes would be lost: {', '.join(attributes)}")
        return Outline(kind.__name__, metadata=literal_of(attributes.get("_metadata")))
    if kind is LISTS.get(kind.__name__):
        return Outline(kind.__name__)
    if kind is defaultdict:
        factory = getattr(container.default_factory, "__name__", "")
        return (
            Outline("defaultdict", factory)
            if FACTORIES.get(factory) is container.default_factory
            else Outline()
        )
    if kind is argparse.Namespace:
        return Outline()
    if isinstance(container, tuple) and (
        hasattr(kind, "_fields") or kind is getattr(sys.modules.get("torch"), "Size", None)
    ):
        return Outline("tuple", fields=getattr(kind, "_fields", ()))
    raise refuse(container)


def lies_in_outline(value: object) -> bool:
    return value is None or (isinstance(value, LIST_TYPES) and not value)


def describe_tensors(outline: Outline, names: Sequence[str], kinds: dict[str, Kind | None]) -> None:
    """`kinds` has None for an item that is no tensor, and nothing for a plain NumPy array."""
    arrays = (
        kind.name for name in names if (kind := kinds.get(name, NUMPY)) and kind.name in ("numpy", "torch")
    )
    is_torch = bool(kinds) and next(arrays, "") == "torch"
    defaults = (None, Kind(), TORCH if is_torch else NUMPY)
    outline.arrays = "torch" if is_torch else ""
    outline.kinds = {
        name: kind
        for name in (names if is_torch else kinds)
        if (kind := kinds.get(name, NUMPY)) and kind not in defaults
    }


class SaveWalk(Walk):
    outlines_empty_dicts = False

    def __init__(self, state: object, metadata: Mapping[str, str] | None) -> None:
        super().__init__()
        self.has_torch_tensors = False
        is_packed = isinstance(state, LIST_TYPES) and self.memory_of(state) is not None
        self.add(self.root, state, is_lone=is_packed or not is_container(state))
        # As the PyTorch reader does: transformers 4 refuses a safetensors file without it.
        implied = {"format": "pt"} if self.has_torch_tensors else {}
        for name, text in {**implied, **(metadata or {})}.items():
            if not isinstance(text, str):
                raise TypeError(f"metadata[{name!r}] must be a str, not {type(text).__name__}")
            if name == OUTLINE:
                raise ValueError(f"the metadata {OUTLINE!r} is h5ckpt's own")
            _native.set_metadata(self.root, name, text)

    def memory_of(self, value: Any) -> Memory | None:
        """None for a container that needs a node."""
        if is_tensor(value):
            self.has_torch_tensors, torch = True, sys.modules["torch"]
            if type(value) is not torch.Tensor and type(value) is not torch.nn.Parameter:
                raise refuse(value)
            return memory_of_tensor(value, self.copies)
        if id(value) in self.copies:
            return self.copies[id(value)]
        found = self.new_memory_of(value)
        # Equal numbers, texts and tuples may be one object without the user's knowing.
        if found and isinstance(value, np.ndarray | list | set):
            found = self.copies[id(value)] = found._replace(owner=(found.owner, value))
        return found

    def new_memory_of(self, value: Any) -> Memory | None:
        if type(value) in (np.ndarray, np.memmap):
            return memory_of_array(value)
        if isinstance(value, LIST_TYPES):
            items, outline = items_of_list(value), outline_of(value)
            return memory_of_list(
                items, set(map(type, items)), Kind(outline.type, fields=tuple(outline.fields))
            )
        if is_container(value):
            return None
        memory = memory_of_scalar(value) if plain_type(value) is type(value) else None
        if memory is None:
            raise refuse(value)
        return memory

    def bind(self, visit: Visit, name: str, memory: Memory) -> None:
        super().bind(visit, name, memory)
        if memory.is_bytes:
            path, dot, last = name.rpartition(".")
            _native.set_metadata(
                _native.child(visit.node, path) if dot else visit.node, last + BYTES_MARK, "true"
            )

    def fill(self, visit: Visit) -> None:
        keys, values = items_of(visit.container)
        try:
            outline = Outline("value") if visit.is_lone else outline_of(visit.container)
            names, outline.unnamed = names_of(keys, visit.taken)
        except TypeError as error:
            raise with_place(error, visit.place_of()) from None
        kinds: dict[str, Kind | None] = {}
        inner = {}
        for position in self.bind_plain_arrays(visit, names, values, to_fill=False):
            key, name, value = keys[position], names[position], values[position]
            try:
                memory = None if value is None else self.memory_of(value)
                kinds[name] = memory.kind if memory else None
                if memory:
                    self.bind(visit, name, memory)
                elif lies_in_outline(value):
                    outline.values[name] = literal_of(() if isinstance(value, tuple) else value)
                else:
                    inner[name] = key, value
            except (TypeError, ValueError) as error:
                raise with_place(error, visit.place_of(key)) from None
        if inner:
            self.enter(visit, names, inner)
        if outline.type in LISTS:
            outline.length = len(names)
        else:
            self.describe_keys(visit, outline, keys, names, list(inner))
        self.put_outline(visit, outline, names, kinds)

    def put_outline(
        self, visit: Visit, outline: Outline, names: Sequence[str], kinds: dict[str, Kind | None]
    ) -> None:
        describe_tensors(outline, names, kinds)
        try:
            text = outline.text()
        except TypeError as error:
            raise with_place(error, f"a key of {visit.place_of()}") from None
        if text or (self.outlines_empty_dicts and not names):
            _native.set_metadata(visit.node, OUTLINE, text or "{}")

    def describe_keys(
        self, visit: Visit, outline: Outline, keys: Sequence[Any], names: Sequence[str], inner: list[str]
    ) -> None:
        are_names = names is keys or (set(map(type, keys)) == {str} and not outline.unnamed)
        if are_names and not visit.taken and not outline.values:
            if "." not in "".join(names) and list(names[len(names) - len(inner) :]) == inner:
                return
            outline.dotted = not inner and _native.list_flat(None, visit.node)[0] == names
        outline.keys = None if outline.dotted else list(keys)


class ForeignWalk(SaveWalk):
    """For a format that may keep no order, no tie and no empty node. The outlines then say all three."""

    outlines_empty_dicts = True

    def __init__(self, state: object, metadata: Mapping[str, str] | None, format: str | None) -> None:
        self.splits_at_slashes = format == "tfjs"
        self.views: dict[tuple[int, str], object] = {}  # by a container's node and an item's name
        self.outlines: list[tuple[Visit, Outline, Sequence[str], dict[str, Kind | None]]] = []
        super().__init__(state, metadata)
        counts = Counter(self.views.values())
        ties = {view: number for number, view in enumerate(counts, 1) if counts[view] > 1}
        for visit, outline, names, kinds in self.outlines:
            for name, kind in kinds.items():
                if kind and (tie := ties.get(self.views.get((visit.node, name)))):
                    kinds[name] = kind._replace(tie=tie)
            super().put_outline(visit, outline, names, kinds)

    def bind_plain_arrays(
        self, visit: Visit, names: Sequence[str], values: Sequence[Any], to_fill: bool
    ) -> Iterator[int]:
        return iter(range(len(values)))

    def bind(self, visit: Visit, name: str, memory: Memory) -> None:
        super().bind(visit, name, memory)
        if memory.dtype != STRING and 0 not in memory.shape:
            self.views[visit.node, name] = memory[:4]

    def link(self, visit: Visit, key: object, name: str, first: Visit) -> None:
        raise TypeError(
            f"{visit.place_of(key)} is also {first.place_of()}, which only h5ckpt's own format can keep"
        )

    def describe_keys(
        self, visit: Visit, outline: Outline, keys: Sequence[Any], names: Sequence[str], inner: list[str]
    ) -> None:
        outline.keys = list(keys)

    def put_outline(
        self, visit: Visit, outline: Outline, names: Sequence[str], kinds: dict[str, Kind | None]
    ) -> None:
        """Later, when the ties are known."""
        if self.splits_at_slashes and "/" in "".join(names) and (visit.taken or None in kinds.values()):
            raise TypeError(
                f"{visit.place_of()}: in TF.js, a dict whose keys have slashes can hold only arrays"
            )
        self.outlines.append((visit, outline, names, kinds))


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
    """Saves nested containers of arrays, tensors, numbers and texts, atomically and durably.

    What `load` could not give back is a TypeError. Arrays are read where they lie. `metadata` goes on the root.
    `incremental` shares what is unchanged with `base`, or else with the checkpoint that is replaced. `format`
    is "h5ckpt", "safetensors", "hdf5" or "tfjs"; by default the path's suffix chooses between the first two.
    h5ckpt.h describes each option.
    """
    options = save_options(
        incremental=incremental, base=base, compress=compress, max_part_bytes=max_part_bytes, format=format
    )
    target = encode_path(path)
    is_foreign = (
        format != "h5ckpt" if format else target.endswith((b".safetensors", b".safetensors.index.json"))
    )
    walk = ForeignWalk(state, metadata, format) if is_foreign else SaveWalk(state, metadata)
    _native.save(walk.graph, target, options_of() | options)
