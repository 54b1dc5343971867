"""The Python package beside safetensors' own, as each is called from Python."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5ckpt
import safetensors.numpy
import safetensors.torch
from systems import Safetensors, read_through
from tables import figure, print_heading, print_row
from trials import Trial, interleave
from workloads import WORKLOADS, State, allocate, release


def load_and_copy(path: str) -> object:
    """Its tensors are views of a mapping, so nothing is read until they are copied."""
    return {key: tensor.clone() for key, tensor in safetensors.torch.load_file(path).items()}


def loading(name: str, load: Callable[[str], object], path: str) -> Trial:
    """The result is freed after the clock has stopped."""
    kept: list[object] = []
    return Trial(name, lambda: kept.append(load(path)), partial(read_through, path), kept.clear)


def compare(workload: str, state: State, folder: Path, rounds: int) -> None:
    ours, theirs = str(folder / "package.h5"), Safetensors(state, folder)
    load_flat = partial(h5ckpt.load, flat=True)
    operations = {
        "durable save": [
            Trial("ours", partial(h5ckpt.save, state, ours)),
            Trial("theirs", theirs.save_durably),
        ],
        "load as NumPy": [
            loading("ours", load_flat, ours),
            loading("theirs", safetensors.numpy.load_file, theirs.path),
        ],
        "load as PyTorch": [
            loading("ours", partial(load_flat, framework="torch"), ours),
            loading("theirs", load_and_copy, theirs.path),
        ],
    }
    for title, trials in operations.items():
        print(f"  {title}", file=sys.stderr, flush=True)
        repeats = rounds if title == "durable save" else 2 * rounds + 1
        our_ms, their_ms = (trial.median for trial in interleave(trials, repeats).values())
        print_row(workload, title, figure(our_ms), figure(their_ms), f"{our_ms / their_ms:.2f}")
    for path in (ours, theirs.path):
        Path(path).unlink()


def print_package(folder: Path, rounds: int) -> None:
    print_heading("python", "state", "ms", "h5ckpt", "safetensors", "ratio")
    for workload in ("gpt2", "many"):
        state = allocate(WORKLOADS[workload]())
        compare(workload, state, folder, rounds)
        release(state)
