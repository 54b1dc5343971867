"""Checks that h5py sees in a file what the second reader does, and lists each tensor's key, type and hash."""

import math
import sys

import h5py
import numpy as np
from second_reader import ITEM_SIZES, LATER_DTYPES, ROWS, Checkpoint, digest, escape

SMALL_FLOATS = {"f16": (15, 10, 5, 0, 10), "bf16": (15, 7, 8, 0, 7), "f8e5m2": (7, 2, 5, 0, 2)}
STORED_AS_U8 = ("f8e4m3", *LATER_DTYPES)


def open_object(file, path):
    """By the low-level call, since h5py's own look-up wants UTF-8."""
    found = h5py.h5o.open(file.id, path or b"/")
    return h5py.Group(found) if isinstance(found, h5py.h5g.GroupID) else h5py.Dataset(found)


def stored_bytes(dataset):
    """With no conversion, which would change NaNs."""
    stored = dataset.id.get_type()
    values = np.zeros(dataset.shape, f"V{stored.get_size()}")
    dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, stored)
    return values.tobytes()


def check_type(dataset, dtype):
    if dtype in SMALL_FLOATS:
        assert dataset.id.get_type().get_fields() == SMALL_FLOATS[dtype]
    else:
        kind = "u" if dtype in STORED_AS_U8 else dtype[0]
        assert dataset.dtype == np.dtype(f"<{kind}{ITEM_SIZES[dtype]}")


def check_tensor(file, tensor):
    found = open_object(file, tensor.key)
    is_labelled = tensor.dtype in STORED_AS_U8 or (tensor.dtype == "string" and not tensor.is_text)
    assert dict(found.attrs) == ({"dtype": tensor.dtype.encode()} if is_labelled else {})
    if tensor.same_as:
        assert found == open_object(file, tensor.same_as.key)
    if tensor.dtype != "string":
        check_type(found, tensor.dtype)
        assert found.shape == tensor.shape and stored_bytes(found) == tensor.bytes
        assert found.is_virtual == any(number for number, _, _ in (tensor.same_as or tensor).pieces)
    elif tensor.is_text:
        assert found.shape == () and found.asstr()[()] == tensor.bytes.decode()
    elif tensor.shape:
        lengths, characters = found["lengths"][...], found["bytes"][...]
        assert (lengths.dtype, lengths.shape, characters.dtype) == ("<u8", tensor.shape, "u1")
        assert lengths.tobytes() + characters.tobytes() == tensor.bytes and lengths.sum() == characters.size
    else:
        assert (found.dtype, found.ndim, found[...].tobytes()) == ("u1", 1, tensor.bytes)


def attribute_name(name):
    return (b"." + name if name == b"node_id" or name.startswith(b".") else name or b".E").decode()


def check_node(file, checkpoint, node):
    path = checkpoint.paths[node]
    group = open_object(file, path)
    metadata = {attribute_name(name): value for name, value in checkpoint.metadata[node]}
    assert dict(group.attrs) == {"node_id": node, **metadata}
    assert group.attrs["node_id"].dtype == "<i8"
    children = checkpoint.children[node]
    assert set(group.id) - {b".ATTRIBUTES", b".CHECKPOINT"} == {escape(name) for name, _ in children}
    for name, child in children:
        assert group.id.links.get_info(escape(name)).type == h5py.h5l.TYPE_HARD
        assert open_object(file, path + b"/" + escape(name)) == open_object(file, checkpoint.paths[child])


def check_parts(checkpoint):
    parts = [h5py.File(part.path, "r") for part in checkpoint.files]
    for tensor in checkpoint.tensors:
        for number, address, data in tensor.pieces:
            names = [name for name in (f"{address}.lengths", f"{address}") if name in parts[number]]
            assert not number or b"".join(stored_bytes(parts[number][name]) for name in names) == data


def main(path):
    checkpoint = Checkpoint(path)
    with h5py.File(path, "r") as file:
        for name in ROWS:
            assert stored_bytes(file[".CHECKPOINT"][name]) == checkpoint.tables[name]
        names = [name for name in ITEM_SIZES if checkpoint.has_later_dtypes or name not in LATER_DTYPES]
        found = h5py.check_enum_dtype(file[".CHECKPOINT/tensors"].dtype["dtype"])
        assert found == {name: number for number, name in enumerate(names, 1)}
        for node in checkpoint.paths:
            check_node(file, checkpoint, node)
        for tensor in checkpoint.tensors:
            check_tensor(file, tensor)
            line = f" {tensor.dtype} {math.prod(tensor.shape)} {digest(tensor.bytes):016x}\n"
            sys.stdout.buffer.write(tensor.key + line.encode())
    check_parts(checkpoint)


if __name__ == "__main__":
    main(sys.argv[1])
