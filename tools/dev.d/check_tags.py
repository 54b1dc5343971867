"""Checks that no two files of lib/ under argv[1] define the same struct, union or enum tag.

C allows that, but a debugger, a search and a unity build then mix the two up."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

DEFINITION = re.compile(r"\b(?:struct|union|enum) (\w+) \{")


def faults(root: Path) -> Iterator[str]:
    files: dict[str, list[str]] = defaultdict(list)
    for file in sorted((root / "lib").rglob("*.[ch]")):
        for tag in set(DEFINITION.findall(file.read_text())):
            files[tag].append(str(file.relative_to(root)))
    for tag, places in sorted(files.items()):
        if len(places) > 1:
            yield f"the tag {tag} is defined in {' and '.join(places)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve())) or None)
