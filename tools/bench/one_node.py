"""What an open and the restore of one small node read, beside little data and beside much."""

import re
from pathlib import Path

from systems import H5ckpt, H5py, Safetensors, System
from tables import figure, print_heading, print_row
from trials import evict, remove
from workloads import Shapes, allocate, release

OTHER_TENSORS = 16


def shapes_beside(megabytes: int) -> Shapes:
    floats = megabytes * 10**6 // 4 // OTHER_TENSORS
    others: Shapes = {f"base.{i}.weight": (floats,) for i in range(OTHER_TENSORS)}
    return others | {"head.weight": (1024,), "head.bias": (1024,)}


def bytes_so_far(counter: str) -> int:
    found = re.search(rf"^{counter}: (\d+)", Path("/proc/self/io").read_text(), re.MULTILINE)
    assert found
    return int(found[1])


def kilobytes_of_cold_node(system: System, counter: str) -> str:
    evict(system)
    before = bytes_so_far(counter)
    system.restore_node()
    return figure((bytes_so_far(counter) - before) / 1e3)


def print_one_node(build: Path, folder: Path) -> None:
    print_heading(
        "one node of 8 KB, cold",
        "KB beside",
        "h5ckpt asks for",
        "from the disk: h5ckpt",
        "safetensors",
        "h5py",
    )
    for megabytes in (16, 1000):
        state = allocate(shapes_beside(megabytes))
        ours = H5ckpt(state, folder, build / "lib" / "libh5ckpt.so")
        cells = []
        for system in (ours, Safetensors(state, folder), H5py(state, folder)):
            system.save_durably()
            # The first restore also reads code from the disk.
            system.restore_node()
            if system is ours:
                cells.append(kilobytes_of_cold_node(system, "rchar"))
            cells.append(kilobytes_of_cold_node(system, "read_bytes"))
            remove(system)
        print_row(f"{megabytes:,} MB", *cells)
        release(state)
