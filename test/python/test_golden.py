"""A manager's step with outlines, which every later release must load. Run as a script, this wrote it."""

import shutil
from collections import Counter, OrderedDict

import h5ckpt
import numpy as np
from support import DATA, assert_exact

GOLDEN = DATA / "golden/outlined.h5"


def state():
    model = OrderedDict(
        {"fc.weight": np.arange(6, dtype="f4").reshape(2, 3).T, "fc.bias": np.array([np.nan])}
    )
    model._metadata = OrderedDict({"fc": {"version": 1}})
    keys = {0: None, "0": [], (1, 2.5): b"x", "counts": Counter([3, 3, 8])}
    return {
        "model": model,
        "betas": (0.9, 1),
        "seed": 3**100,
        "half": np.float16(2),
        "mixed": [{1}, "a", keys],
    }


def test_the_golden_step_loads_as_it_was_saved():
    with h5ckpt.open(GOLDEN) as file:
        assert file.step == 7
        assert_exact(file.load(), state())
    h5ckpt.verify(GOLDEN)


if __name__ == "__main__":
    with h5ckpt.Manager("run") as manager:
        manager.save(state(), 7, metric=0.5)
    shutil.move("run/ckpt-7.h5", GOLDEN)
