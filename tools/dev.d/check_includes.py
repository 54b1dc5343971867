"""Checks the layers of the checkout at argv[1]: who may include what."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
# An outside library's headers, and the one folder of lib/ that may include them.
CONFINED = {r"hdf5(_hl)?\.h|H5\w+\.h": "lib/hdf5", r"mpi\.h": "lib/mpi"}


def layers(root: Path) -> list[str]:
    """The folders of lib/ from the bottom up, as its meson.build enters them."""
    text = (root / "lib/meson.build").read_text()
    entered = re.findall(r"foreach folder : \[(.*?)\]|subdir\(('\w+')\)", text, re.DOTALL)
    return re.findall(r"'(\w+)'", " ".join(listed + single for listed, single in entered))


def includes(root: Path, folder: str) -> Iterator[tuple[Path, str, Path | None]]:
    """Each file, a name that it includes, and the file of lib/ that this is, if any."""
    for file in sorted((root / folder).rglob("*.[ch]")):
        for name in INCLUDE.findall(file.read_text()):
            places = [(start / name).resolve() for start in (file.parent, root / "lib")]
            found = [place for place in places if place.is_file() and place.is_relative_to(root / "lib")]
            yield file.relative_to(root), name, found[0].relative_to(root) if found else None


def faults(root: Path) -> Iterator[str]:
    order = layers(root)
    needs: dict[Path, set[Path]] = {}
    for file, name, header in includes(root, "lib"):
        for pattern, home in CONFINED.items():
            if re.fullmatch(pattern, name) and not file.is_relative_to(home):
                yield f"{file}: {name} belongs under {home}/"
        if header:
            if header.with_suffix("") != file.with_suffix(""):
                needs.setdefault(file.with_suffix(""), set()).add(header.with_suffix(""))
            if order.index(header.parts[1]) > order.index(file.parts[1]):
                yield f"{file}: {name} is of a later folder in lib/meson.build"
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as cycle:
        yield "modules include each other: " + ", ".join(map(str, cycle.args[1]))
    for folder in ("include", "tools"):
        for file, name, header in includes(root, folder):
            if header:
                yield f"{file}: {name} is private to lib/"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve())) or None)
