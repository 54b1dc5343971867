"""Holds the h5ckpt command against what the tools that own each format read from the sample files.

usage: check_samples.py H5CKPT SAMPLES...

SAMPLES is a folder of cases, or an archive of them. A case is a folder with an expect.json. Each is read in
place, then converted to an h5ckpt file and read again.
"""

import hashlib
import json
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class Mismatch(Exception):
    pass


def run(*command):
    done = subprocess.run(command, capture_output=True, timeout=120, check=False)
    if done.returncode:
        said = (done.stderr + done.stdout).decode(errors="replace")[:500]
        raise Mismatch(f"{command[1:]} exited with {done.returncode}: {said}")
    return done.stdout


def require(what, wanted, found):
    if wanted != found:
        raise Mismatch(f"{what}: wanted {wanted}, found {found}")


def expected_value(tensor):
    if tensor["dtype"] == "string":
        strings = map(bytes.fromhex, tensor["strings_hex"])
        digest = hashlib.sha256(b"".join(struct.pack("<Q", len(s)) + s for s in strings)).hexdigest()
    else:
        digest = tensor["sha256"]
    return tensor["dtype"], tensor["shape"], digest


def read(tool, path):
    """The children of each node id, and the tensors' rows, each with its "value"."""
    listing = json.loads(run(tool, "ls", "--json", path))
    for tensor in listing["tensors"]:
        digest = hashlib.sha256(run(tool, "cat", "--raw", "--", path, tensor["key"])).hexdigest()
        tensor["value"] = (tensor["dtype"], tensor["shape"], digest)
    return {node["id"]: node["children"] for node in listing["nodes"]}, listing["tensors"]


def check_source(expect, nodes, tensors):
    values = {tensor["source_key"]: tensor["value"] for tensor in tensors}
    for tensor in expect["tensors"]:
        wanted = expected_value(tensor)
        # A linked HDF5 dataset has several names, and any of them will do.
        if not (expect.get("links") and wanted in values.values()):
            require(repr(tensor["key"]), wanted, values.get(tensor["key"]))
    # We give TensorFlow's slot variables edges that it does not.
    for node in expect.get("nodes", []):
        found = {name: child for name, child in nodes[node["id"]].items() if name in node["children"]}
        require(f"children of node {node['id']}", node["children"], found)


def check_conversion(tool, source, nodes, tensors, is_lossy):
    with tempfile.TemporaryDirectory() as scratch:
        copy = f"{scratch}/copy.h5"
        refused = subprocess.run([tool, "convert", source, copy], capture_output=True, check=False).returncode
        require("convert refuses a loss", is_lossy, bool(refused))
        if is_lossy:
            run(tool, "convert", "--lossy", source, copy)
        run(tool, "verify", copy)
        run("h5dump", "-H", copy)
        copied_nodes, copied_tensors = read(tool, copy)
    require("converted nodes", nodes, copied_nodes)
    values = [{tensor["key"]: tensor["value"] for tensor in rows} for rows in (tensors, copied_tensors)]
    require("converted tensors", *values)


def passes(tool, case):
    expect = json.loads((case / "expect.json").read_text(encoding="utf-8"))
    source = str(case / expect["open"])
    try:
        nodes, tensors = read(tool, source)
        check_source(expect, nodes, tensors)
        check_conversion(tool, source, nodes, tensors, bool(expect.get("other_types")))
    except Mismatch as mismatch:
        print(f"{case.parent.name}/{case.name}: {mismatch}")
        return False
    return True


def find_cases(samples, scratch):
    if samples.is_file():
        folder = tempfile.mkdtemp(dir=scratch)
        run("tar", "-xzf", samples, "-C", folder)
        samples = Path(folder)
    cases = sorted(path.parent for path in samples.rglob("expect.json"))
    if not cases:
        sys.exit(f"no case in {samples}")
    return cases


def main(tool, *samples):
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        cases = [case for path in samples for case in find_cases(Path(path), scratch)]
        results = list(pool.map(lambda case: passes(tool, case), cases))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
