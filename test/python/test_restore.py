import collections
import gc
import http
import types
import weakref

import h5ckpt
import numpy as np
import pytest
from support import DATA, assert_same, noise

Pair = collections.namedtuple("Pair", "name values")


def model(seed):
    return {
        name: {"w": noise("f4", 3, 2, seed=seed + i), "b": noise("f4", 2, seed=seed + i)}
        for i, name in enumerate(["fc1", "fc2"])
    }


def test_arrays_are_filled_where_they_lie():
    saved, padded = noise("f4", 3, 2), np.zeros((4, 5), "f4")
    h5ckpt.save({"fc": {"w": saved}}, "a.h5")
    assert h5ckpt.restore("a.h5", {"fc.w": padded[1:3, 1:4].T}) == []
    assert_same(padded[1:3, 1:4].T, saved)
    assert np.count_nonzero(padded) == 6


def test_a_restore_lets_go_of_the_state_without_the_garbage_collector():
    state = {"w": noise("f4", 2), "list": [1, 2], "tuple": (1, "a"), "texts": np.array(["a"])}
    h5ckpt.save(state, "a.h5")
    gc.disable()
    try:
        h5ckpt.restore("a.h5", state)
        array = weakref.ref(state["w"])
        del state
        assert array() is None
    finally:
        gc.enable()


def test_numbers_and_texts_are_replaced_in_their_containers():
    def state(n):
        groups = [{"lr": n / 2, "betas": (n, 0.5), "params": [n, n], "fused": None, "on": bool(n)}]
        texts = {
            "note": "é" * n,
            "blob": b"a" * n,
            "fixed": np.array(["x" * 5 * n]),
            "objects": np.array(["y" * n], object),
        }
        return {"groups": groups, "rng": (n, Pair("g" * n, (n, n)), n / 4), "half": np.float16(n)} | texts

    h5ckpt.save(state(1), "a.h5")
    restored = state(0)
    params = restored["groups"][0]["params"]
    h5ckpt.restore("a.h5", restored)
    assert_same(restored, state(1))
    assert params == [1, 1] and type(restored["rng"][1]) is Pair


def test_a_value_under_two_names_is_one_though_it_goes_through_a_copy():
    for make in (list, lambda values: np.array(values, ">i8")):
        shared = make([0, 0])
        h5ckpt.save({"a": [1, 2], "b": [3, 4]}, "a.h5")
        with pytest.raises(h5ckpt.MismatchError) as caught:
            h5ckpt.restore("a.h5", {"a": shared, "b": shared})
        assert caught.value.status == "H5CKPT_ERR_ALIAS"
        h5ckpt.restore("a.h5", {"a": shared, "b": shared}, exclude="b")
        assert list(shared) == [1, 2]
        h5ckpt.save({"a": shared, "b": shared}, "a.h5")
        loaded = h5ckpt.load("a.h5")
        assert loaded["a"] is loaded["b"]


def test_what_is_left_out_is_not_touched():
    h5ckpt.save({"a": np.ones(2), "texts": ["x", "y"]}, "a.h5")
    array, texts = np.zeros(2), np.array(["abc", "def"])
    others = {"status": http.HTTPStatus.OK, "numbers": (2**60 + 1, 0.5), "swapped": array.view(">f8")}
    state = {"a": array, "texts": texts} | others
    h5ckpt.restore("a.h5", state, allow_missing=True)
    assert (array.tolist(), texts.tolist()) == ([1, 1], ["x", "y"])
    assert all(state[key] is value for key, value in others.items())


def test_one_exception_carries_every_finding_and_nothing_changes():
    h5ckpt.save(model(0) | {"step": 5}, "a.h5")
    state = {"fc1": {"w": np.zeros((4, 2), "f4"), "b": np.zeros(2)}, "fc2": {"w": np.zeros((3, 2), "f4")}}
    state |= {"step": 0, "extra": 1}
    with pytest.raises(h5ckpt.MismatchError, match="nothing was changed") as caught:
        h5ckpt.restore("a.h5", state)
    findings = {finding.status.removeprefix("H5CKPT_ERR_"): finding for finding in caught.value.findings}
    assert findings.keys() == {"SHAPE", "DTYPE", "MISSING", "UNUSED"}
    shape = findings["SHAPE"]
    assert (shape.key, shape.node, shape.expected, shape.found) == (
        "fc1/.ATTRIBUTES/w",
        1,
        "f32[4,2]",
        "f32[3,2]",
    )
    assert all(
        finding.message in str(caught.value) and not finding.tolerated for finding in findings.values()
    )
    assert state["step"] == 0 and not state["fc2"]["w"].any()


def test_options_tolerate_filter_and_rename():
    h5ckpt.save({"net": {"w": np.float32([1, 2]), "head": 1}}, "a.h5")
    state = {"w": np.zeros(2), "new": "kept"}
    findings = h5ckpt.restore(
        "a.h5",
        state,
        renames={"": "net"},
        allow_cast=True,
        allow_missing=True,
        allow_unused=True,
        verify_first=True,
    )
    assert_same(state, {"w": np.float64([1, 2]), "new": "kept"})
    assert {"H5CKPT_ERR_MISSING", "H5CKPT_ERR_UNUSED"} <= {f.status for f in findings if f.tolerated}
    for selection in ({"include": "net/head"}, {"exclude": ["**/w"]}):
        state = {"net": {"head": 0}}
        h5ckpt.restore("a.h5", state, **selection)
        assert state == {"net": {"head": 1}}


def test_a_cast_overflows_only_if_allowed():
    h5ckpt.save({"w": np.float32([1, 1e5])}, "a.h5")
    state = {"w": np.zeros(2, "f2")}
    with pytest.raises(h5ckpt.Error, match="100000 does not fit f16"):
        h5ckpt.restore("a.h5", state, allow_cast=True)
    assert not state["w"].any()
    h5ckpt.restore("a.h5", state, allow_cast=True, allow_overflow=True)
    assert_same(state, {"w": np.float16([1, np.inf])})


def test_what_cannot_be_changed_is_refused_first():
    h5ckpt.save({"a": np.ones(2), "b": 1}, "a.h5")
    array = np.zeros(2)
    with pytest.raises(TypeError, match=r"\['b'\].*inside a dict or list"):
        h5ckpt.restore("a.h5", types.MappingProxyType({"a": array, "b": 0}))
    with pytest.raises(ValueError, match=r"\['b'\].*read-only"):
        h5ckpt.restore("a.h5", {"a": array, "b": np.frombuffer(bytes(8), "i8").reshape(())})
    assert not array.any()
    np.savez("a.npz", a=array, b=0)
    with np.load("a.npz") as archive, pytest.raises(TypeError, match="new object each time"):
        h5ckpt.restore("a.h5", archive)


def test_nodes_are_restored_by_id_or_path():
    h5ckpt.save({"net": model(0), "step": 1}, "a.h5")
    state = model(10)
    with h5ckpt.open("a.h5") as file:
        file.restore_nodes({file.node("net.fc2").id: state["fc1"], "net/fc1": state["fc2"]})
        assert_same(state, {"fc1": model(0)["fc2"], "fc2": model(0)["fc1"]})
        own = {"step": 0}
        file.restore_nodes({0: own})
        file.restore_nodes({"net": state})
        assert_same(state | own, model(0) | {"step": 1})
        with pytest.raises(h5ckpt.MismatchError) as caught:
            file.restore_nodes({99: {"x": 1}, 2: {"w": np.zeros((3, 2), "f4")}})
    assert {"H5CKPT_ERR_NO_SUCH_NODE", "H5CKPT_ERR_TENSOR_COUNT"} <= {f.status for f in caught.value.findings}


def test_a_state_restores_from_another_format():
    path = DATA / "safetensors/sharded"
    saved = h5ckpt.load(path, flat=True)
    state = {key: np.zeros_like(array) for key, array in saved.items()}
    h5ckpt.restore(path, state)
    assert_same(state, saved)


def test_a_tuple_is_rebuilt_once_however_many_of_its_items_change():
    class Counted(tuple):
        made = 0

        def __init__(self, _):
            Counted.made += 1

    h5ckpt.save({"a": [[np.float32(i), (f"{i}", i)] for i in range(1, 50)]}, "a.h5")
    state = {"a": Counted([(np.float32(0), ("", 0))] * 49)}
    h5ckpt.restore("a.h5", state)
    assert state["a"] == tuple((i, (f"{i}", i)) for i in range(1, 50))
    assert Counted.made == 2


@pytest.mark.parametrize("make", [float, lambda value: np.full(2, value)], ids=["numbers", "arrays"])
def test_a_named_tuple_is_matched_by_its_fields(make):
    def moments(fields, *values):
        return {"m": collections.namedtuple("Moments", fields)(*map(make, values))}

    h5ckpt.save({"net": moments("mean var", 1, 2)}, "a.h5")
    state = moments("var mean", 9, 9)
    h5ckpt.restore("a.h5", state, renames={"": "net"})
    assert_same([state["m"].mean, state["m"].var], [make(1), make(2)])
    with pytest.raises(h5ckpt.MismatchError, match="std"):
        h5ckpt.restore("a.h5", {"net": moments("mean std", 9, 9)})


def test_a_key_without_a_name_is_matched_by_its_value():
    h5ckpt.save({(0, 1): 1, (1, 0): 2}, "a.h5")
    h5ckpt.restore("a.h5", state := {(1, 0): 0, (0, 1): 0})
    assert state == {(0, 1): 1, (1, 0): 2}
    with pytest.raises(h5ckpt.MismatchError):
        h5ckpt.restore("a.h5", {(0, 1): 0, (2, 2): 0})


def test_an_int_is_restored_whatever_its_size():
    ints = [0, -1, 2**53 + 1, 2**63, -(3**100)]
    for saved in ints:
        wanted = {"alone": saved, "beside": [saved, 0.5], "ints": (1, saved)}
        h5ckpt.save(wanted, "a.h5")
        for old in ints:
            h5ckpt.restore("a.h5", state := {"alone": old, "beside": [old, 0.0], "ints": (old, 0)})
            assert_same(state, wanted)
