"""Restores what real PyTorch has saved. It runs in processes of its own, apart from TensorFlow."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

from arrays import blanks_like, require_equal
from library import Arrays, Library


def run_job(folder: Path, ranks: int, kind: str) -> Arrays:
    job = [sys.executable, Path(__file__).with_name("pytorch_job.py"), folder, str(ranks), kind]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    subprocess.run(job, check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": loopback})  # type: ignore[arg-type]
    expected: Arrays = pickle.loads((folder / "expected.pickle").read_bytes())
    return expected


def restore_each_node(library: Library, path: Path, expected: Arrays) -> int:
    listing = json.loads(subprocess.check_output([library.command, "ls", "--json", path]))
    ids = {node["path"]: node["id"] for node in listing["nodes"]}
    restored = blanks_like(expected)
    for node in {name.rpartition("/")[0] for name in expected}:
        own = {
            name[len(node) + 1 :]: array
            for name, array in restored.items()
            if name.rpartition("/")[0] == node
        }
        library.restore_node(path, ids[node], own)
    return require_equal(restored, expected)


def pytorch_alone_with_adamw(library: Library, folder: Path) -> int:
    expected = run_job(folder, 1, "train")
    return sum(restore_each_node(library, folder / name, expected) for name in ("whole.pt", "dcp"))


def pytorch_from_4_ranks_with_adamw(library: Library, folder: Path) -> int:
    return restore_each_node(library, folder / "dcp", run_job(folder, 4, "train"))


CHECKS = (pytorch_alone_with_adamw, pytorch_from_4_ranks_with_adamw)
