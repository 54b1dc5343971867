"""usage: check_abi.py BASELINE BUILT

Compares two abidw descriptions with abidiff. New functions, new enumerators, and new fields at the end of a struct
that begins with struct_size are allowed. abidiff's own rule for the last would also hide the struct's other changes.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree


def growable_structs(corpus: ElementTree.Element) -> list[ElementTree.Element]:
    return [
        struct
        for struct in corpus.iter("class-decl")
        if struct.find("data-member[@layout-offset-in-bits='0']/var-decl[@name='struct_size']") is not None
    ]


def cut_appended_fields(built: ElementTree.Element, baseline: ElementTree.Element) -> None:
    sizes = {struct.attrib["name"]: int(struct.attrib["size-in-bits"]) for struct in growable_structs(baseline)}
    for struct in growable_structs(built):
        size = int(struct.attrib["size-in-bits"])
        size = min(size, sizes.get(struct.attrib["name"], size))
        struct.set("size-in-bits", str(size))
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= size:
                struct.remove(member)


def main(baseline: Path, built: Path) -> int:
    corpus = ElementTree.parse(built).getroot()
    cut_appended_fields(corpus, ElementTree.parse(baseline).getroot())
    with tempfile.NamedTemporaryFile("w") as cut:
        # abidiff recognises its format by the first bytes, quotes included.
        cut.write(ElementTree.tostring(corpus, encoding="unicode").replace('"', "'"))
        cut.flush()
        return subprocess.call(["abidiff", "--no-default-suppression", "--no-added-syms", baseline, cut.name])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
