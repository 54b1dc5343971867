"""h5ckpt's dtypes in NumPy and PyTorch. A dtype goes by its number."""

import importlib
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native

Framework = Literal["numpy", "torch"]
Array = NDArray[Any]

# NumPy, ml_dtypes and PyTorch agree on these names.
NUMPY_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
}
ML_NAMES = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
}
TORCH_NAMES = NUMPY_NAMES | ML_NAMES | {"f4e2m1x2": "float4_e2m1fn_x2"}

NUMBERS = {theirs: _native.DTYPES.index(ours) for ours, theirs in TORCH_NAMES.items()}
STRING = _native.DTYPES.index("string")
IN_NUMPY = frozenset(NUMBERS[name] for name in NUMPY_NAMES.values())
# By dtype: the type of memory for it, which both frameworks can view.
BITS = [
    np.dtype((NUMPY_NAMES | {"bf16": "int16", "string": f"V{_native.STRING_BYTES}"}).get(name, "uint8"))
    for name in _native.DTYPES
]


class Numbers(dict[Any, int]):
    """By a dtype of NumPy's or PyTorch's: ours with the same bytes, or 0."""

    def __missing__(self, dtype: Any) -> int:
        is_numpys = isinstance(dtype, np.dtype)
        name = dtype.name if is_numpys else str(dtype).removeprefix("torch.")
        if name not in NUMBERS or (is_numpys and not dtype.isnative):
            return 0
        return self.setdefault(dtype, NUMBERS[name])


number_by_dtype = Numbers()


def require_dtype(dtype: Any) -> int:
    if not number_by_dtype[dtype]:
        raise TypeError(f"h5ckpt has no dtype for {dtype}")
    return number_by_dtype[dtype]


def check_framework(framework: str | None) -> None:
    if framework not in (None, "numpy", "torch"):
        raise ValueError(f'framework must be "numpy" or "torch", not {framework!r}')
    importlib.import_module(framework or "numpy")


def as_numpy(bits: Array, dtype: int) -> Array:
    """NumPy has no type for two floats in a byte, so those stay uint8."""
    name = ML_NAMES.get(_native.DTYPES[dtype])
    return bits.view(getattr(importlib.import_module("ml_dtypes"), name)) if name else bits


def as_torch(torch: Any, bits: Array, dtype: int) -> Any:
    tensor = torch.from_numpy(bits)
    return tensor if dtype in IN_NUMPY else tensor.view(getattr(torch, TORCH_NAMES[_native.DTYPES[dtype]]))
