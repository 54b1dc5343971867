"""Flips single bits in the metadata of HDF5 files, h5py's and h5ckpt's, and has flips.c read each result.

Usage: flips.py DRIVER COMMAND COUNT [SEED [FOLDER]]
DRIVER and COMMAND are test/fuzz/flips and tools/h5ckpt of a build. The files stay in FOLDER, if one is given.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from h5py import h5d, h5p, h5s, h5t

GRID = np.arange(1, 3073, dtype="f4").reshape(64, 48)
COUNTS = np.arange(600, dtype="i4").reshape(20, 30)


def chunks(f):
    f.create_dataset("deflated", data=GRID, chunks=(32, 24), compression="gzip")
    f.create_dataset("all", data=COUNTS, chunks=(8, 16), compression="gzip", shuffle=True, fletcher32=True)
    f.create_dataset("plain", data=COUNTS.astype(">i2"), chunks=(10, 16))
    f.create_dataset("summed", data=COUNTS, chunks=(10, 30), fletcher32=True)
    f.create_dataset("growing", (40,), "f8", chunks=(8,), maxshape=(None,), fillvalue=7, shuffle=True)[9:20] = 1


def many_chunks(f):
    f.create_dataset("deep", data=COUNTS.ravel(), chunks=(8,), compression="gzip")


def rare_filters(f):
    f.create_dataset("szip", data=COUNTS, chunks=(10, 30), compression="szip")
    f.create_dataset("scaled", data=COUNTS, chunks=(10, 30), scaleoffset=0)
    f.create_dataset("rounded", data=GRID[:4], chunks=(2, 48), scaleoffset=2, compression="gzip")
    narrow, creation = h5t.STD_I32LE.copy(), h5p.create(h5p.DATASET_CREATE)
    narrow.set_precision(12)
    creation.set_chunk((10, 30))
    creation.set_filter(h5py.h5z.FILTER_NBIT)
    h5d.create(f.id, b"nbit", narrow, h5s.create_simple(COUNTS.shape), creation).write(h5s.ALL, h5s.ALL, COUNTS)


def types(f):
    f["type"] = np.dtype("f4")
    f.create_dataset("named", data=GRID[0], dtype=f["type"]).attrs.create("a", 1, dtype=f["type"])
    f["flags"], f["complex"], f["half"] = [True, False], [1 + 2j], np.float16(1)
    f.create_dataset("table", (2,), [("x", "f4", (2,)), ("in", [("y", "i1"), ("s", h5py.string_dtype())])])
    f["words"], f["fixed"] = ["one", "two"], np.array([b"abc", b"de"])
    f.create_dataset("filled", (4,), h5py.string_dtype(), chunks=(2,), fillvalue="fill")[0] = "set"
    creation = h5p.create(h5p.DATASET_CREATE)
    creation.set_layout(h5d.COMPACT)
    h5d.create(f.id, b"compact", h5t.STD_I32LE, h5s.create_simple((30,)), creation)


def attributes(f):
    f.attrs.update(text="a text", names=[b"a", b"bc"], fixed=np.bytes_(b"\xb5m"), grid=COUNTS[:2, :2], real=0.5)
    f.attrs.update(flag=True, pair=1j, table=np.zeros(1, "i4,f4"), half=np.float16(2), long=np.zeros(600))


def groups(f):
    for layer in range(10):
        f[f"layers/dense_{layer}"] = GRID[0, :3]
    f["soft"], f["hard"] = h5py.SoftLink("/layers/dense_1"), f["layers"]
    f["other/far"], f["other/near"] = h5py.ExternalLink("absent.h5", "x"), h5py.SoftLink("/hard")
    f.create_dataset("outside", (8,), "u1", external=[("absent", 0, 8)])


def make_foreign():
    for fill in chunks, many_chunks, rare_filters, types, attributes, groups:
        for version in "earliest", "latest":
            with h5py.File(f"{fill.__name__}-{version}.h5", "w", libver=version) as f:
                fill(f)
            # Checksums stop nearly all flips in the latest format.
            yield f"{fill.__name__}-{version}.h5", 6 if version == "earliest" else 1


def make_ours(command):
    with h5py.File("model.h5", "w") as f:
        f["fc/w"], f["fc/b"], f["words"] = np.tile(GRID, (16, 1)), GRID[0], ["one", "two"]
        f["fc"].attrs.update({f"note{i}": "x" * (5000 if i == 0 else 5) for i in range(9)})
    for name, *options in (
        ["sealed.h5"],
        ["edited.h5"],
        ["compressed.h5", "--compress"],
        ["parts.h5", "--max-part-bytes", "65536"],
        ["exported.h5", "--to", "hdf5"],
    ):
        subprocess.run([command, "convert", "model.h5", name, *options], check=True)
        yield name, 2
    with h5py.File("edited.h5", "a") as f:
        f.create_dataset("added", data=COUNTS, compression="gzip")
    subprocess.run(["h5repack", "-f", "GZIP=1", "-m", "1", "sealed.h5", "repacked.h5"], check=True)
    yield "repacked.h5", 6


def metadata_offsets(path):
    """The bytes that are not values, without the long runs of zeros that nothing reads."""
    content = np.fromfile(path, "u1")
    is_metadata = np.ones(len(content), bool)

    def clear_values(_, item):
        if not isinstance(item, h5py.Dataset):
            return
        if item.chunks:
            stored = map(item.id.get_chunk_info, range(item.id.get_num_chunks()))
            # Before 1.14, a chunk's offset does not count the user block.
            base = item.file.userblock_size if h5py.version.hdf5_version_tuple < (1, 14) else 0
            places = [(base + chunk.byte_offset, chunk.size) for chunk in stored]
        else:
            places = [(item.id.get_offset(), item.id.get_storage_size())]
        for offset, size in places:
            if offset and not item.is_virtual:
                is_metadata[offset : offset + size] = False

    with h5py.File(path) as f:
        f.visititems(clear_values)
    is_filler = (content == 0) | (content == ord("x"))
    return np.flatnonzero(is_metadata & (np.convolve(is_metadata & ~is_filler, np.ones(17), "same") > 0))


def run(driver, command, count, seed):
    paths, weights = zip(*make_foreign(), *make_ours(command))
    offsets = {path: metadata_offsets(path) for path in paths}
    rng = random.Random(seed)
    flips = set()
    while len(flips) < count:
        (path,) = rng.choices(paths, weights)
        flips.add((path, rng.choice(offsets[path]), rng.randrange(8)))
    plan = "".join(f"{path} {offset} {bit}\n" for path, offset, bit in sorted(flips))
    Path("plan").write_text(plan)
    return subprocess.run([driver], input=plan, text=True, check=False).returncode


def main(driver, command, count, seed="1", folder=None):
    driver, command = os.path.abspath(driver), os.path.abspath(command)
    with tempfile.TemporaryDirectory() as temporary:
        os.makedirs(folder or temporary, exist_ok=True)
        os.chdir(folder or temporary)
        return run(driver, command, int(count), int(seed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
