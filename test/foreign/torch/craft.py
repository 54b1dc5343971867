"""Writes what torch.save would, and what it would not, without PyTorch.

usage: craft.py STATEMENTS      which may use all that is defined here
"""

import argparse  # noqa: F401
import collections
import io
import json
import pickle
import subprocess
import sys
import types
import zipfile
from pathlib import Path

import numpy as np

STORAGES = {"f4": "Float", "f8": "Double", "i4": "Int", "i8": "Long", "c8": "ComplexFloat", "u1": "Byte"}
DCP = "torch.distributed.checkpoint.metadata"


def named(module, name):
    """A class that pickles as that global."""
    for end in range(module.count(".") + 1):
        prefix = ".".join(module.split(".")[: end + 1])
        sys.modules.setdefault(prefix, types.ModuleType(prefix))
    return vars(sys.modules[module]).setdefault(name, type(name, (), {"__module__": module}))


class Call:
    def __init__(self, name, *arguments, state=None):
        self.reduced = named(*name.rsplit(".", 1)), arguments, state

    def __reduce__(self):
        return self.reduced


def instance(name, **attributes):
    made = named(*name.rsplit(".", 1))()
    vars(made).update(attributes)
    return made


class Storage:
    def __init__(self, values, code="f4"):
        self.values = np.asarray(values, code).reshape(-1)
        self.kind = named("torch", STORAGES[code] + "Storage")


def view(storage, offset, shape, strides, *flags):
    hooks = collections.OrderedDict()
    return Call("torch._utils._rebuild_tensor_v2", storage, offset, shape, strides, False, hooks, *flags)


def tensor(values, code="f4"):
    array = np.array(values, code, order="C")
    return view(Storage(array, code), 0, array.shape, tuple(s // array.itemsize for s in array.strides))


def pickled(value, protocol=2, legacy=False):
    """The pickle, and the storages by key."""
    storages, keys, stream = {}, {}, io.BytesIO()

    def persistent_id(item):
        if not isinstance(item, Storage):
            return None
        key = keys.setdefault(id(item), str(len(keys)))
        storages[key] = item.values
        return ("storage", item.kind, key, "cpu", item.values.size, *[None] * legacy)

    pickler = pickle.Pickler(stream, protocol)
    pickler.persistent_id = persistent_id
    pickler.dump(value)
    return stream.getvalue(), storages


def zipped(members, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def image(value, protocol=2, method=zipfile.ZIP_STORED, order="little"):
    """A bytes value is taken for the pickle itself."""
    data, storages = (value, {}) if isinstance(value, bytes) else pickled(value, protocol)
    members = {
        f"m/data/{key}": (v.byteswap() if order == "big" else v).tobytes() for key, v in storages.items()
    }
    return zipped({"m/": "", "m/byteorder": order, **members, "m/data.pkl": data}, method)


def save(value, path="m.pt", **options):
    Path(path).write_bytes(image(value, **options))


def save_legacy(value, path="m.pt", protocol=2):
    data, storages = pickled(value, protocol, legacy=True)
    head = b"".join(pickle.dumps(v, protocol) for v in (0x1950A86A20F9469CFC6C, 1001, {}))
    tail = b"".join(v.size.to_bytes(8, "little") + v.tobytes() for v in storages.values())
    Path(path).write_bytes(head + data + pickle.dumps(list(storages), protocol) + tail)


def save_script(module, constants=()):
    members = {}
    for name, value in ("data", module), ("constants", constants):
        members[f"m/{name}.pkl"], storages = pickled(value)
        members |= {f"m/{name}/{key}": values.tobytes() for key, values in storages.items()}
    Path("m.pt").write_bytes(zipped(members))


def safetensors(pieces):
    """As torch.distributed.checkpoint writes them. A piece is (offsets, values)."""
    sharding = {key: {"saved_offsets": offsets} for key, (offsets, _) in pieces.items()}
    header, data = {"__metadata__": {"DCP_SHARDING_INFO": json.dumps(sharding)}}, b""
    for key, (_, values) in pieces.items():
        array = np.array(values, "f4")
        header[key] = {
            "dtype": "F32",
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def save_rank(items, rank=0, metadata=".metadata", zstd=False, data_name=None):
    """Items are objects, or (shape, [(offsets, sizes, tensor)...]). Lists in place of tensors are saved in
    safetensors mode, and come after all objects."""
    pieces = {}
    listed, places, data, name = {}, {}, b"", data_name or f"__{rank}_0.distcp"

    def store(value, **index):
        nonlocal data
        is_piece = "offset" in index and isinstance(value, list)
        if is_piece:
            pieces[index["fqn"]] = index["offset"], value
        chunk = b"" if is_piece else image(value)
        if zstd:
            chunk = subprocess.run(["zstd"], input=chunk, capture_output=True, check=True).stdout
        place = {"relative_path": name, "offset": len(data), "length": len(chunk) or 4 * np.size(value)}
        place |= {"transform_descriptors": ["stream.zstd/1"]} if zstd else {}
        places[instance(f"{DCP}.MetadataIndex", **index)] = instance(f"{DCP}._StorageInfo", **place)
        data += chunk

    for key, item in items.items():
        if not isinstance(item, tuple):
            listed[key] = instance(f"{DCP}.BytesStorageMetadata")
            store(item, fqn=key)
            continue
        chunks = [instance(f"{DCP}.ChunkStorageMetadata", offsets=o, sizes=s) for o, s, _ in item[1]]
        properties = Call(f"{DCP}.TensorProperties", state=(named("torch", "float32"),))
        listed[key] = instance(
            f"{DCP}.TensorStorageMetadata", properties=properties, size=item[0], chunks=chunks
        )
        for offsets, _, value in item[1]:
            store(value, fqn=key, offset=offsets)
    Path("d").mkdir(exist_ok=True)
    Path("d", name).write_bytes(data + (safetensors(pieces) if pieces else b""))
    whole = instance(f"{DCP}.Metadata", state_dict_metadata=listed, storage_data=places)
    Path("d", metadata).write_bytes(pickle.dumps(whole, 4))


exec(sys.argv[1])  # noqa: S102
