"""The text on a node that says what the default reading would get wrong. docs/outlines.md specifies it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ._literals import MALFORMED, MAPPINGS, SEQUENCES, literal_of, value_of

OUTLINE = "h5ckpt_python"
# A file has one type for str and bytes. This metadata, after a tensor's name, brings bytes back as bytes.
BYTES_MARK = ".is_bytes"
LONE_NAME = "value"

LISTS: dict[str, Any] = SEQUENCES | {"list": list}
FACTORIES = {kind.__name__: kind for kind in (list, dict, set, tuple, int, float, bool, str)}
ARRAY_TYPE = re.compile(r">[iufc]\d{1,2}|[<>|][SU]\d{1,8}|[OT]")


class Kind(NamedTuple):
    """How a tensor reads. The first field is the member `as`, and "" is the default."""

    name: str = ""
    order: tuple[int, ...] = ()
    dtype: str = ""
    ints: str = ""
    fields: tuple[str, ...] = ()
    tie: int = 0

    def as_json(self) -> Any:
        others = {member: value for member, value in zip(self._fields[1:], self[1:], strict=True) if value}
        return {"as": self.name} | others if others else self.name

    @staticmethod
    def from_json(members: Any) -> "Kind":
        if isinstance(members, str):
            return Kind(members)
        dtype = checked(members.get("dtype", ""), str)
        return Kind(
            checked(members["as"], str),
            tuple(checked(axis, int) for axis in members.get("order", ())),
            dtype if ARRAY_TYPE.fullmatch(dtype) else "",
            checked(members.get("ints", ""), str),
            tuple(checked(name, str) for name in members.get("fields", ())),
            checked(members.get("tie", 0), int),
        )


NUMPY, TORCH = Kind("numpy"), Kind("torch")


def checked(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(value)
    return value


def positional_name(position: int) -> str:
    return f"<key {position}>"


def spelling_of(key: object) -> str | None:
    """A key's own name, if its type has one."""
    if isinstance(key, str):
        return str.__str__(key)
    if key is None or isinstance(key, bool):
        return str(key)
    return str(int(key)) if isinstance(key, int | np.integer) and -(2**63) <= int(key) < 2**64 else None


@dataclass(slots=True)
class Outline:
    type: str = "dict"
    factory: str = ""
    length: int | None = None
    fields: Sequence[str] = ()
    arrays: str = ""
    dotted: bool = False
    keys: list[Any] | None = None
    unnamed: Sequence[int] = ()
    kinds: dict[str, Kind] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)  # literals, as is the next
    metadata: Any = None
    below: bool = False
    shared: int = 0

    def text(self) -> str | None:
        """None if the default reading needs no help."""
        members = {
            "type": self.type != "dict" and self.type,
            "factory": self.factory,
            "length": self.length,
            "fields": self.fields,
            "arrays": self.arrays,
            "dotted": self.dotted,
            "keys": self.keys and list(map(literal_of, self.keys)),
            "unnamed": self.unnamed,
            "kinds": {name: kind.as_json() for name, kind in self.kinds.items()},
            "values": self.values,
            "_metadata": self.metadata,
        }
        given = {name: value for name, value in members.items() if value}
        # Only a name can have a lone surrogate, and that stands for a byte.
        return json.dumps(given, separators=(",", ":"), ensure_ascii=False) if given else None

    def names_of(self, keys: Sequence[Any]) -> list[str]:
        names = [spelling_of(key) for key in keys]
        for position in self.unnamed:
            if 0 <= position < len(names):
                names[position] = None
        return [positional_name(position) if name is None else name for position, name in enumerate(names)]


def parse_members(members: Any) -> Outline:
    outline = Outline(
        type=checked(members.get("type", "dict"), str),
        factory=checked(members.get("factory", ""), str),
        length=checked(members.get("length", 0), int),
        fields=tuple(checked(name, str) for name in members.get("fields", ())),
        arrays=checked(members.get("arrays", ""), str),
        dotted=checked(members.get("dotted", False), bool),
        keys=value_of(checked(members["keys"], list)) if "keys" in members else None,
        unnamed=[checked(position, int) for position in members.get("unnamed", ())],
        kinds={name: Kind.from_json(kind) for name, kind in members.get("kinds", {}).items()},
        values=checked(members.get("values", {}), dict),
        metadata=members.get("_metadata"),
        below=checked(members.get("below", False), bool),
        shared=checked(members.get("shared", 0), int),
    )
    value_of([outline.metadata, *outline.values.values()])
    if outline.keys is not None and len(set(outline.keys)) < len(outline.keys):
        raise ValueError("a key comes twice")
    if outline.type not in (*MAPPINGS, *LISTS, "defaultdict", "value"):
        raise ValueError(outline.type)
    return outline


def parse_outline(text: str) -> Outline | None:
    """None for a malformed one."""
    try:
        return parse_members(json.loads(text))
    except MALFORMED:
        return None
