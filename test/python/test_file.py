import os
import random

import h5ckpt
import numpy as np
import pytest
from support import assert_same, noise


def test_nodes_ids_and_metadata_are_listed():
    h5ckpt.save({"net": {"fc": {"w": noise("f2", 3, 2)}}, "step": 1}, "a.h5", metadata={"run": "7"})
    with h5ckpt.open("a.h5") as file:
        assert (file.format, file.step, file.metadata) == ("h5ckpt", None, {"run": "7"})
        assert [(node.id, node.path) for node in file.nodes] == [(0, ""), (1, "net"), (2, "net/fc")]
        tensor = file.node(1).children["fc"].tensors["w"]
        assert (tensor.key, tensor.dtype, tensor.shape, tensor.problem) == (
            "net/fc/.ATTRIBUTES/w",
            "f16",
            (3, 2),
            None,
        )
        assert_same(np.asarray(tensor), noise("f2", 3, 2))
        assert len(tensor) == 3 and "net.fc.w" in file and "net" not in file
        assert_same(file.load(2), {"w": noise("f2", 3, 2)})
        for absent in (3, -1, 2**64, "nett"):
            with pytest.raises(h5ckpt.NoKeyError):
                file.node(absent)


def random_index(rng, shape):
    def bound(size):
        return rng.choice([None, rng.randint(-size - 2, size + 2)])

    def item(size):
        return (
            rng.randrange(-size, size)
            if rng.random() < 0.3
            else slice(bound(size), bound(size), rng.choice([None, 2, -1, -3]))
        )

    first, last = sorted(rng.choices(range(len(shape) + 1), k=2))
    index = [*map(item, shape[:first]), *([..., *map(item, shape[last:])] if rng.random() < 0.5 else [])]
    if rng.random() < 0.3:
        index.insert(rng.randint(0, len(index)), None)
    return tuple(index)


@pytest.mark.parametrize("compress", [False, True])
def test_a_slice_is_what_numpy_gives(compress):
    numbers = np.arange(20 * 30 * 40, dtype="i4").reshape(20, 30, 40)
    state = {
        "numbers": numbers,
        "texts": numbers[:4, :5, 0].astype(str).astype(object),
        "scalar": np.array(1.5),
    }
    h5ckpt.save(state, "a.h5", compress=compress)
    rng = random.Random(1)
    with h5ckpt.open("a.h5") as file:
        for key, array in [*state.items()] * 150:
            index = random_index(rng, array.shape)
            wanted = np.array(array[index], array.dtype)
            assert_same(file[key][index], wanted.item() if key == "texts" and not wanted.ndim else wanted)
        for index in (20, -21, (0, 0, 0, 0), (..., ...)):
            with pytest.raises(IndexError):
                file["numbers"][index]
        for index in ([1, 2], True, "x"):
            with pytest.raises(TypeError):
                file["numbers"][index]


def test_a_slice_reads_only_its_blocks(tmp_path):
    rows = noise("u1", 10, 65536)
    h5ckpt.save({"rows": rows}, "a.h5")
    path = tmp_path / "a.h5"
    path.write_bytes(path.read_bytes().replace(rows[9].tobytes(), bytes(65536)))
    with h5ckpt.open("a.h5") as file:
        assert_same(file["rows"][2:4], rows[2:4])
        with pytest.raises(h5ckpt.Error, match="rows"):
            file["rows"][9]


def test_closing_releases_the_file_and_leaves_arrays_valid():
    h5ckpt.save({"w": noise("f4", 5), "text": "abc"}, "a.h5")
    descriptors = os.listdir("/dev/fd")
    with h5ckpt.open("a.h5") as file:
        node, tensor, loaded = file.node(0), file["w"], file.load()
    assert os.listdir("/dev/fd") == descriptors
    assert_same(loaded, {"w": noise("f4", 5), "text": "abc"})
    for use in (
        file.load,
        lambda: node.tensors,
        lambda: node.children,
        lambda: node.metadata,
        lambda: tensor[0],
    ):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_verify_and_convert_work_on_whole_files(tmp_path):
    weight = np.arange(500, dtype="f4")
    h5ckpt.save({"net": {"fc.w": weight, "note": "text"}, "step": 1}, "a.h5")
    with pytest.raises(h5ckpt.Error, match="note"):
        h5ckpt.convert("a.h5", "a.safetensors", node="net")
    losses = h5ckpt.convert("a.h5", tmp_path / "a.safetensors", node="net", cast_floats="f16", lossy=True)
    assert [loss.key for loss in losses if "note" in loss.key]
    assert_same(h5ckpt.load("a.safetensors", flat=True), {"fc.w": weight.astype("f2")})
    h5ckpt.verify("a.h5")
    path = tmp_path / "a.h5"
    path.write_bytes(path.read_bytes().replace(weight.tobytes(), bytes(2000)))
    with pytest.raises(h5ckpt.Error, match="fc") as caught:
        h5ckpt.verify(path)
    assert caught.value.status == "H5CKPT_ERR_CHECKSUM"
