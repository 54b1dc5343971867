"""Checks the layers of the checkout at argv[1]: who may include what, and that test/ mirrors lib/."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
# Outside headers, and the only folders of lib/ that may include them.
CONFINED = {
    r"hdf5(_hl)?\.h|H5\w+\.h": ["lib/hdf5"],
    r"mpi\.h": ["lib/mpi"],
    r"(fcntl|dirent|sys/stat|sys/mman)\.h": ["lib/base", "lib/storage/posix"],
}
# The folders of test/ that stand for no folder of lib/.
UNMIRRORED = {"data", "examples", "faults", "fuzz", "packaging", "python", "save/random", "support", "tools"}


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


def cycles(needs: dict[Path, set[Path]]) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter({one: others - {one} for one, others in needs.items()}).prepare()
    except graphlib.CycleError as cycle:
        yield "these include each other: " + ", ".join(map(str, cycle.args[1]))


def code_folders(top: Path) -> set[Path]:
    return {folder for file in top.rglob("*.c") for folder in file.relative_to(top).parents}


def unmirrored(root: Path) -> Iterator[str]:
    of_lib, of_test = code_folders(root / "lib"), code_folders(root / "test")
    for folder in sorted(of_test - of_lib):
        if not any(folder.is_relative_to(other) for other in UNMIRRORED):
            yield f"test/{folder}: there is no lib/{folder}"
    for folder in sorted(of_lib - of_test):
        if len(folder.parts) == 1 or (root / "lib" / folder / "format.c").exists():
            yield f"lib/{folder}: there is no test/{folder}"


def faults(root: Path) -> Iterator[str]:
    order = layers(root)
    modules: dict[Path, set[Path]] = {}
    folders: dict[Path, set[Path]] = {}
    for file, name, header in includes(root, "lib"):
        for pattern, homes in CONFINED.items():
            if re.fullmatch(pattern, name) and not any(map(file.is_relative_to, homes)):
                yield f"{file}: {name} belongs under {' or '.join(homes)}"
        if header:
            modules.setdefault(file.with_suffix(""), set()).add(header.with_suffix(""))
            folders.setdefault(file.parent, set()).add(header.parent)
            if order.index(header.parts[1]) > order.index(file.parts[1]):
                yield f"{file}: {name} is of a later folder in lib/meson.build"
    yield from cycles(modules)
    yield from cycles(folders)
    yield from unmirrored(root)
    for folder in ("include", "tools"):
        for file, name, header in includes(root, folder):
            if header:
                yield f"{file}: {name} is private to lib/"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve())) or None)
