"""What is saved comes back."""

import json
import tempfile
from collections import Counter, OrderedDict, defaultdict, namedtuple
from pathlib import Path

import h5ckpt
import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import assert_exact, assert_same, command, noise

SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
OUTLINE = "h5ckpt_python"

# Few letters, so that keys often meet at their dots or have one name.
NAMES = st.text("a0./", max_size=4) | st.sampled_from(
    ["None", "True", "value", ".ATTRIBUTES", "\0", "\udcff"]
)
TEXTS = st.text(st.characters(codec=None), max_size=5)
INTS = st.integers(-2, 2) | st.integers() | st.sampled_from([2**53 + 1, 2**63, -(2**63), 2**64, 3**500])
ATOMS = st.none() | st.booleans() | INTS | st.floats(allow_nan=False) | st.binary(max_size=3) | TEXTS
HASHABLE = st.recursive(
    ATOMS,
    lambda inner: st.lists(inner, max_size=2).map(tuple) | st.frozensets(inner, max_size=2),
    max_leaves=3,
)
KEYS = NAMES | NAMES | st.integers(0, 1) | HASHABLE | st.integers(0, 3).map(np.int32)
DTYPES = arrays.scalar_dtypes().filter(lambda dtype: dtype.kind not in "mM") | arrays.unicode_string_dtypes(
    max_len=3
)


@st.composite
def arrays_in_any_order(draw):
    array = draw(arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=3)))
    return array.transpose(draw(st.permutations(range(array.ndim))))


LEAVES = st.one_of(
    ATOMS,
    st.floats(),
    st.complex_numbers(),
    arrays_in_any_order(),
    DTYPES.flatmap(arrays.from_dtype),
    st.lists(INTS | st.floats(), max_size=3),
    st.sets(HASHABLE, max_size=3),
    st.lists(KEYS, max_size=3).map(Counter),
)


def containers_of(inner):
    lists, dicts = st.lists(inner, max_size=3), st.dictionaries(KEYS, inner, max_size=4)
    return (
        lists | lists.map(tuple) | dicts | dicts.map(OrderedDict) | st.dictionaries(NAMES, inner, max_size=4)
    )


STATES = st.recursive(LEAVES, containers_of, max_leaves=12)


@SEEDED
@given(STATES.filter(lambda state: state is not None))
def test_any_state_comes_back_and_restores_into_itself(state):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.h5")
        h5ckpt.save(state, path)
        assert_exact(h5ckpt.load(path), state)
        h5ckpt.save({"top": state, "step": 1}, path)
        assert_exact(h5ckpt.load(path, "top"), state)
        loaded = h5ckpt.load(path)
        h5ckpt.restore(path, loaded)
        assert_exact(loaded, {"top": state, "step": 1})


PORTABLE = (
    st.none() | st.booleans() | arrays.arrays("f4", arrays.array_shapes(min_dims=0, min_side=0, max_side=2))
)
FOREIGN = ["safetensors", "hdf5", "tfjs"]


@pytest.mark.parametrize("format", FOREIGN)
@settings(SEEDED, max_examples=60)
@given(st.recursive(PORTABLE, containers_of, max_leaves=12).filter(lambda state: state is not None))
def test_a_state_comes_back_from_another_format_or_is_refused(format, state):
    with tempfile.TemporaryDirectory() as folder:
        try:
            h5ckpt.save(state, path := Path(folder, "a"), format=format)
        except (TypeError, h5ckpt.Error):
            assert not path.exists()
        else:
            assert_exact(h5ckpt.load(path), state)


@pytest.mark.parametrize("format", FOREIGN)
def test_another_format_keeps_order_ties_and_containers_without_tensors(format):
    weight = noise("f4", 2, 3)
    name = "w" if format == "hdf5" else "fc/w"
    state = {"z.w": weight, "list": [{}, weight.T, {"a": None}], "head": {name: weight}, "a": weight.copy()}
    h5ckpt.save(state, "a", format=format)
    assert_exact(loaded := h5ckpt.load("a"), state)
    assert loaded["z.w"] is loaded["head"][name] is not loaded["a"]
    with pytest.raises(TypeError, match=r"\['b'\] is also state\['a'\]"):
        h5ckpt.save({"a": state, "b": state}, "b", format=format)


def test_a_tie_that_an_edit_has_undone_is_none():
    h5ckpt.save({"a": (weight := np.zeros(2, "f4")), "b": weight}, "a.safetensors")
    command("set", "a.safetensors", "b", "1 2")
    assert_exact(h5ckpt.load("a.safetensors"), {"a": weight, "b": np.float32([1, 2])})


def state_dict():
    state = OrderedDict(
        {f"h.{i}.{name}": noise("f4", 2, 3) for i in range(200) for name in ("weight", "bias")}
    )
    state._metadata = OrderedDict({"": {"version": 1}})
    return state


def outlines_in(path):
    with h5py.File(path) as file:
        found = {"": file.attrs.get(OUTLINE)}
        file.visititems(lambda name, item: found.update({name: item.attrs.get(OUTLINE)}))
    return {name: json.loads(text) for name, text in found.items() if text}


def test_only_what_the_default_reading_gets_wrong_is_outlined():
    h5ckpt.save({"w": noise("f4", 2), "inner": {"text": "a"}, "model": state_dict()}, "a.h5")
    metadata = {"OrderedDict": [["", {"dict": [["version", 1]]}]]}
    assert outlines_in("a.h5") == {"model": {"type": "OrderedDict", "dotted": True, "_metadata": metadata}}


def test_a_subtree_is_exact_after_a_conversion():
    inner = {"model": state_dict(), 3: (1, 0.5), "none": None}
    h5ckpt.save({"run": inner, "step": 1}, "a.h5")
    command("convert", "a.h5", "b.h5", "--node", "run")
    assert_exact(h5ckpt.load("b.h5"), inner)
    assert_exact(
        h5ckpt.load("a.h5", "run.model.h.7"), {"weight": noise("f4", 2, 3), "bias": noise("f4", 2, 3)}
    )
    assert_exact([h5ckpt.load("a.h5", key) for key in ("run/3", "run.none", "step")], [(1, 0.5), None, 1])


def test_a_subtree_within_dotted_keys_keeps_its_kinds():
    h5ckpt.save({"a.b.c.lr": 0.1, "a.b.t": noise("f4", 3, 2).T, "a.bb.n": 1, "a.b.c.n": np.array(2)}, "a.h5")
    command("convert", "a.h5", "b.h5", "--node", "a")
    command("convert", "b.h5", "c.h5", "--node", "b")
    assert_exact(h5ckpt.load("c.h5"), {"t": noise("f4", 3, 2).T, "c": {"lr": 0.1, "n": np.array(2)}})


@pytest.mark.parametrize("verb", [["convert"], ["merge", "--average", "a.h5"]])
def test_a_cast_takes_arrays_and_leaves_numbers(verb):
    numbers = {"lr": 1e-8, "betas": (0.9, 0.999), "a.\n": [1, 0.1], "": np.float64(0.1), "step": 1000}
    h5ckpt.save({"groups": [numbers], "w": np.ones((2, 3)).T, "n": np.array(1)}, "a.h5")
    command(*verb, "a.h5", "b.h5", "--cast", "f16", "--cast", "i8")
    assert_exact(
        h5ckpt.load("b.h5"), {"groups": [numbers], "w": np.ones((2, 3), "f2").T, "n": np.array(1, "i1")}
    )


def test_what_an_outline_no_longer_covers_loads_by_default():
    h5ckpt.save({"step": 1, "list": [noise("f4", 1), None, 2], "a.b": 3, 4: (5,)}, "a.h5")
    h5ckpt.convert("a.h5", "b.h5", exclude="list/0", renames={"step": "count", "a/b": "a/c"})
    wanted = {"list": {"1": None, "2": 2}, 4: (5,), "count": np.array(1), "a": {"c": np.array(3)}}
    assert_exact(h5ckpt.load("b.h5"), wanted)
    assert_exact(h5ckpt.load("a.h5", exclude=["list/0", "a"]), {"step": 1, "list": wanted["list"], 4: (5,)})


@pytest.mark.parametrize(
    "text",
    [
        "[",
        "[" * 100_000,
        "7",
        '{"type":"os.system"}',
        '{"type":"list","length":1000000000000}',
        '{"type":"defaultdict","factory":["eval"]}',
        '{"keys":[["unhashable"]]}',
        '{"keys":["w","w"]}',
        '{"values":{"x":{"scalar":["O","00"]}}}',
        '{"kinds":{"w":"python","t":"int"}}',
        '{"kinds":{"w":{"as":"numpy","order":[7],"dtype":">f8"}}}',
    ],
    ids=lambda text: text[:40],
)
def test_an_outline_that_does_not_fit_is_passed_over(text):
    with h5py.File("a.h5", "w") as file:
        file["w"], file["t"], file.attrs[OUTLINE] = np.ones(2, "f4"), "text", text
    assert_same(h5ckpt.load("a.h5"), {"w": np.ones(2, "f4"), "t": "text"})


def test_a_tuple_that_holds_itself_is_a_dict():
    with h5py.File("a.h5", "w") as file:
        file.attrs[OUTLINE], file["0"] = '{"type":"tuple","length":1}', file["/"]
    loaded = h5ckpt.load("a.h5")
    assert loaded["0"] is loaded


@pytest.mark.parametrize("dtype", ["U2", "S2", "O"])
def test_an_array_of_texts_keeps_its_order(dtype):
    h5ckpt.save(state := {"t": np.array([["a", "bc", ""], ["d", "e", "f"]], dtype, order="F")}, "a.h5")
    assert_exact(h5ckpt.load("a.h5"), state)


def test_kindred_containers_come_back_as_their_plain_kinds():
    point = namedtuple("Point", "x y")
    state = {"point": point(1, "a"), "numbers": point(1, 2), "custom": defaultdict(lambda: 0, a=1)}
    h5ckpt.save(state | {"lists": defaultdict(list, a=[1])}, "a.h5")
    loaded = h5ckpt.load("a.h5")
    assert loaded.pop("lists")["new"] == []
    assert_exact(loaded, {"point": (1, "a"), "numbers": (1, 2), "custom": {"a": 1}})


def test_a_generator_of_numpy_goes_on_where_it_was():
    first, second, third = (np.random.default_rng(seed) for seed in range(3))
    h5ckpt.save(first.bit_generator.state, "a.h5")
    second.bit_generator.state = h5ckpt.load("a.h5")
    h5ckpt.restore("a.h5", state := third.bit_generator.state)
    third.bit_generator.state = state
    assert first.random() == second.random() == third.random()


def test_mapped_arrays_are_the_files_pages_copied_on_write():
    state = {"w": noise("f4", 1 << 16), "t": noise("f4", 3, 2).T, "none": np.zeros(0), "step": 1, "text": "a"}
    h5ckpt.save(state | {"tied": state["w"]}, "a.h5")
    loaded = h5ckpt.load("a.h5", mmap=True)
    assert loaded.pop("tied") is loaded["w"] and not loaded["w"].flags.owndata
    assert_exact(loaded, state)
    loaded["w"][:] = 0
    h5ckpt.verify("a.h5")
    again = h5ckpt.load("a.h5", "w", mmap=True)
    Path("a.h5").unlink()
    assert_same(again, state["w"])
