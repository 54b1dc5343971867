import os
import warnings
from pathlib import Path

import h5ckpt
import numpy as np
import pytest
from support import assert_exact, python


def state_at(step):
    return {"w": np.full(100, step + 0.5), "step": step, "seen": {step: None}}


def damage(step):
    path = Path(f"run/ckpt-{step}.h5")
    path.write_bytes(path.read_bytes().replace(state_at(step)["w"].tobytes(), bytes(800)))


@pytest.mark.parametrize("options", [{}, {"background": True, "incremental": True, "compress": True}])
def test_steps_are_kept_loaded_and_restored(options):
    with h5ckpt.Manager(
        "run", keep_last=2, keep_best=1, keep_every=4, higher_is_better=True, **options
    ) as manager:
        for step in range(1, 11):
            manager.save(state := state_at(step), step, metric=-abs(step - 3))
            state["w"][:] = 0
        assert_exact(manager.load(10), state_at(10))
    with h5ckpt.Manager("run", **options) as manager:
        assert (manager.steps, manager.latest, manager.best) == ([3, 4, 8, 9, 10], 10, 3)
        assert_exact(manager.load(), state_at(10))
        state = state_at(0)
        assert manager.restore(state) == 10 and state["step"] == 10 and state["w"][0] == 10.5
        with pytest.raises(FileNotFoundError):
            manager.load(5)
        with pytest.raises(h5ckpt.Error, match="after step 10"):
            manager.save(state, 5)
        manager.rewind(4)
        assert manager.latest == 4
    with pytest.raises(ValueError, match="closed"):
        manager.wait()


def test_counts_and_steps_may_be_numpys():
    with h5ckpt.Manager("run", keep_last=np.int64(2)) as manager:
        for step in np.arange(3):
            manager.save(state_at(0), step)
        assert manager.steps == [1, 2]


def test_a_new_run_has_no_step_but_one_that_lost_its_steps_is_an_error():
    with h5ckpt.Manager("run") as manager:
        assert (manager.steps, manager.latest, manager.best, manager.restore(state_at(0))) == (
            [],
            None,
            None,
            None,
        )
        with pytest.raises(FileNotFoundError, match="no checkpoint yet"):
            manager.load()
        manager.save(state_at(0), 0)
        assert manager.latest == 0
        os.rename("run/ckpt-0.h5", "run/ckpt-000.h5")
        with pytest.raises(h5ckpt.Error, match="ckpt-000"):
            _ = manager.latest


def test_going_back_is_a_warning_and_a_mismatch_an_error():
    with h5ckpt.Manager("run") as manager:
        for step in (1, 2):
            manager.save(state_at(step), step)
        with warnings.catch_warnings(action="error"), pytest.raises(h5ckpt.MismatchError) as caught:
            manager.restore({"w": np.zeros(3), "step": 0})
        assert [finding.found for finding in caught.value.findings] == ["f64[100]"]
        damage(2)
        with pytest.warns(h5ckpt.FallbackWarning, match=r"step 1, since\n.*ckpt-2.*w: changed or damaged"):
            assert_exact(manager.load(), state_at(1))
        damage(1)
        with pytest.raises(h5ckpt.Error, match=r"(?s)every checkpoint is damaged.*w: changed"):
            manager.restore(state := state_at(0))
        assert_exact(state, state_at(0))


def test_a_background_save_ends_with_the_program():
    result = python(
        "import h5ckpt; manager = h5ckpt.Manager('run', background=True); manager.save({'n': 1}, 1)"
    )
    assert (result.returncode, result.stderr, h5ckpt.load("run")) == (0, "", {"n": 1})


def test_a_background_save_that_fails_is_reported_once():
    script = """import h5ckpt, numpy, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
manager = h5ckpt.Manager('run', background=True)
manager.save(numpy.ones(9999), 1)
"""
    for ending in ("", "manager.wait()"):
        assert python(script + ending).stderr.count("File too large") == 1


def test_a_child_is_told_that_another_thread_had_the_manager():
    script = """import h5ckpt, os, threading
inside, forked = threading.Event(), threading.Event()
class Waiting(list):
    def __iter__(self):
        inside.set(), forked.wait()
        return super().__iter__()
manager = h5ckpt.Manager('run')
manager.save({'a': [1]}, 1)
threading.Thread(target=manager.restore, args=[{'a': Waiting([0])}]).start()
inside.wait()
if not os.fork():
    manager.steps
os.wait(), forked.set()
"""
    assert "when this process was forked" in python(script, timeout=60).stderr
