"""Making and comparing the arrays that the checks pass around."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]  # by short paths, such as "fc1/kernel"

NUMERIC_TYPES = (
    *("bool", "float16", "float32", "float64", "complex64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)

rng = np.random.default_rng(6)


def noise(dtype: str, *shape: int) -> Array:
    values = rng.uniform(0, 100, shape)
    if dtype == "complex64":
        return np.asarray(values + 1j / values, dtype)
    return np.asarray(values > 50 if dtype == "bool" else values).astype(dtype)


def blanks_like(arrays: Arrays) -> dict[str, Array]:
    return {
        name: np.full(array.shape, b"" if array.dtype == object else 0, array.dtype)
        for name, array in arrays.items()
    }


def dotted(arrays: Arrays) -> dict[str, Array]:
    return {path.replace("/", "."): array for path, array in arrays.items()}


def content(array: Array) -> object:
    return array.dtype, array.shape, array.tolist() if array.dtype == object else array.tobytes()


def require_equal(found: Arrays, wanted: Arrays) -> int:
    """Compares bit for bit, and returns the number of arrays."""
    if found.keys() != wanted.keys():
        raise AssertionError(f"found {sorted(found)}, wanted {sorted(wanted)}")
    for name, array in wanted.items():
        if content(found[name]) != content(array):
            raise AssertionError(f"{name}: found {found[name]!r}, wanted {array!r}")
    return len(wanted)
