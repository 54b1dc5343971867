import hashlib
import json
import pickle

import h5ckpt
import h5py
import numpy as np
import pytest
from support import DATA, assert_same, noise, python

DOTTED_FORMATS = ("safetensors", "torch", "dcp", "gguf", "numpy")
CASES = sorted(path.parent for name in DOTTED_FORMATS for path in DATA.glob(f"{name}/*/expect.json"))
OTHER_CASES = sorted(
    path.parent for name in ("tf", "tfjs", "hdf5", "keras") for path in DATA.glob(f"{name}/*/expect.json")
)


def expectation(case):
    return json.loads((case / "expect.json").read_text())


def assert_expected(value, expected):
    array = np.array(
        sorted(value) if isinstance(value, set) else value, object if expected["dtype"] == "string" else None
    )
    assert list(array.shape) == expected["shape"]
    if expected["dtype"] == "string":
        texts = [text.encode() if isinstance(text, str) else text for text in array.flat]
        assert [text.hex() for text in texts] == expected["strings_hex"]
    else:
        assert hashlib.sha256(array.tobytes()).hexdigest() == expected["sha256"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_flat_names_are_those_of_the_format(case):
    expected = expectation(case)
    with h5ckpt.open(case / expected["open"], framework="numpy") as file:
        unreadable = [tensor.key for node in file.nodes for tensor in node.tensors.values() if tensor.problem]
        flat = file.load(flat=True, exclude=unreadable)
    others = {other["key"] for other in expected.get("other_types", ())}
    assert flat.keys() - others == {tensor["key"] for tensor in expected["tensors"]}
    for tensor in expected["tensors"]:
        assert_expected(flat[tensor["key"]], tensor)


@pytest.mark.parametrize("case", OTHER_CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_a_tensor_is_loaded_by_its_source_key(case):
    expected = expectation(case)
    with h5ckpt.open(case / expected["open"]) as file:
        for tensor in expected["tensors"]:
            assert_expected(file[tensor["key"]][...], tensor)


def test_onnx_runtimes_dictionaries_come_back_equal():
    with h5py.File("ort.h5", "w") as file:
        file["int"], file["big"], file["flag"], file["list"] = 1, 2**63, True, [1, 2, 3]
        file["dict1/str1"], file["dict1/dict2/float"], file["dict1/a.b"] = "größe", 2.5, 1 + 2j
        file.create_group("dict1/empty")
    dict1 = {"str1": "größe", "dict2": {"float": np.array(2.5)}, "a.b": np.array(1 + 2j), "empty": {}}
    scalars = {
        "int": np.array(1),
        "big": np.array(2**63),
        "flag": np.array(True),
        "list": np.array([1, 2, 3]),
    }
    for key in (None, "", "/", 0):
        assert_same(h5ckpt.load("ort.h5", key), scalars | {"dict1": dict1})
    for key in ("dict1", "dict1/", "/dict1"):
        assert_same(h5ckpt.load("ort.h5", key), dict1)
    for key in ("dict1/str1", "dict1/str1/", "dict1.str1"):
        assert h5ckpt.load("ort.h5", key) == "größe"
    with pytest.raises(KeyError, match="dict1"):
        h5ckpt.load("ort.h5", "dict3")


def test_a_node_with_a_tensors_name_is_spelled_with_dots():
    state = {
        "a": noise("f4", 1),
        "a.b": noise("f4", 2),
        "a.b.c": noise("f4", 3),
        "a.d": {"e": noise("f4", 4)},
    }
    h5ckpt.save(state, "a.h5")
    assert_same(h5ckpt.load("a.h5"), state)


def test_two_items_of_one_flat_name_are_refused():
    with h5py.File("a.h5", "w") as file:
        file["a.b"], file["a/b"] = 1, 2
    assert h5ckpt.load("a.h5") == {"a.b": 1, "a": {"b": 2}}
    with pytest.raises(h5ckpt.Error, match=r"two items are named 'a\.b'"):
        h5ckpt.load("a.h5", flat=True)


def test_sharing_and_cycles_are_kept():
    layer = {"w": noise("f4", 3)}
    state = {"a": layer, "b": layer, "tied": layer["w"]}
    layer["owner"] = state
    h5ckpt.save(state, "a.h5")
    loaded, flat = h5ckpt.load("a.h5"), h5ckpt.load("a.h5", flat=True)
    assert (
        loaded["a"] is loaded["b"] and loaded["a"]["owner"] is loaded and loaded["tied"] is loaded["a"]["w"]
    )
    assert list(flat) == ["tied", "a.w", "b.w"] and flat["a.w"] is flat["b.w"] is flat["tied"]
    for flat in (False, True):
        assert list(h5ckpt.load("a.h5", flat=flat, exclude=["tied", "a"])) == ["b.w" if flat else "b"]
    assert_same(h5ckpt.load("a.h5", "b", exclude="**/owner"), {"w": layer["w"]})


@pytest.mark.parametrize("mmap", [False, True])
def test_a_shared_dict_gives_one_array_under_each_flat_name(mmap):
    layer = {"w": noise("f4", 3)}
    h5ckpt.save({"a": layer, "b": layer, "c": {"w": noise("f4", 2)}, "d": layer}, "a.h5")
    flat = h5ckpt.load("a.h5", flat=True, mmap=mmap)
    assert_same(flat, {"a.w": layer["w"], "b.w": layer["w"], "c.w": noise("f4", 2), "d.w": layer["w"]})
    assert flat["a.w"] is flat["b.w"] is flat["d.w"]


def test_the_deepest_file_loads_and_one_with_countless_paths_is_refused_flat():
    deep = countless = {"x": 1}
    for _ in range(1024):
        deep = {"n": deep}
    for _ in range(60):
        countless = {"left": countless, "right": countless}
    h5ckpt.save(deep, "deep.h5")
    h5ckpt.save(countless, "countless.h5")
    assert h5ckpt.load("deep.h5", flat=True) == {"n." * 1024 + "x": 1}
    loaded = h5ckpt.load("countless.h5")
    assert loaded["left"] is loaded["right"]
    with pytest.raises(h5ckpt.Error, match="too many dotted names"):
        h5ckpt.load("countless.h5", flat=True)


def test_what_cannot_be_read_is_named_and_not_dropped():
    case = DATA / "torch/unknown_class"
    expected = expectation(case)
    with pytest.raises(h5ckpt.Error, match="exclude") as caught:
        h5ckpt.load(case / expected["open"])
    assert caught.value.status == "H5CKPT_ERR_UNSUPPORTED"
    assert len(str(caught.value).splitlines()) == len(expected["other_types"]) + 1
    with pytest.raises(h5ckpt.Error, match="'typo' leaves nothing out"):
        h5ckpt.load(case / expected["open"], exclude=["typo"])


def test_a_huge_declared_size_is_refused_before_it_is_allocated():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("void", (2**40,), "f4", chunks=(1024,))
    with pytest.raises(h5ckpt.Error, match="void") as caught:
        h5ckpt.load("a.h5")
    assert caught.value.status == "H5CKPT_ERR_LIMIT"


def test_damage_is_an_error_that_names_the_tensor(tmp_path):
    weight = noise("u1", 1000)
    h5ckpt.save({"fc": {"weight": weight, "bias": 1}}, "a.h5")
    path = tmp_path / "a.h5"
    path.write_bytes(path.read_bytes().replace(weight.tobytes(), bytes(1000)))
    with pytest.raises(h5ckpt.Error, match=r"fc.*weight") as caught:
        h5ckpt.load("a.h5")
    assert caught.value.status == "H5CKPT_ERR_CHECKSUM"
    assert h5ckpt.load("a.h5", "fc.bias") == 1


def test_errors_are_pythons_own_too_and_cross_processes():
    with pytest.raises(FileNotFoundError, match=r"absent\.h5") as absent:
        h5ckpt.load("absent.h5")
    with pytest.raises(FileNotFoundError, match="absent"):
        h5ckpt.save({"x": 1}, "absent/a.h5")
    h5ckpt.save({"x": 1}, "a.h5")
    with pytest.raises(OSError, match="Not a directory") as failed:
        h5ckpt.save({"x": 1}, "a.h5/b.h5")
    with pytest.raises(ValueError, match="i64") as mismatch:
        h5ckpt.restore("a.h5", {"x": 1.0})
    assert (absent.value.errno, failed.value.errno) == (2, 20)
    for error in (absent.value, failed.value, mismatch.value):
        copy = pickle.loads(pickle.dumps(error))
        assert isinstance(copy, h5ckpt.Error)
        assert (type(copy), str(copy), copy.errno, vars(copy)) == (
            type(error),
            str(error),
            error.errno,
            vars(error),
        )
    with pytest.raises(ValueError, match="jax"):
        h5ckpt.load("a.h5", framework="jax")


def test_many_arrays_of_all_sizes_lie_apart_and_outlive_each_other():
    sizes = [1, 63, 4096, 100_001, 2 << 20, (2 << 20) + 1] * 5
    state = [noise("u1", size, seed=seed) for seed, size in enumerate(sizes)]
    h5ckpt.save(state, "a.h5")
    loaded = h5ckpt.load("a.h5")
    assert all(array.ctypes.data % 64 == 0 for array in loaded)
    while loaded:
        assert_same(last := loaded.pop(), state.pop())
        last[:] = 0


def test_keys_that_alternate_between_nodes_take_little_memory():
    h5ckpt.save({f"k.{i}" if i % 2 else f"x{i}": np.array(i) for i in range(6000)}, "a.h5")
    script = """import h5ckpt, resource
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before = peak()
print(sum(h5ckpt.load('a.h5').values()), peak() - before < 100_000)"""
    assert python(script).stdout == f"{sum(range(6000))} True\n"
