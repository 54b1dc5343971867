"""A second reader of the format, which follows docs/format.md and asserts each of its rules about the bytes."""

import ctypes
import math
import struct
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
XXH3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
XXH3.restype = ctypes.c_uint64

ROWS = {
    "nodes": "<4I",
    "edges": "<2I24s",
    "tensors": "<3I2BHQ24s",
    "pieces": "<2I2Q",
    "dims": "<Q",
    "text": "<B",
    "parts": "<Q256s",
    "checksums": "<Q",
    "summary": "<2IQqdQ",
}
ITEM_SIZES = {
    "bool": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "u8": 1, "u16": 2, "u32": 4, "u64": 8, "f8e4m3": 1,
    "f8e5m2": 1, "f16": 2, "bf16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16, "string": 1,
    "f8e4m3fnuz": 1, "f8e5m2fnuz": 1, "f8e8m0": 1, "f4e2m1x2": 1,
}  # fmt: skip
LATER_DTYPES, FEATURE_SMALL_FLOATS = ("f8e4m3fnuz", "f8e5m2fnuz", "f8e8m0", "f4e2m1x2"), 2
BLOCK, NOT_TIED = 16384, 2**32 - 1
UNUSED_ROW, FEATURE_UNUSED_IDS = (2**32 - 1, 0, 0, 0), 1
FEATURE_LINKED_PARTS, FEATURE_CHUNKS = 4, 8
TEXT, BOXED, COMPRESSED = 2, 4, 8


def digest(data, seed=0):
    return XXH3(data, len(data), seed)


def escape(name):
    return name.replace(b".", b"..").replace(b"/", b".S") or b".E"


def read_sealed(path, wanted_kind):
    data = path.read_bytes()
    assert data[:8] == b"\x89H5CKPT\n" and data[512:520] == b"\x89HDF\r\n\x1a\n"
    assert struct.unpack_from("<Q", data, 504) == (digest(data[:504]),)
    version, _, features = struct.unpack_from("<2IQ", data, 8)
    kind, identity, data_end, size, seal, *counts = struct.unpack_from("<14Q", data, 48)
    assert (version, kind, size, data_end % 64) == (1, wanted_kind, len(data), 0)
    assert features & FEATURE_LINKED_PARTS or not any(data[160:168])
    assert not any(data[192:504])
    assert seal == digest(data[512:1024] + data[data_end:])
    unclaimed = bytearray(data[:data_end])
    return SimpleNamespace(
        path=path,
        data=data,
        features=features,
        identity=identity,
        data_end=data_end,
        counts=counts,
        unclaimed=unclaimed,
        is_linked=False,
    )


def read_tables(main):
    tables, at, chain = {}, main.data_end, 0
    for (name, row), count in zip(ROWS.items(), main.counts):
        size = count * struct.calcsize(row)
        tables[name] = main.data[at : at + size]
        chain = digest(tables[name][:32] if name == "summary" else tables[name], chain)
        assert not any(main.data[at + size : at + size + -size % 64])
        start, at = at, at + size + -size % 64
        if name == "checksums" and any(main.data[184:192]):
            rest = main.data[512:1024] + main.data[main.data_end : start] + main.data[at:]
            assert struct.unpack_from("<Q", main.data, 184) == (digest(rest),)
    assert tables["summary"] == main.data[8:48]
    assert struct.unpack(ROWS["summary"], tables["summary"])[-1] == chain
    return tables


class Checkpoint:
    def __init__(self, path):
        main = read_sealed(Path(path), 1)
        self.tables = read_tables(main)
        self.rows = {
            name: struct.iter_unpack(ROWS[name], self.tables[name]) for name in ROWS if name != "text"
        }
        self.strings = iter(self.tables["text"].split(b"\0")[:-1])
        self.files = [main] + [self.read_part(main, *row) for row in self.rows["parts"]]
        counts = list(self.rows["nodes"])
        self.ids = {node for node, row in enumerate(counts) if row != UNUSED_ROW}
        assert all(counts[node][0] == node for node in self.ids) and len(counts) - 1 in self.ids
        self.children = [[self.read_edge(node) for _ in range(count)] for node, count, _, _ in counts]
        self.paths = self.find_paths()
        self.tensors = []
        for node, _, count, _ in counts:
            for _ in range(count):
                self.tensors.append(self.read_tensor(node))
        self.has_later_dtypes = any(tensor.dtype in LATER_DTYPES for tensor in self.tensors)
        features = FEATURE_UNUSED_IDS * (UNUSED_ROW in counts) | FEATURE_SMALL_FLOATS * self.has_later_dtypes
        features |= FEATURE_LINKED_PARTS * any(file.is_linked for file in self.files)
        features |= FEATURE_CHUNKS * any(tensor.is_compressed for tensor in self.tensors)
        assert main.features == features
        self.metadata = [[(next(self.strings), next(self.strings)) for _ in range(row[3])] for row in counts]
        next(self.rows["summary"])
        assert all(next(rows, None) is None for rows in [*self.rows.values(), self.strings])
        assert not any(any(file.unclaimed[1024:]) for file in self.files if not file.is_linked)

    @staticmethod
    def read_part(main, size, name):
        name = name.rstrip(b"\0")
        part = read_sealed(main.path.parent / name.decode(), 2)
        assert (len(part.data), any(part.counts)) == (size, False)
        ending = name.split(b".")[-2]
        part.is_linked = ending.isdigit()
        assert part.identity % 2**32 == int(ending) if part.is_linked else part.identity == digest(name)
        assert not part.features
        assert name.endswith(b".part") and b".%016x." % main.identity in name
        return part

    def read_name(self, field):
        name = field.rstrip(b"\0") if b"\0" in field else next(self.strings)
        assert name[:24].ljust(24, b"\0") == field
        return name

    def read_edge(self, node):
        parent, child, name = next(self.rows["edges"])
        assert parent == node
        return self.read_name(name), child

    def find_paths(self):
        paths, queue = {0: b""}, [0]
        for node in queue:
            for name, child in self.children[node]:
                if child not in paths:
                    paths[child] = paths[node] + b"/" + escape(name)
                    queue.append(child)
        assert set(paths) == self.ids
        return paths

    def take_dims(self, count):
        return tuple(next(self.rows["dims"])[0] for _ in range(count))

    def read_tensor(self, node):
        owner, same_as, n_pieces, dtype, rank, flags, size, name = next(self.rows["tensors"])
        tensor = SimpleNamespace(
            key=self.paths[node] + b"/.ATTRIBUTES/" + escape(self.read_name(name)),
            dtype=list(ITEM_SIZES)[dtype - 1],
            shape=self.take_dims(rank),
            is_text=bool(flags & TEXT),
            is_compressed=bool(flags & COMPRESSED),
            same_as=None if same_as == NOT_TIED else self.tensors[same_as],
            pieces=[],
        )
        if tensor.same_as:
            origin = tensor.same_as
            assert (n_pieces, origin.same_as, origin.dtype, origin.shape) == (
                0,
                None,
                tensor.dtype,
                tensor.shape,
            )
            tensor.bytes = origin.bytes
        else:
            assert flags & BOXED or n_pieces == 1
            tensor.bytes = self.join_pieces(tensor, size, n_pieces, flags & BOXED)
        assert (owner, len(tensor.bytes)) == (node, size)
        return tensor

    def join_pieces(self, tensor, size, count, boxed):
        grid = (size,) if tensor.dtype == "string" else tensor.shape
        item = ITEM_SIZES[tensor.dtype]
        whole, covered = np.zeros((*grid, item), np.uint8), np.zeros(grid, np.uint8)
        first_extent = None
        for _ in range(count):
            offset = self.take_dims(len(grid)) if boxed else (0,) * len(grid)
            extent = self.take_dims(len(grid)) if boxed else grid
            first_extent = first_extent or extent
            data = self.read_piece(tensor, first_extent)
            if tensor.dtype == "string" and tensor.shape and offset == (0,):
                assert len(data) >= 8 * math.prod(tensor.shape)
            box = tuple(slice(start, start + length) for start, length in zip(offset, extent))
            whole[box] = np.frombuffer(data, np.uint8).reshape(*extent, item)
            covered[box] += 1
        assert (covered == 1).all()
        return whole.tobytes()

    @staticmethod
    def inflate(stream, count, item):
        inflater = zlib.decompressobj()
        planes = inflater.decompress(stream)
        assert inflater.eof and not inflater.unused_data and len(planes) == count * item
        return np.frombuffer(planes, np.uint8).reshape(item, count).T.tobytes()

    def read_piece(self, tensor, first_extent):
        owner, number, address, size = next(self.rows["pieces"])
        file = self.files[number]
        assert owner == len(self.tensors)
        if not size:
            assert (number, address) == (0, 0)
            return b""
        stored_size, stored_hash = self.take_dims(2) if tensor.is_compressed else (0, 0)
        length, item = stored_size or size, ITEM_SIZES[tensor.dtype]
        assert 1024 <= address <= file.data_end - length and bool(number) == (len(self.files) > 1)
        data = file.data[address : address + length]
        if stored_size:
            assert digest(data) == stored_hash
            data = self.inflate(data, size // item if number else math.prod(first_extent), item)
            assert not any(data[size:])
            data = data[:size]
        else:
            assert address % (64 if size >= 64 else 8 if tensor.dtype == "string" else item) == 0
        for start in range(0, size, BLOCK):
            assert next(self.rows["checksums"]) == (digest(data[start : start + BLOCK]),)
        file.unclaimed[address : address + length] = bytes(length)
        tensor.pieces.append((number, address, data))
        return data
