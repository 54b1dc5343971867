"""Restores what real PyTorch has saved. It runs in processes of its own, apart from TensorFlow."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import h5ckpt
from arrays import Arrays, blanks_like, require_equal


def run_job(folder: Path, ranks: int, kind: str) -> Arrays:
    job = [sys.executable, Path(__file__).with_name("pytorch_job.py"), folder, str(ranks), kind]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    subprocess.run(job, check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": loopback})  # type: ignore[arg-type]
    expected: Arrays = pickle.loads((folder / "expected.pickle").read_bytes())
    return expected


def restore_each_node(path: Path, expected: Arrays) -> int:
    restored = blanks_like(expected)
    with h5ckpt.open(path) as file:
        for node in file.nodes:
            names = [name for name in expected if name.rpartition("/")[0] == node.path]
            if names:
                file.restore_nodes({node.id: {name.rpartition("/")[2]: restored[name] for name in names}})
    return require_equal(restored, expected)


def pytorch_alone_with_adamw(command: Path, folder: Path) -> int:
    expected = run_job(folder, 1, "train")
    return sum(restore_each_node(folder / name, expected) for name in ("whole.pt", "dcp"))


def pytorch_from_4_ranks_with_adamw(command: Path, folder: Path) -> int:
    return restore_each_node(folder / "dcp", run_job(folder, 4, "train"))


CHECKS = (pytorch_alone_with_adamw, pytorch_from_4_ranks_with_adamw)
