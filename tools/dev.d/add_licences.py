"""Adds to a repaired wheel the licences of the libraries in it, from the Debian packages that they came from."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from auditwheel.wheeltools import InWheel


def package_of(library: Path) -> str:
    """auditwheel has put a hash before the first dot of the name. Its own list misses what lies in /lib."""
    name = re.sub(r"-[0-9a-f]{8}\.", ".", library.name, count=1)
    return subprocess.check_output(["dpkg-query", "--search", f"*/{name}"], text=True).partition(":")[0]


def main(wheel: Path) -> None:
    with InWheel(wheel, wheel) as top:
        (info,) = top.glob("*.dist-info")
        for package in set(map(package_of, top.glob("*.libs/*"))):
            folder = info / "licenses" / package
            folder.mkdir(parents=True)
            text = Path(shutil.copy(f"/usr/share/doc/{package}/copyright", folder)).read_text(
                errors="replace"
            )
            # For the usual licences, Debian only refers to one copy.
            for common in Path("/usr/share/common-licenses").iterdir():
                if re.search(rf"common-licenses/{re.escape(common.name)}(?![-\w]|\.\d)", text):
                    shutil.copy(common, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
