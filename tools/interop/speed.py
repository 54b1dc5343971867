"""Restores and converts TensorFlow checkpoints of 500 MB, beside TensorFlow itself."""

import statistics
import time
from pathlib import Path

import h5ckpt
import numpy as np
import tensorflow as tf
from arrays import blanks_like, require_equal, rng
from peak import MAX_CONVERT_MB, convert_peak_mb

RUNS = 7


def gpt2_shapes() -> list[tuple[int, ...]]:
    width = 768
    matrices = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    block = [*matrices, *((columns,) for _, columns in matrices), *[(width,)] * 4]
    return [(50257, width), (1024, width), *block * 12, (width,), (width,)]


def measure(command: Path, folder: Path, name: str, shapes: list[tuple[int, ...]]) -> bool:
    """Both sides open the checkpoint, from the page cache, and verify it; their runs alternate."""
    values = {f"v{i}": rng.random(shape, np.float32) for i, shape in enumerate(shapes)}
    checkpoint = tf.train.Checkpoint(**{key: tf.Variable(value) for key, value in values.items()})
    prefix = Path(checkpoint.write(str(folder / "ckpt")))
    restored = blanks_like(values)
    theirs, ours = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        checkpoint.read(str(prefix)).assert_consumed()
        middle = time.perf_counter()
        h5ckpt.restore(prefix, restored)
        ours.append(time.perf_counter() - middle)
        theirs.append(middle - start)
    require_equal(restored, values)
    their_ms, our_ms = (1e3 * statistics.median(times) for times in (theirs, ours))
    peak_mb = convert_peak_mb(command, prefix, folder / "copy.h5")
    print(
        f"{name}, {sum(value.nbytes for value in values.values()) / 1e6:.0f} MB: TensorFlow restores in "
        f"{their_ms:.0f} ms, h5ckpt in {our_ms:.0f} ms ({our_ms / their_ms:.2f}); convert peaks at {peak_mb:.0f} MB"
    )
    return our_ms <= their_ms and peak_mb < MAX_CONVERT_MB


def meets_targets(command: Path, folder: Path) -> bool:
    workloads: dict[str, list[tuple[int, ...]]] = {
        "GPT-2's 148 tensors": gpt2_shapes(),
        "one tensor": [(125_000, 1000)],
    }
    results = [measure(command, folder, name, shapes) for name, shapes in workloads.items()]
    return all(results)
