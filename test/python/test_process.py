"""The package among threads, signals and installations."""

import doctest
import importlib.metadata
import os
import runpy
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5ckpt
import numpy as np
import pytest
from support import DATA, assert_same, noise, python


@pytest.fixture
def ctrl_c_as_in_a_terminal():
    """A shell's background job inherits SIGINT as ignored, and Python then installs no handler."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c_as_in_a_terminal")
def test_ctrl_c_cancels_a_save_and_leaves_the_old_file():
    """The other thread can see the temporary only if the save runs without the GIL."""

    def interrupt_once_it_writes():
        while len(os.listdir()) == 1 and not ended.is_set():
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    h5ckpt.save({"old": 1}, "a.h5")
    ended, watcher = threading.Event(), threading.Thread(target=interrupt_once_it_writes)
    watcher.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            h5ckpt.save({"huge": np.broadcast_to(noise("u1", 1 << 20), (4096, 1 << 20))}, "a.h5")
    finally:
        ended.set()
        watcher.join()
    assert (os.listdir(), h5ckpt.load("a.h5")) == (["a.h5"], {"old": 1})


@pytest.mark.usefixtures("ctrl_c_as_in_a_terminal")
def test_ctrl_c_stops_a_restore_before_it_is_raised():
    def interrupt_once_it_reads():
        while not array[:: 1 << 20].any():
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    array = np.zeros(1 << 30, "u1")
    h5ckpt.save({"ones": np.broadcast_to(np.ones(1 << 20, "u1"), (1024, 1 << 20))}, "a.h5", compress=True)
    watcher = threading.Thread(target=interrupt_once_it_reads, daemon=True)
    watcher.start()
    with pytest.raises(KeyboardInterrupt):
        h5ckpt.restore("a.h5", {"ones": array.reshape(1024, -1)})
    filled = np.count_nonzero(array)
    watcher.join()
    assert 0 < filled == np.count_nonzero(array) < array.size


def test_threads_share_a_file_and_may_close_it_under_each_other():
    def read(row):
        if row == 150:
            file.close()
        try:
            assert_same(tensor[row], rows[row])
        except ValueError:
            return False
        return True

    rows = noise("f4", 200, 5000)
    h5ckpt.save({"rows": rows}, "a.h5")
    file = h5ckpt.open("a.h5")
    tensor = file["rows"]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(read, range(200)))
    assert any(results) and not results[150]


def test_a_save_at_exit_works():
    result = python("import atexit, h5ckpt; atexit.register(h5ckpt.save, {'last': 1}, 'a.h5')")
    assert (result.returncode, result.stderr, h5ckpt.load("a.h5")) == (0, "", {"last": 1})


def test_a_state_that_another_thread_changes_gives_a_file_that_loads():
    def change():
        while not ended.is_set():
            np.add(state["w"], 1, out=state["w"])
            state["log"][len(state["log"]) % 50] = None

    state, ended = {"w": np.zeros(1 << 21, "f4"), "log": {}}, threading.Event()
    changer = threading.Thread(target=change)
    changer.start()
    try:
        for options in ({}, {"compress": True}, {"incremental": True}, {"incremental": True}):
            h5ckpt.save(state, "a.h5", **options)
            h5ckpt.verify("a.h5")
    finally:
        ended.set()
        changer.join()
    assert h5ckpt.load("a.h5", "w").shape == state["w"].shape


def test_the_versions_agree():
    assert h5ckpt.__version__ == h5ckpt.library_version() == importlib.metadata.version("h5ckpt")


def test_the_manual_prints_what_it_shows():
    result = doctest.testfile(str(DATA.parents[1] / "docs/python.md"), module_relative=False)
    assert result.attempted and not result.failed


def test_the_readme_loads_what_it_saves():
    _, rest = (DATA.parents[1] / "README.md").read_text().split("```python\n")
    Path("readme.py").write_text(rest.split("```")[0])
    state = runpy.run_path("readme.py")["state"]
    assert state["step"] == 7
    assert state["model"]["fc.weight"].shape == (10, 128)
