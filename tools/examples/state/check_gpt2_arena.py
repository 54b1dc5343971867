"""Checks the arena that gpt2_arena writes against NumPy.

Usage: check_gpt2_arena.py PROGRAM [MODEL.safetensors]. Without a model, it makes a tiny one with GPT-2's names.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[np.float32]]
LAYER_MODULES = ["ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj"]


def write_tiny_model(path: Path, layers: int = 11, width: int = 4) -> None:
    shapes: dict[str, tuple[int, ...]] = {"wte.weight": (13, width), "wpe.weight": (5, width)}
    shapes |= {"ln_f.weight": (width,), "ln_f.bias": (width,)}
    weights = [(width,), (width, 3 * width), (width, width), (width,), (width, 4 * width), (4 * width, width)]
    for layer in range(layers):
        shapes[f"h.{layer}.attn.bias"] = (1, 1, 5, 5)
        for module, shape in zip(LAYER_MODULES, weights, strict=True):
            shapes |= {f"h.{layer}.{module}.weight": shape, f"h.{layer}.{module}.bias": shape[-1:]}
    random = np.random.default_rng(1)
    header, data = {}, b""
    for name, shape in sorted(shapes.items()):
        values = random.standard_normal(shape, dtype=np.float32).tobytes()
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def read_model(path: Path) -> Tensors:
    content = memoryview(path.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(bytes(content[8:start]))
    header.pop("__metadata__", None)
    return {
        name: np.frombuffer(content[start:][slice(*about["data_offsets"])], np.float32).reshape(
            about["shape"]
        )
        for name, about in header.items()
    }


def expected_arena(tensors: Tensors) -> NDArray[np.float32]:
    layers = range(len({name.split(".")[1] for name in tensors if name.startswith("h.")}))
    stacks = [
        np.stack([tensors[f"h.{layer}.{module}.{name}"].T for layer in layers])
        for module in LAYER_MODULES
        for name in ("weight", "bias")
    ]
    parts = [
        tensors["wte.weight"],
        tensors["wpe.weight"],
        *stacks,
        tensors["ln_f.weight"],
        tensors["ln_f.bias"],
    ]
    return np.concatenate([part.ravel() for part in parts])


def main(program: str, model: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(model) if model else Path(folder, "model.safetensors")
        if not model:
            write_tiny_model(path)
        expected = expected_arena(read_model(path))
        output = subprocess.run([program, path], stdout=subprocess.PIPE, check=True).stdout
    if not np.array_equal(np.frombuffer(output, np.float32), expected):
        sys.exit("the arena differs from NumPy's")
    print(f"all {expected.size:,} floats equal NumPy's")


if __name__ == "__main__":
    main(*sys.argv[1:])
