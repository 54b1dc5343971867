"""Compression beside ZipNN and h5py's filters, on the weights of two models from Hugging Face."""

import importlib
import os
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from systems import Compressed, H5ckpt, H5py, System
from tables import figure, print_heading, print_row
from trials import Trial, check_restores, interleave, remove, warm
from workloads import State, copied, release

MODELS = {"SmolLM2-135M, bf16": "HuggingFaceTB/SmolLM2-135M", "GPT-2, f32": "openai-community/gpt2"}


def import_zipnn() -> Any:
    """It decorates helpers of its lossy mode with torch.jit.script, which PyTorch no longer has."""
    vars(torch.jit).setdefault("script", lambda function: function)
    return importlib.import_module("zipnn")


class Gzip(H5py):
    name = "h5py gzip 1"

    def filters(self) -> dict[str, Any]:
        return {"shuffle": True, "compression": "gzip", "compression_opts": 1}

    def save(self) -> None:
        with h5py.File(self.path, "w", libver="v110") as file:
            for key, array in self.state.items():
                file.create_dataset(key.replace(".", "/"), data=array, **self.filters())


class Blosc2(Gzip):
    name = "h5py Blosc2"

    def filters(self) -> dict[str, Any]:
        return dict(hdf5plugin.Blosc2(cname="zstd", clevel=1, filters=hdf5plugin.Blosc2.SHUFFLE))


class Zipnn(System):
    """Tensor by tensor, into one file, with as many threads as h5ckpt takes."""

    name = "ZipNN"

    def __init__(self, state: State, folder: Path) -> None:
        super().__init__(state, folder)
        dtype = "bfloat16" if next(iter(state.values())).dtype == np.uint16 else "float32"
        self.codec = import_zipnn().ZipNN(
            input_format="byte", bytearray_dtype=dtype, threads=min(len(os.sched_getaffinity(0)), 8)
        )
        self.sizes: dict[str, int] = {}

    def save(self) -> None:
        with open(self.path, "wb") as file:
            for key, array in self.state.items():
                # It reorders the bits of its input in place.
                self.sizes[key] = file.write(self.codec.compress(bytearray(array.data)))

    def restore(self) -> None:
        with open(self.path, "rb") as file:
            for key, array in self.state.items():
                values = self.codec.decompress(file.read(self.sizes[key]))
                array[...] = np.frombuffer(values, array.dtype).reshape(array.shape)


def weights(model: str) -> State:
    tensors = load_file(hf_hub_download(model, "model.safetensors"))
    # GPT-2's file also has its causal masks, which are no weights and would flatter every ratio.
    tensors = {key: tensor for key, tensor in tensors.items() if not key.endswith(".attn.bias")}
    return copied(
        {k: (t.view(torch.uint16) if t.dtype == torch.bfloat16 else t).numpy() for k, t in tensors.items()}
    )


def share_stored(system: System) -> float:
    return os.path.getsize(system.path) / sum(array.nbytes for array in system.state.values())


def time_all(case: str, systems: list[System], rounds: int) -> None:
    saves = interleave([Trial(s.name, s.save_durably, partial(remove, s)) for s in systems], rounds)
    for system in systems:
        check_restores(system)
    restores = interleave([Trial(s.name, s.restore, partial(warm, s)) for s in systems], 2 * rounds + 1)
    for system in systems:
        cells = [
            f"{figure(t[system.name].median)} ({t[system.name].megabytes:,.0f})" for t in (saves, restores)
        ]
        print_row(case, system.name, f"{share_stored(system):.3f}", *cells)
        remove(system)


def other_data() -> State:
    random, axis = np.random.default_rng(0), np.linspace(0, 6, 2000)
    return {
        "zeros": np.zeros((4000, 4000), np.float32),
        "a smooth f64 field": np.sin(axis)[:, None] * np.cos(2 * axis) + axis / 7,
        "i32 tokens": (random.zipf(1.2, 8_000_000) % 50257).astype(np.int32),
    }


def print_compression(build: Path, folder: Path, rounds: int) -> None:
    library = build / "lib" / "libh5ckpt.so"
    print_heading("compression", "data", "system", "size", "durable save, ms (MB)", "warm restore, ms (MB)")
    for case, model in MODELS.items():
        state = weights(model)
        peers = [peer(state, folder) for peer in (Zipnn, Blosc2, Gzip)]
        time_all(case, [Compressed(state, folder, library), H5ckpt(state, folder, library), *peers], rounds)
        release(state)
    for case, array in other_data().items():
        state = {"data.values": array}
        time_all(case, [Compressed(state, folder, library), Gzip(state, folder)], 1)
    state = copied({"data.values": np.random.default_rng(0).integers(0, 256, 500_000_000, np.uint8)})
    time_all("random bytes", [Compressed(state, folder, library), H5ckpt(state, folder, library)], rounds)
    release(state)
