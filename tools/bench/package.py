"""The Python package beside safetensors' own, as each is called from Python."""

import itertools
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5ckpt
import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from limits import Limits
from systems import Machine, Safetensors, read_through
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


def save_durably(tensors: dict[str, torch.Tensor], path: str) -> None:
    safetensors.torch.save_file(tensors, path)
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def copy_into(spare: State, state: State) -> None:
    for key, array in state.items():
        np.copyto(spare[key], array)


def compare(workload: str, state: State, limits: Limits, folder: Path, rounds: int) -> None:
    """Each save replaces the one before it."""
    arrays, tensors = str(folder / "numpy.h5"), str(folder / "torch.h5")
    theirs, machine = Safetensors(state, folder), Machine(state, folder, limits)
    spare, steps = {key: array.copy() for key, array in state.items()}, itertools.count()
    manager = h5ckpt.Manager(folder / "run", keep_last=1, background=True)
    save = partial(h5ckpt.save, state, arrays)
    operations = {
        "save NumPy": [Trial("ours", save), Trial("safetensors", theirs.save_durably)],
        "save PyTorch": [
            Trial("ours", partial(h5ckpt.save, theirs.tensors, tensors)),
            Trial("safetensors", partial(save_durably, theirs.tensors, theirs.path)),
        ],
        "save NumPy, beside the disk": [Trial("ours", save), Trial("direct I/O", machine.save_durably)],
        "load NumPy": [
            loading("ours", h5ckpt.load, arrays),
            loading("safetensors", safetensors.numpy.load_file, theirs.path),
        ],
        "load PyTorch": [
            loading("ours", h5ckpt.load, tensors),
            loading("safetensors", load_and_copy, theirs.path),
        ],
        "pause of a background save": [
            Trial("ours", lambda: manager.save(state, next(steps)), after=manager.wait),
            Trial("a copy", partial(copy_into, spare, state)),
        ],
    }
    for title, trials in operations.items():
        print(f"  {title}", file=sys.stderr, flush=True)
        ours, other = interleave(trials, 2 * rounds + 1).values()
        ratio = f"{ours.median / other.median:.2f}"
        print_row(workload, title, figure(ours.median), other.system, figure(other.median), ratio)
    manager.rewind(-1)
    manager.close()
    for path in (arrays, tensors, theirs.path, machine.path):
        Path(path).unlink()


def print_package(build: Path, folder: Path, rounds: int) -> None:
    print_heading("python", "state", "operation", "h5ckpt, ms", "beside", "ms", "ratio")
    for workload in ("gpt2", "many"):
        state = allocate(WORKLOADS[workload]())
        compare(workload, state, Limits(build), folder, rounds)
        release(state)
