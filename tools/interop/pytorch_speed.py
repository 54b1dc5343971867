"""Restores and converts a model with SmolLM2-135M's shapes, beside PyTorch itself."""

import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5ckpt
import ml_dtypes
import torch
import torch.distributed.checkpoint as dcp
from arrays import blanks_like, dotted, require_equal
from peak import MAX_CONVERT_MB, convert_peak_mb
from pytorch_checks import run_job

RUNS = 7

Tensors = dict[str, torch.Tensor]


def load_mapped(path: Path, tensors: Tensors) -> None:
    for name, saved in torch.load(path, mmap=True, weights_only=True).items():
        tensors[name].copy_(saved)


def load_distributed(path: Path, tensors: Tensors) -> None:
    with warnings.catch_warnings(action="ignore"):
        dcp.load(tensors, checkpoint_id=path, no_dist=True)


def milliseconds(run: Callable[[], object]) -> float:
    """Waits first, until the other side's threads have stopped spinning."""
    time.sleep(0.3)
    start = time.perf_counter()
    run()
    return 1e3 * (time.perf_counter() - start)


def meets_targets(command: Path, folder: Path) -> bool:
    """Both sides read from the page cache into existing tensors; only h5ckpt checks the CRCs."""
    expected = run_job(folder, 4, "smollm")
    ours, theirs = blanks_like(expected), blanks_like(expected)
    tensors = {
        name.replace("/", "."): torch.from_numpy(bits).view(torch.bfloat16) for name, bits in theirs.items()
    }
    met = True
    state = {name: bits.view(ml_dtypes.bfloat16) for name, bits in dotted(ours).items()}
    for name, load, target in (("whole.pt", load_mapped, 1.3), ("dcp", load_distributed, 0.3)):
        for bits in ours.values():
            bits.fill(0)
        runs = partial(load, folder / name, tensors), partial(h5ckpt.restore, folder / name, state)
        times = [[milliseconds(run) for run in runs] for _ in range(RUNS)]
        their_ms, our_ms = (statistics.median(column) for column in zip(*times, strict=True))
        require_equal(ours, expected)
        peak_mb = convert_peak_mb(command, folder / name, folder / "copy.h5")
        print(
            f"{name}: PyTorch restores in {their_ms:.0f} ms, h5ckpt in {our_ms:.0f} ms "
            f"({our_ms / their_ms:.2f}, target {target}); convert peaks at {peak_mb:.0f} MB"
        )
        met &= our_ms <= target * their_ms and peak_mb < MAX_CONVERT_MB
    return met
