"""Writes what only HDF5 2 can read. Usage: python make_hdf5_2.py OUTPUT_FOLDER"""
import os
import sys

import h5py
import numpy as np
from h5py import h5a, h5d, h5s, h5t

COMPLEX, VALUE = h5t.COMPLEX_IEEE_F32LE, np.array([1 + 2j], "c8")


def annotate(item, count):
    """Texts before and after an attribute of the new type."""
    for number in range(count):
        item.attrs[f"note{number}"] = "text"
        if number == 0:
            h5a.create(item.id, b"phase", COMPLEX, h5s.create_simple((1,))).write(VALUE, COMPLEX)


folder = os.path.join(sys.argv[1], "hdf5", "newer")
os.makedirs(folder, exist_ok=True)
for name, libver in ("old_headers", "earliest"), ("new_headers", "v110"):
    with h5py.File(os.path.join(folder, name + ".h5"), "w", libver=(libver, "latest")) as f:
        f["w"] = np.uint8(7)
        annotate(f, 2)
        annotate(f["w"], 12)
        h5d.create(f.id, b"spectrum", COMPLEX, h5s.create_simple((1,))).write(h5s.ALL, h5s.ALL, VALUE, COMPLEX)
        named = COMPLEX.copy()
        named.commit(f.id, b"type")
        h5d.create(f.id, b"of_named", named, h5s.create_simple((1,))).write(h5s.ALL, h5s.ALL, VALUE, COMPLEX)
