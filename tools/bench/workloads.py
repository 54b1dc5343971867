"""The states that are saved and restored, in memory from malloc, as a C program has it."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

Shapes = dict[str, tuple[int, ...]]
# f32, or u16 that holds the bits of bf16; other types only where sizes are compared.
State = dict[str, npt.NDArray[Any]]

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.malloc.argtypes = [ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]


def gpt2() -> Shapes:
    width = 768
    linear = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    shapes: Shapes = {"wte.weight": (50257, width), "wpe.weight": (1024, width)}
    for layer in range(12):
        for name, (rows, columns) in linear.items():
            shapes[f"h.{layer}.{name}.weight"] = (rows * width, columns * width)
            shapes[f"h.{layer}.{name}.bias"] = (columns * width,)
        shapes |= {f"h.{layer}.ln_{i}.{name}": (width,) for i in (1, 2) for name in ("weight", "bias")}
    return shapes | {"ln_f.weight": (width,), "ln_f.bias": (width,)}


def many(nodes: int) -> Shapes:
    return {f"n{i}.{name}": (1024,) for i in range(nodes) for name in ("weight", "bias")}


def lora() -> Shapes:
    """SmolLM2-135M, each pair of its bf16 values as one float, and an adapter of 2.5 MB."""
    width, rank = 576, 11
    linear = {"q": (576, width), "k": (192, width), "v": (192, width), "o": (width, 576)}
    linear |= {"gate": (1536, width), "up": (1536, width), "down": (width, 1536)}
    shapes: Shapes = {"embed.weight": (49152, width // 2), "norm.weight": (width // 2,)}
    for layer in range(30):
        for name, (rows, columns) in linear.items():
            shapes[f"layers.{layer}.{name}.weight"] = (rows, columns // 2)
            if name in "qv":
                shapes[f"layers.{layer}.{name}.lora_a"] = (rank, columns)
                shapes[f"layers.{layer}.{name}.lora_b"] = (rows, rank)
        shapes |= {f"layers.{layer}.norm_{i}.weight": (width // 2,) for i in (1, 2)}
    return shapes


WORKLOADS: dict[str, Callable[[], Shapes]] = {
    "gpt2": gpt2,
    "many": lambda: many(10_000),
    "gpt2x4": lambda: {f"m{i}.{name}": shape for i in range(4) for name, shape in gpt2().items()},
    "manyx10": lambda: many(100_000),
}


def from_malloc(shape: tuple[int, ...], dtype: npt.DTypeLike) -> npt.NDArray[Any]:
    """NumPy's own allocator would ask for huge pages, which a C program's malloc does not."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    address = libc.malloc(size)
    if not address:
        raise MemoryError(shape)
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), dtype).reshape(shape)


def allocate(shapes: Shapes) -> State:
    random = np.random.default_rng(0)
    return {
        name: random.random(dtype=np.float32, out=from_malloc(shape, np.float32))
        for name, shape in shapes.items()
    }


def copied(arrays: State) -> State:
    state = {name: from_malloc(array.shape, array.dtype) for name, array in arrays.items()}
    for name, array in arrays.items():
        state[name][...] = array
    return state


def release(state: State) -> None:
    for array in state.values():
        libc.free(array.ctypes.data)
    state.clear()
