"""Checks an installed wheel that holds its shared libraries. It needs pip's h5py, and the wheel's command on PATH."""

import importlib.metadata
import re
import signal
import subprocess
import sys
from pathlib import Path

import h5ckpt
import numpy as np
import pytest

README = Path(__file__).resolve().parents[2] / "README.md"

EXCHANGE_WITH_H5PY = """
with h5py.File("theirs.h5", "w") as theirs:
    theirs["w"] = [1.5, 2.5]
    h5ckpt.save({"w": [3.5, 4.5]}, "ours.h5")
    theirs["late"] = [5.5]
with h5py.File("ours.h5") as ours:
    assert list(ours[".ATTRIBUTES/w"]) == [3.5, 4.5]
assert {key: list(array) for key, array in h5ckpt.load("theirs.h5").items()} == {"w": [1.5, 2.5], "late": [5.5]}
print(open("/proc/self/maps").read())
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_command_lists_what_the_readme_saves():
    (lines,) = re.findall(r"^```python\n(.*?)^```$", README.read_text(), re.MULTILINE | re.DOTALL)
    output(sys.executable, "-c", lines)
    assert "f32[10,128]" in output("h5ckpt", "ls", "state.h5")


@pytest.mark.parametrize("modules", ["h5ckpt, h5py", "h5py, h5ckpt"])
def test_h5py_and_the_package_each_use_their_own_libhdf5(modules):
    maps = output(sys.executable, "-c", f"import {modules}{EXCHANGE_WITH_H5PY}")
    assert set(re.findall(r"([^/]+)/libhdf5", maps)) == {"h5ckpt.libs", "h5py.libs"}


def test_the_command_uses_the_wheels_libhdf5():
    command = Path(h5ckpt.__file__).parents[1] / "_h5ckpt_command/h5ckpt"
    assert set(re.findall(r"([^/]+)/libhdf5", output("ldd", command))) == {"h5ckpt.libs"}


def test_the_libraries_come_with_their_licences():
    texts = [file for file in importlib.metadata.files("h5ckpt") if "licenses" in file.parts]
    (hdf5, *_) = (
        file for file in texts if file.parent.name.startswith("libhdf5") and file.name == "copyright"
    )
    assert "The HDF Group" in hdf5.read_text()
    assert any(file.name.startswith("LGPL") for file in texts)


def test_the_command_ends_quietly_when_its_reader_does():
    h5ckpt.save({"w": np.arange(1_000_000)}, "a.h5")
    with subprocess.Popen(
        ["h5ckpt", "cat", "a.h5", "w"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as cat:
        cat.stdout.close()
        assert (cat.stderr.read(), cat.wait()) == (b"", -signal.SIGPIPE)
