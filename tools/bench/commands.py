"""The commands, as whole processes, beside the few lines of PyTorch that a user would write instead."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from package import save_durably
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tables import figure, print_heading, print_row
from trials import Trial, interleave


def stats(path: str) -> None:
    for tensor in load_file(path).values():
        wide = tensor.float()
        _ = wide.aminmax(), wide.mean(), wide.std(), wide.norm(), wide.isfinite().all()


def all_close(first: str, second: str) -> None:
    other = load_file(second)
    for key, tensor in load_file(first).items():
        assert torch.allclose(tensor.float(), other[key].float(), rtol=0, atol=1e-3)


def all_equal(first: str, second: str) -> None:
    other = load_file(second)
    for key, tensor in load_file(first).items():
        assert torch.equal(tensor, other[key])


def largest_differences(first: str, second: str) -> None:
    other = load_file(second)
    for key, tensor in load_file(first).items():
        _ = (tensor != other[key]).sum(), (tensor.float() - other[key].float()).abs().max()


def average(first: str, second: str, out: str) -> None:
    other = load_file(second)
    save_durably({k: ((t.float() + other[k].float()) / 2).to(t.dtype) for k, t in load_file(first).items()}, out)


def cast(path: str, out: str) -> None:
    save_durably({key: tensor.half() for key, tensor in load_file(path).items()}, out)


def print_values(path: str, key: str) -> None:
    with safe_open(path, "pt") as file, open(os.devnull, "w") as out:
        for row in file.get_tensor(key).tolist():
            print(*row, file=out)


def run(build: Path, line: str) -> None:
    """Status 1 is that of `diff` for files that differ."""
    result = subprocess.run([build / "tools/h5ckpt", *line.split()], stdout=subprocess.DEVNULL, check=False)
    assert result.returncode == line.endswith("tuned"), line


def make_inputs(model: str) -> None:
    tensors = load_file(model)
    save_file(tensors, "bf16")
    save_file(tensors, "copy")
    save_file({key: tensor.half() for key, tensor in tensors.items()}, "f16")
    save_file({key: tensor + torch.randn_like(tensor) / 100 for key, tensor in tensors.items()}, "tuned")
    torch.save(tensors, "model.pt")
    os.sync()


def cases() -> dict[str, Callable[[], object]]:
    out, key = "out.safetensors", "model.layers.0.mlp.up_proj.weight"
    return {
        "stats bf16": partial(stats, "bf16"),
        "diff --atol 1e-3 bf16 f16": partial(all_close, "bf16", "f16"),
        "diff bf16 copy": partial(all_equal, "bf16", "copy"),
        "diff bf16 tuned": partial(largest_differences, "bf16", "tuned"),
        f"merge --average bf16 tuned {out}": partial(average, "bf16", "tuned", out),
        f"merge bf16 tuned {out}": lambda: save_durably(load_file("bf16") | load_file("tuned"), out),
        f"convert --cast f16 bf16 {out}": partial(cast, "bf16", out),
        f"convert model.pt {out}": lambda: save_durably(torch.load("model.pt", mmap=True), out),
        f"cat bf16 {key}": partial(print_values, "bf16", key),
    }


def print_commands(build: Path, folder: Path, rounds: int) -> None:
    """The inputs are in the page cache, and each output is a new file."""
    print_heading("commands", "ms / CPU ms", "h5ckpt", "PyTorch", "ratio", "of CPU")
    with tempfile.TemporaryDirectory(dir=folder) as own, contextlib.chdir(own):
        make_inputs(hf_hub_download("HuggingFaceTB/SmolLM2-135M", "model.safetensors"))
        remove = partial(Path("out.safetensors").unlink, missing_ok=True)
        for line, peer in cases().items():
            trials = [Trial("ours", partial(run, build, line), remove), Trial("theirs", peer, remove)]
            ours, theirs = interleave(trials, rounds).values()
            print_row(
                f"`{line}`",
                *(f"{figure(trial.median)} / {figure(trial.cpu)}" for trial in (ours, theirs)),
                f"{ours.median / theirs.median:.2f}",
                f"{ours.cpu / theirs.cpu:.2f}",
            )
