"""Restoring into a Python state."""

import hashlib
import os
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._dtypes import BITS, STRING, Array
from ._errors import Finding, MismatchError, findings_of
from ._memory import Memory, is_tensor, memory_of_array, memory_of_copy, memory_of_tensor, memory_of_texts
from ._outline import Kind, Outline
from ._read import Entry
from ._structure import Structure
from ._values import (
    items_of_list,
    memory_of_list,
    memory_of_scalar,
    numbers_of,
    object_array,
    plain_type,
    texts_of,
    value_of_texts,
)
from ._walk import LIST_TYPES, Visit, Walk, is_container, items_of, names_of, with_place

Put = Callable[[Any], None]


def like(original: Any, items: list[Any]) -> Any:
    """A container of the original's own type, which may be a named tuple."""
    return getattr(original, "_make", type(original))(items)


def refill(original: list[Any] | set[Any], items: Sequence[Any]) -> None:
    original.clear()
    (original.extend if isinstance(original, list) else original.update)(items)


def digest_of(copy: Array) -> bytes:
    return hashlib.sha256(copy.reshape(-1).view(np.uint8).data).digest()


def blank(dtype: int, shape: tuple[int, ...]) -> Memory:
    """For a value that the saved dtype cannot hold. Random bytes are sure to change if they are restored."""
    bits = np.frombuffer(bytearray(os.urandom(BITS[dtype].itemsize * int(np.prod(shape)))), BITS[dtype])
    return memory_of_copy(bits.reshape(shape), Kind())


def renamed(path: str, renames: Mapping[str, str]) -> str:
    for prefix in sorted(renames, key=len, reverse=True):
        ours = prefix.replace(".", "/").strip("/")
        if ours.endswith("*") and path.startswith(ours[:-1]):
            return renames[prefix][:-1] + path[len(ours) - 1 :]
        if not ours or (path + "/").startswith(ours + "/"):
            return f"{renames[prefix]}/{path[len(ours) :]}"
    return path


def restored_texts(memory: Memory) -> list[Any]:
    return texts_of(_native.copy_strings(memory.copy), memory.is_bytes, Kind("str"))


def restored_scalar(memory: Memory, original: object) -> Any:
    if memory.dtype == STRING:
        return value_of_texts(restored_texts(memory), (), memory.kind)
    scalar = np.asarray(memory.copy)[()]
    return scalar if isinstance(original, np.generic) else scalar.item()


def put_texts(memory: Memory, original: Array, put: Put | None) -> None:
    """A text array is filled, or made anew if the restored texts are too long for it."""
    texts = object_array(restored_texts(memory), original.shape).astype(original.dtype.char)
    if put and (texts.itemsize > original.itemsize or not original.flags.writeable):
        put(texts)
    else:
        original[...] = texts


def put_list(memory: Memory, original: Any, put: Put | None) -> None:
    items = (
        restored_texts(memory)
        if memory.dtype == STRING
        else numbers_of(np.asarray(memory.copy), memory.kind.ints)
    )
    if memory.kind.fields and hasattr(original, "_fields"):
        items = [items[memory.kind.fields.index(name)] for name in original._fields]
    if isinstance(original, list | set):
        refill(original, items)
    elif put:
        put(like(original, items))


class RestoreWalk(Walk):
    """How a number or a list lies in a file depends on its value, so such items are bound as the file has them."""

    def __init__(
        self, file: "_native.File", structure: Callable[[], Structure], renames: Mapping[str, str]
    ) -> None:
        super().__init__()
        self.file, self.structure, self.renames = file, structure, renames
        self.top = ""  # the path of the saved node of the state that is being added
        self.tensors: list[Any] = []
        self.write_backs: list[tuple[Array, bytes, Callable[[], object]]] = []
        self.puts: dict[int, Put | None] = {}  # by node: what replaces its container
        self.rebuilds: list[Callable[[], None]] = []  # an inner container comes after the one that holds it

    def add_state(self, node: int, state: object, saved_path: str = "") -> None:
        self.top = saved_path
        is_packed = isinstance(state, LIST_TYPES) and self.memory_of_list(state, "value") is not None
        self.add(node, state, is_lone=is_packed or not is_container(state))

    def path_of(self, visit: Visit, *names: str) -> str:
        steps = list(names)
        while visit.parent:
            steps.insert(0, visit.name)
            visit = visit.parent
        return "/".join(name.replace("/", ".S") or ".E" for step in steps for name in step.split("."))

    def saved_entry(self, path: str) -> tuple[Entry, Kind] | None:
        handle = _native.find_tensor(self.file, f"{self.top}/{renamed(path, self.renames)}", True)
        if handle is None:
            return None
        return Entry.at(self.file, handle), self.structure().kinds.get(handle, Kind())

    def saved_node(self, path: str) -> int | None:
        return _native.find_node(self.file, f"{self.top}/{renamed(path, self.renames)}", True)

    def saved_outline(self, visit: Visit) -> Outline:
        node = self.saved_node(self.path_of(visit))
        contents = None if node is None else self.structure().outlined.get(node)
        return contents.outline if contents else Outline()

    def names_in(self, visit: Visit, keys: Sequence[Any]) -> Sequence[str]:
        """A position stands for another key in the file, if the two have them in another order."""
        names, unnamed = names_of(keys, visit.taken)
        fields = getattr(visit.container, "_fields", ()) if isinstance(visit.container, tuple) else ()
        if fields:
            entry = self.saved_entry(self.path_of(visit))
            saved_fields = entry[1].fields if entry else self.saved_outline(visit).fields
            return (
                [str(saved_fields.index(f)) if f in saved_fields else f for f in fields]
                if saved_fields
                else names
            )
        if not unnamed or not (outline := self.saved_outline(visit)).keys:
            return names
        saved = dict(zip(outline.keys, outline.names_of(outline.keys), strict=True))
        fallbacks = list(names)
        for position in unnamed:
            fallbacks[position] = f"<new key {position}>"
        return [saved.get(key, name) for key, name in zip(keys, fallbacks, strict=True)]

    def memory_of_int(self, value: int, path: str) -> Memory | None:
        memory, saved = memory_of_scalar(value), self.saved_entry(path)
        if not saved or not memory or saved[0].shape or saved[0].dtype == memory.dtype:
            return memory
        entry, kind = saved
        if entry.dtype == STRING and kind.name == "int":
            return memory_of_texts([hex(value)], (), kind)
        return blank(entry.dtype, ()) if _native.DTYPES[entry.dtype] in ("i64", "u64") else memory

    def memory_of_list(self, value: Any, path: str) -> Memory | None:
        """None for one that needs a node. Its kind has the saved order of fields, and the saved ints."""
        items, saved = items_of_list(value), self.saved_entry(path)
        types, fields = set(map(plain_type, items)), getattr(value, "_fields", ())
        kind = saved[1] if saved else Kind()
        if (not saved and self.saved_node(path) is not None) or (
            fields and kind.fields and set(fields) != set(kind.fields)
        ):
            return None
        if fields and kind.fields:
            items = [getattr(value, name) for name in kind.fields]
        memory = memory_of_list(items, types, kind)
        if not memory and saved and types and types <= {int, float}:
            memory = blank(_native.DTYPES.index("f64" if float in types else "i64"), (len(items),))
        return memory and memory._replace(kind=kind)

    def memory_of(self, value: Any, path: Callable[[], str], put: Put | None) -> Memory | None:
        """None for a container that needs a node."""
        if is_tensor(value):
            self.tensors.append(value)
            return self.watch(memory_of_tensor(value, self.copies))
        if id(value) in self.copies:
            return self.watch(self.copies[id(value)], value, put)
        memory: Memory | None
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError("a masked array would lose its mask")
        if isinstance(value, np.ndarray):
            if not value.flags.writeable and value.dtype.kind not in "SUT":
                raise ValueError("the array is read-only")
            memory = memory_of_array(np.asarray(value))
        elif isinstance(value, LIST_TYPES):
            memory = self.memory_of_list(value, path())
        else:
            memory = (
                self.memory_of_int(value, path()) if plain_type(value) is int else memory_of_scalar(value)
            )
            if memory is None and not is_container(value):
                raise TypeError(f"a {type(value).__name__} is no array, tensor, number, text or container")
        # Equal numbers, texts and tuples may be one object without the user's knowing.
        if memory and memory.copy is not None and isinstance(value, np.ndarray | list | set):
            memory = self.copies[id(value)] = memory._replace(owner=(memory.owner, value))
        return memory and self.watch(memory, value, put)

    def watch(self, memory: Memory, original: Any = None, put: Put | None = None) -> Memory:
        """Arranges for a copy's values to reach the state."""
        if memory.copy is None:
            return memory
        is_in_place = isinstance(original, list | set) or (
            isinstance(original, np.ndarray) and original.dtype == object
        )
        if not (memory.write_back or is_in_place or put):
            raise TypeError(f"a {type(original).__name__} can be restored only inside a dict or list")
        write_back: Callable[[], object]
        if memory.write_back:
            write_back = memory.write_back
        elif isinstance(original, np.ndarray):
            write_back = partial(put_texts, memory, original, put)
        elif isinstance(original, LIST_TYPES):
            write_back = partial(put_list, memory, original, put)
        else:
            write_back = lambda: put and put(restored_scalar(memory, original))
        self.write_backs.append((memory.copy, digest_of(memory.copy), write_back))
        return memory

    def changeable_form(self, visit: Visit, values: Sequence[Any]) -> Any:
        """What takes the container's new items by key; None if nothing can."""
        container, put = visit.container, self.puts.get(visit.node)
        if isinstance(container, MutableMapping | list):
            return None if visit.is_lone else container
        if not isinstance(container, (Mapping, *LIST_TYPES)):
            return vars(container)
        if isinstance(container, Mapping) or not (put or isinstance(container, set)):
            return None
        changes: dict[int, object] = {}

        def rebuild() -> None:
            items = [changes.get(position, old) for position, old in enumerate(values)]
            if changes and isinstance(container, set):
                refill(container, items)
            elif changes and put:
                put(like(container, items))

        self.rebuilds.append(rebuild)
        return changes

    def fill(self, visit: Visit) -> None:
        container = visit.container
        keys, values = items_of(container)
        names, changeable = self.names_in(visit, keys), self.changeable_form(visit, values)
        inner, puts = {}, {}
        # As in an open .npz file or a shelf.
        for key, value in (
            zip(keys, values, strict=True)
            if isinstance(container, Mapping) and not isinstance(container, dict)
            else ()
        ):
            if container[key] is not value:
                raise TypeError(
                    f"{visit.place_of(key)} is a new object each time, so filling it would change nothing"
                )
        for position in self.bind_plain_arrays(visit, names, values, to_fill=True):
            key, name, value = keys[position], names[position], values[position]
            if value is None or (isinstance(value, LIST_TYPES) and not value):
                continue
            put = None if changeable is None else partial(changeable.__setitem__, key)
            try:
                memory = self.memory_of(value, partial(self.path_of, visit, name), put)
            except (TypeError, ValueError) as error:
                raise with_place(error, visit.place_of(key)) from None
            if memory:
                self.bind(visit, name, memory)
            else:
                inner[name], puts[name] = (key, value), put
        for entered in self.enter(visit, names, inner) if inner else ():
            self.puts[entered.node] = puts[entered.name]
        self.has_children |= "." in "".join(names)

    def tell_autograd(self) -> None:
        """So that it refuses a backward pass over the old values, as after any change in place."""
        for tensor in self.tensors:
            if not tensor.is_inference():
                sys.modules["torch"].autograd.graph.increment_version(tensor)

    def run(self, options: "_native.Options", *targets: list[tuple[int | str, int]]) -> list[Finding]:
        try:
            report = _native.restore(self.file, self.graph, options, *targets)
        except MismatchError:
            self.tensors.clear()
            raise
        finally:
            self.tell_autograd()
        # A copy that the restore left alone is stale if its source was filled under another name.
        for copy, digest, write_back in self.write_backs:
            if digest_of(copy) != digest:
                write_back()
        for rebuild in reversed(self.rebuilds):
            rebuild()
        return findings_of(report)
