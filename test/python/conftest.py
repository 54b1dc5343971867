"""The tests need the package and the library installed, and the h5ckpt command on PATH."""

import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
