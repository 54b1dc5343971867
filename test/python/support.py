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


def strides_of(array):
    """In elements, of the axes that are longer than one; None unless they leave no gaps."""
    strides = (
        [stride // array.itemsize for stride in array.strides]
        if isinstance(array, np.ndarray)
        else array.stride()
    )
    axes = [(stride, size) for stride, size in zip(strides, array.shape, strict=True) if size > 1]
    rising = sorted(axes)
    is_dense = [stride for stride, _ in rising] == [1, *(stride * size for stride, size in rising)][:-1]
    return axes if is_dense and 0 not in array.shape else None


def bits_of(tensor):
    plain = tensor.detach().resolve_conj().resolve_neg()
    return plain.new_empty(plain.shape).copy_(plain).view(-1).view(sys.modules["torch"].uint8).tolist()


def assert_same(found, wanted):
    """In types and bits. The order of keys and of memory is for assert_exact."""
    assert type(found) is type(wanted)
    if isinstance(wanted, dict):
        assert found.keys() == wanted.keys()
        for key, value in wanted.items():
            assert_same(found[key], value)
    elif isinstance(wanted, list | tuple):
        for pair in zip(found, wanted, strict=True):
            assert_same(*pair)
    elif isinstance(wanted, set | frozenset):
        assert_same(sorted(found, key=repr), sorted(wanted, key=repr))
    elif isinstance(wanted, np.ndarray | np.generic | float | complex):
        found, wanted = np.asarray(found), np.asarray(wanted)
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        assert (
            found.tolist() == wanted.tolist()
            if wanted.dtype.kind in "OT"
            else found.tobytes() == wanted.tobytes()
        )
    elif hasattr(wanted, "data_ptr"):
        assert (found.dtype, found.shape, bits_of(found)) == (wanted.dtype, wanted.shape, bits_of(wanted))
    else:
        assert found == wanted


def assert_exact(found, wanted):
    assert_same(found, wanted)
    pairs = [(found, wanted)]
    for ours, theirs in pairs:
        if isinstance(theirs, dict):
            assert_same(list(ours), list(theirs))
            assert_same(getattr(ours, "_metadata", None), getattr(theirs, "_metadata", None))
            pairs += zip(ours.values(), theirs.values(), strict=True)
        elif isinstance(theirs, list | tuple):
            pairs += zip(ours, theirs, strict=True)
        elif hasattr(theirs, "data_ptr") or isinstance(theirs, np.ndarray):
            assert strides_of(theirs) in (None, strides_of(ours))


def command(*arguments):
    return subprocess.run(["h5ckpt", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def python(script, **options):
    return subprocess.run(
        [sys.executable, "-c", script], check=False, capture_output=True, text=True, **options
    )
