"""Writes the HDF5 files of the scan's tests. Usage: files.py FUNCTION [ARGUMENT]"""

import sys

import h5py
import numpy as np
from h5py import h5d, h5p, h5s, h5t

rng = np.random.default_rng(3)


def expect(key, dtype, values):
    """Prints a line for the test to hold against the library: key, dtype, shape and values."""
    values = np.asarray(values)
    if dtype == "string":
        text = "".join(bytes(string).hex() + "," for string in values.flat)
    else:
        if values.dtype.byteorder == ">":
            values = values.byteswap()
        text = values.tobytes().hex()
    print(f"{key} {dtype}{list(values.shape)} {text}".replace(", ", ","))


def dtype_name(dtype):
    if h5py.check_string_dtype(dtype):
        return "string"
    return {"b": "bool", "V": "bf16"}.get(dtype.kind, f"{dtype.kind}{dtype.itemsize * 8}")


def expect_all(path):
    """What h5py reads."""

    def visit(key, item):
        if isinstance(item, h5py.Dataset):
            is_string = h5py.check_string_dtype(item.dtype)
            expect(key, dtype_name(item.dtype), np.array(item[()], object) if is_string else item[...])

    with h5py.File(path) as f:
        f.visititems(visit)


def noise(dtype, *shape):
    """Any bits, so NaNs with payloads too."""
    dtype = np.dtype(dtype)
    return np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)


def raw_dataset(f, name, file_type, values, creation=None, memory_type=None):
    dataset = h5d.create(f.id, name.encode(), file_type, h5s.create_simple(values.shape), creation)
    dataset.write(h5s.ALL, h5s.ALL, values, memory_type or file_type)


def storage(libver="earliest"):
    with h5py.File("a.h5", "w", libver=libver, userblock_size=1024) as f:
        for code in ("<f2", ">f2", ">f4", ">f8", ">i2", ">u4", ">i8", ">c8", ">c16", "<c8"):
            f[f"plain/{code}"] = noise(code, 50, 7)
            f.create_dataset(f"chunked/{code}", data=noise(code, 9, 5, 7), chunks=(2, 3, 4), shuffle=True)
        f["signalling"] = np.array([0x7F800001, 0xFFA00000], ">u4").view(">f4")
        steps = np.arange(4096, dtype="i4").reshape(64, 64)
        f.create_dataset("gzip", data=steps, compression="gzip", fletcher32=True)
        f.create_dataset("odd_sum", data=noise("u1", 3, 70001), chunks=(1, 70001), fletcher32=True)
        f.create_dataset("full_sum", data=np.full(8, 255, "u1"), fletcher32=True)
        f.create_dataset("wide_items", data=noise("c16", 9, 30), chunks=(9, 1), shuffle=True, compression="gzip")
        f.create_dataset("odd_items", data=np.array([b"abc", b"de", b"f"]), shuffle=True, compression="gzip")
        f.create_dataset("both", data=steps, scaleoffset=0, shuffle=True, compression="gzip")
        netcdf = h5p.create(h5p.DATASET_CREATE)
        netcdf.set_chunk((5,))
        netcdf.set_fletcher32()
        netcdf.set_shuffle()
        netcdf.set_deflate()
        raw_dataset(f, "summed_first", h5t.IEEE_F64LE, noise("f8", 12), netcdf)
        resized = f.create_dataset("resized", (60, 60), "i4", chunks=(2, 3), maxshape=(None, None))
        for row in rng.permutation(60):
            resized[row] = steps[row, :60]
        for shape in (41, 20), (50, 64), (7, 64), (30, 30):
            resized.resize(shape)
            resized[-1, -1] = 5
        f.create_dataset("szip", data=steps, compression="szip")
        f.create_dataset("scaleoffset", data=steps, scaleoffset=0)
        f.create_dataset("tiny_chunks", data=steps, chunks=(1, 2))
        f.create_dataset("long_chunks", data=steps[:3], chunks=(100, 100), maxshape=(None, None))
        f.create_dataset("unwritten", (3, 2), "f4")
        f.create_dataset("filled", (3, 2), ">i2", fillvalue=7)
        f.create_dataset("sparse", (10, 10), "u1", chunks=(3, 3), fillvalue=9)[4, 4] = 1
        f.create_dataset("empty", (0, 4), "f8", maxshape=(None, 4))
        f["scalar"] = np.array(2.5, ">f8")
        f["rank32"] = noise(">i2", *[1] * 30, 2, 3)
        compact = h5p.create(h5p.DATASET_CREATE)
        compact.set_layout(h5d.COMPACT)
        raw_dataset(f, "compact", h5t.STD_I32LE, steps[0], compact)
        f["type"] = np.dtype("f4")
        f.create_dataset("named", data=noise("f4", 3), dtype=f["type"])
    expect_all("a.h5")


def szip():
    """Each of its codings: noise, small steps, pairs of nearly nothing, and short and long runs of zeros."""
    ranges = [2**7, 2**4, 2, 1, 2**2, 1]
    with h5py.File("a.h5", "w") as f:
        for number in range(120):
            runs = [rng.integers(0, most, rng.integers(1, 400)) for most in rng.choice(ranges, 8)]
            values = np.concatenate([*runs, rng.random(200) < 0.05, np.zeros(number % 5 * 700)])
            values = values.astype(rng.choice(["u1", "i2", ">i2", "i4", "f4", "f8"]))
            f.create_dataset(
                str(number),
                data=values,
                chunks=(rng.integers(40, len(values)),),
                compression="szip",
                compression_opts=(("ec", "nn")[number % 2], int(rng.choice([2, 8, 10, 16, 32]))),
                shuffle=number % 7 == 0,
            )
    expect_all("a.h5")


def storage_latest():
    storage("latest")


def strings():
    words = [b"w" * (i % 11) + b"%d" % i for i in range(3000)]
    with h5py.File("a.h5", "w") as f:
        f["variable"] = np.array(words, h5py.string_dtype())
        f.create_dataset(
            "packed", data=np.array(words, h5py.string_dtype()).reshape(60, 50), compression="gzip"
        )
        f.create_dataset("fixed", data=np.array(words), chunks=(7,))
        f["inner_nul"] = np.array([b"a\0b", b""])
        f["long"] = "x" * 70000
        f["blank"] = ""
        f["not_utf8"] = b"\xff\xfe"
        f.create_dataset("unwritten", (2,), h5py.string_dtype())
        f.create_dataset("with_fill", (2,), h5py.string_dtype(), fillvalue="fill")[0] = "set"
        f.create_dataset("none", (0, 2), h5py.string_dtype())
        for name, padding in (("spaces", h5t.STR_SPACEPAD), ("terminated", h5t.STR_NULLTERM)):
            string = h5t.C_S1.copy()
            string.set_size(4)
            string.set_strpad(padding)
            raw_dataset(f, name, string, np.array([b"a b ", b"    " if name == "spaces" else b"c\0d"], "S4"))
    expect_all("a.h5")


def small_float(exponent, mantissa):
    kind = h5t.IEEE_F32LE.copy()
    kind.set_fields(exponent + mantissa, mantissa, exponent, 0, mantissa)
    kind.set_precision(1 + exponent + mantissa)
    kind.set_size((1 + exponent + mantissa) // 8)
    kind.set_ebias(2 ** (exponent - 1) - 1)
    return kind


def odd_types():
    words, octets = np.arange(65536, dtype="u2"), np.arange(256, dtype="u1")
    with h5py.File("a.h5", "w") as f:
        for dtype, keras_name, fields, bits in (
            ("bf16", "bfloat16", (8, 7), words),
            ("f8e4m3", "float8_e4m3fn", (4, 3), octets),
            ("f8e5m2", "float8_e5m2", (5, 2), octets),
        ):
            f[keras_name] = bits.view(f"V{bits.itemsize}")
            f[keras_name].attrs["dtype"] = keras_name
            expect(keras_name, dtype, bits)
            raw_dataset(f, dtype, small_float(*fields), bits)
            expect(dtype, dtype, bits)
        for dtype, keras_name in (
            ("f8e4m3fnuz", "float8_e4m3fnuz"),
            ("f8e5m2fnuz", "float8_e5m2fnuz"),
            ("f8e8m0", "float8_e8m0fnu"),
        ):
            f[keras_name] = octets.view("V1")
            f[keras_name].attrs["dtype"] = keras_name
            expect(keras_name, dtype, octets)
        values = np.array([-2048, -1, 2047], "i4")
        narrow = h5t.STD_I32BE.copy()
        narrow.set_precision(20)
        narrow.set_offset(3)
        nbit = h5p.create(h5p.DATASET_CREATE)
        nbit.set_chunk((2,))
        nbit.set_filter(h5py.h5z.FILTER_NBIT)
        raw_dataset(f, "nbit", narrow, values, nbit, h5t.NATIVE_INT32)
        expect("nbit", "i32", values)
        f["reversed"] = np.array([(2, 1), (4, 3)], [("i", "f4"), ("r", "f4")])
        expect("reversed", "c64", np.array([1 + 2j, 3 + 4j], "c8"))


def unnamed_types():
    with h5py.File("a.h5", "w") as f:
        f["fine"] = np.uint8(7)
        f["compound"] = np.zeros(2, [("x", "f4"), ("y", "i1")])
        f["enum"] = np.zeros(2, h5py.enum_dtype({"RED": 0, "BLUE": 1}, "i1"))
        f["reference"] = f["fine"].ref
        f.create_dataset("sequence", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        f["null"] = h5py.Empty("f4")
        f["float"] = np.zeros(2, np.longdouble)
        f["opaque"] = np.zeros(2, "V2")
        f["datatype"] = np.dtype("f4")


def attributes():
    with h5py.File("a.h5", "w", libver="latest") as f:
        f["w"] = np.zeros(2)
        f["w"].attrs["unit"] = "m"
        f.attrs.update(
            text='zwölf "12"',
            fixed=np.bytes_(b"abc"),
            blank="",
            long="x" * 2**20,
            integer=np.array(-3, ">i2"),
            seed=np.uint64(2**63 + 1),
            single=np.float32(0.1),
            double=0.1,
            half=np.float16(1.5),
            specials=[np.nan, -np.inf, 1e300],
            flags=[True, False],
            complex=1 + 2j,
            grid=np.arange(4).reshape(2, 1, 2),
            names=["a", 'b"\n'],
            none=np.zeros(0),
            dim0=["x"],
            compound=np.zeros(1, [("x", "f4")]),
            reference=f["w"].ref,
            null=h5py.Empty("f4"),
            binary=np.bytes_(b"\xff\xfe"),
        )


def keras_pieces():
    names = [f"{i:0100}" for i in range(5000)]
    with h5py.File("a.h5", "w") as f:
        for number, piece in enumerate(np.array_split(np.array(names, "S"), 12)):
            f.attrs[f"layer_names{number}"] = piece
    print('["' + '","'.join(names) + '"]', end="")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
