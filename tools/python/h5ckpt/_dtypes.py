"""h5ckpt's dtypes in NumPy and PyTorch."""

import importlib
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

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
OUR_NAMES = {theirs: ours for ours, theirs in TORCH_NAMES.items()}


def check_framework(framework: str) -> None:
    if framework not in ("numpy", "torch"):
        raise ValueError(f'framework must be "numpy" or "torch", not {framework!r}')
    importlib.import_module(framework)


def new_bits(shape: tuple[int, ...], element_size: int) -> Array:
    """Memory for any dtype of that size, in a type that both frameworks can view."""
    return np.empty(shape, np.complex128 if element_size == 16 else f"i{element_size}")


def view_bits(bits: Array, dtype: str, framework: Framework) -> Any:
    if framework == "torch":
        torch = importlib.import_module("torch")
        return torch.from_numpy(bits).view(getattr(torch, TORCH_NAMES[dtype]))
    if dtype in ML_NAMES:
        return bits.view(getattr(importlib.import_module("ml_dtypes"), ML_NAMES[dtype]))
    # NumPy has no type for two floats in a byte.
    return bits.view(np.uint8 if dtype == "f4e2m1x2" else NUMPY_NAMES[dtype])
