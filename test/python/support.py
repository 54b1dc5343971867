import subprocess
import sys
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[1] / "data"


def noise(dtype, *shape, seed=0):
    """Any bits, so NaNs of every kind too."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    bits = np.random.default_rng(seed).integers(0, 2 if dtype == "bool" else 256, size, np.uint8)
    return bits.view(dtype).reshape(shape)


def assert_same(found, wanted):
    if isinstance(wanted, dict):
        assert found.keys() == wanted.keys()
        for key, value in wanted.items():
            assert_same(found[key], value)
    elif isinstance(wanted, np.ndarray):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        assert (
            found.tolist() == wanted.tolist()
            if wanted.dtype == object
            else found.tobytes() == wanted.tobytes()
        )
    else:
        assert (type(found), found) == (type(wanted), wanted)


def command(*arguments):
    return subprocess.run(["h5ckpt", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def python(script, **options):
    return subprocess.run(
        [sys.executable, "-c", script], check=False, capture_output=True, text=True, **options
    )
