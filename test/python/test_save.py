import argparse
import http
import json
import os
import tracemalloc
import types

import h5ckpt
import h5py
import ml_dtypes
import numpy as np
import pytest
from support import DATA, assert_same, command, noise

DTYPES = {
    "bool": "bool",
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
    "c64": "c8",
    "c128": "c16",
    **{f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
}
VIEWS = {
    "transposed": lambda array: array.T,
    "stepped": lambda array: array[1::2, ::3],
    "reversed": lambda array: array[::-1, ::-2],
    "broadcast": lambda array: np.broadcast_to(array[0], array.shape),
}


def listed(path):
    tensors = json.loads(command("ls", "--json", path))["tensors"]
    return {t["key"].replace(".ATTRIBUTES/", "").lstrip("/"): (t["dtype"], t["shape"]) for t in tensors}


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7)])
def test_every_dtype_is_kept(shape):
    state = {name: noise(dtype, *shape) for name, dtype in DTYPES.items()}
    h5ckpt.save(state, "a.h5")
    assert listed("a.h5") == {name: (name, list(shape)) for name in DTYPES}
    assert_same(h5ckpt.load("a.h5"), state)


def test_plain_values_follow_the_rules_of_the_pytorch_reader():
    scalars = {"flag": True, "int": 1, "big": 2**63, "float": 0.5, "half": np.float16(1), "text": "a\0b"}
    lists = {"flags": [True], "ints": (1, 2), "numbers": [1, 0.5], "texts": ["a", ""], "mixed": [True, 1]}
    nodes = {
        7: {"a.b": 1},
        True: {None: 1},
        "args": argparse.Namespace(lr=0.1),
        "numpy": [np.float64(1)],
        "gap": [None, b"x"],
    }
    h5ckpt.save(scalars | lists | nodes | {"none": None, "nothing": [], "empty": {}}, "a.h5")
    assert listed("a.h5") == {
        "flag": ("bool", []),
        "int": ("i64", []),
        "big": ("u64", []),
        "float": ("f64", []),
        "half": ("f16", []),
        "text": ("string", []),
        "flags": ("bool", [1]),
        "ints": ("i64", [2]),
        "numbers": ("f64", [2]),
        "texts": ("string", [2]),
        "mixed/0": ("bool", []),
        "mixed/1": ("i64", []),
        "7/a/b": ("i64", []),
        "True/None": ("i64", []),
        "args/lr": ("f64", []),
        "numpy/0": ("f64", []),
        "gap/1": ("string", []),
    }
    loaded = h5ckpt.load("a.h5")
    assert {key: loaded[key] for key in scalars} == scalars
    assert (loaded["empty"], loaded["gap"], loaded["args"]) == ({}, [None, b"x"], {"lr": 0.1})
    h5ckpt.save([1, 2], "lone.h5")
    assert listed("lone.h5") == {"value": ("i64", [2])}


@pytest.mark.parametrize(
    "case", ["torch/training", "torch/views", "safetensors/name_is_also_prefix", "safetensors/empty_segments"]
)
@pytest.mark.parametrize("flat", [False, True])
def test_what_was_loaded_saves_as_the_same_tensors(case, flat):
    source = DATA / case / json.loads((DATA / case / "expect.json").read_text())["open"]
    with h5ckpt.open(source) as file:
        h5ckpt.save(file.load(flat=flat), "a.h5", metadata=file.metadata)
    assert command("diff", source, "a.h5") == ""


def test_texts_keep_their_type():
    state = {"str": "größe", "bytes": b"ascii", "empty": b"", "binary": b"\xff\0", "a/b\udcff": ""}
    arrays = {"objects": np.array([[b"a", b""], [b"\0", b"d"]], object), "none": np.empty((0, 2), object)}
    h5ckpt.save(state | arrays | {"unicode": np.array([["é"], ["long"]])}, "a.h5")
    assert_same(h5ckpt.load("a.h5"), state | arrays | {"unicode": np.array([["é"], ["long"]])})


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_saved_without_a_copy(view):
    array = view(noise("f4", 2000, 1500))
    tracemalloc.start()
    h5ckpt.save({"view": array}, "a.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 10
    assert_same(h5ckpt.load("a.h5", "view"), array)


def test_swapped_and_unaligned_arrays_go_through_a_copy():
    records = np.zeros(5, [("tag", "u1"), ("x", "f8")])
    state = {"swapped": np.zeros(5, ">i4"), "field": records["x"]}
    for array in state.values():
        array[:] = range(5)
    h5ckpt.save(state, "a.h5")
    assert_same(h5ckpt.load("a.h5"), {"swapped": np.arange(5, dtype=">i4"), "field": np.arange(5.0)})
    for array in state.values():
        array[:] = 0
    h5ckpt.restore("a.h5", state)
    assert state["swapped"].tolist() == records["x"].tolist() == [0, 1, 2, 3, 4]


def test_an_incremental_save_shares_and_a_compressed_one_shrinks(tmp_path):
    state = {"frozen": noise("f4", 1_000_000), "step": 1}
    h5ckpt.save(state, "a.h5", incremental=True)
    h5ckpt.save(state | {"step": 2}, tmp_path / "b.h5", incremental=True, base=tmp_path / "a.h5")
    assert sum(part.stat().st_size for part in tmp_path.glob("b.h5*") if part.stat().st_nlink == 1) < 100_000
    assert_same(h5ckpt.load("b.h5"), state | {"step": 2})
    h5ckpt.save({"zeros": np.zeros(1_000_000)}, b"c.h5", compress=True)
    assert os.path.getsize("c.h5") < 100_000
    assert_same(h5ckpt.load("c.h5"), {"zeros": np.zeros(1_000_000)})


def test_other_formats_and_metadata():
    state = {"fc": {"w": noise("f4", 300), "b": noise("f4", 300, seed=1)}}
    h5ckpt.save(state, "m.safetensors", metadata={"note": "é"}, max_part_bytes=1200)
    with h5ckpt.open("m.safetensors.index.json") as file:
        assert (file.format, file.metadata) == ("safetensors", {"note": "é"})
        assert_same(file.load(), state)
    h5ckpt.save(state, "plain.h5", format="hdf5")
    with h5py.File("plain.h5") as file:
        assert_same(file["fc/w"][...], state["fc"]["w"])
    with pytest.raises(ValueError, match="safetensors"):
        h5ckpt.save(state, "a", format="zarr")


SHARED = {"w": 1}


@pytest.mark.parametrize(
    ("state", "kind", "message"),
    [
        ({"a": [{"b": print}]}, TypeError, r"state\['a'\]\[0\]\['b'\]: a builtin_function"),
        ({"a": [http.HTTPStatus.OK]}, TypeError, "HTTPStatus would not come back"),
        ({"a": {http.HTTPStatus.OK: 1}}, TypeError, r"a key of state\['a'\]"),
        ({"a": types.MappingProxyType({})}, TypeError, "mappingproxy"),
        ({"a": np.zeros(1, "M8[s]")}, TypeError, "datetime64"),
        ({"a": np.array([1], object)}, TypeError, "str or bytes, not int"),
        ({"a": np.array(["a", b"b"], object)}, TypeError, "not bytes and str"),
        ({"a": np.ma.masked_array([1], [True])}, TypeError, "MaskedArray"),
        ({"a": SHARED, "b": SHARED, "b.x": 2}, TypeError, "shared"),
        (None, TypeError, "None"),
    ],
)
def test_what_cannot_be_saved_is_named_and_the_old_file_stays(state, kind, message):
    h5ckpt.save({"old": 1}, "a.h5")
    with pytest.raises(kind, match=message):
        h5ckpt.save(state, "a.h5")
    assert (os.listdir(), h5ckpt.load("a.h5")) == (["a.h5"], {"old": 1})
