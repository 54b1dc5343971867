"""URLs in place of paths. test/storage/s3 tests the storage itself."""

import os
import runpy
from pathlib import Path

import h5ckpt
import numpy as np
import pytest

servers = runpy.run_path(str(Path(__file__).parents[1] / "storage/s3/servers.py"))


@pytest.fixture
def store(tmp_path_factory, monkeypatch):
    if not servers["STORE"]:
        pytest.skip("there is no object store to test with")
    home = tmp_path_factory.mktemp("store")
    store = servers["Store"](home)
    environment = servers["own_environment"](home) | store.environment()
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    yield store
    store.close()


def test_a_url_goes_wherever_a_path_does(store):
    store.ask("PUT", "s3://bucket")
    h5ckpt.save({"w": np.arange(5.0)}, "s3://bucket/a.h5")
    h5ckpt.convert(Path("s3://bucket") / "a.h5", b"s3://bucket/b.safetensors")
    with h5ckpt.open(store.presign("s3://bucket/b.safetensors")) as file:
        assert file.path == f"http://{store.host}/bucket/b.safetensors"
        assert file.load()["w"].tolist() == [0, 1, 2, 3, 4]
    assert h5ckpt.load("s3://bucket/a.h5", mmap=True)["w"][4] == 4
    with pytest.raises(FileNotFoundError, match="NoSuchKey"):
        h5ckpt.load("s3://bucket/missing.h5")
    with h5ckpt.Manager(Path("s3://bucket/run"), keep_last=2, background=True) as manager:
        assert manager.folder == "s3://bucket/run"
        for step in range(3):
            manager.save({"step": step}, step)
        assert (manager.load(), manager.steps) == ({"step": 2}, [1, 2])
    assert os.listdir() == []
