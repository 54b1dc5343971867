"""Checks h5ckpt against the real PyTorch, transformers, TensorFlow, tensorflowjs, safetensors, h5py and Keras."""

import argparse
import importlib
import os
import sys
import tempfile
import traceback
from pathlib import Path

import h5ckpt


def run_checks(command: Path) -> bool:
    import checks
    import llm_checks
    import pytorch_checks

    all_checks, passed = (*checks.CHECKS, *pytorch_checks.CHECKS, *llm_checks.CHECKS), 0
    for check in all_checks:
        title = check.__name__.replace("_", " ")
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"ok      {title}: {check(command, Path(folder))} tensors")
                passed += 1
            except (AssertionError, h5ckpt.Error):
                print(f"FAILED  {title}\n{traceback.format_exc()}")
    print(f"{passed} of {len(all_checks)} checks passed")
    return passed == len(all_checks)


def run_speed(command: Path, peer: str) -> bool:
    module = importlib.import_module("speed" if peer == "tensorflow" else "pytorch_speed")
    with tempfile.TemporaryDirectory() as folder:
        return bool(module.meets_targets(command, Path(folder)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="Meson's build folder")
    parser.add_argument(
        "--speed",
        nargs="?",
        const="tensorflow",
        choices=("tensorflow", "pytorch"),
        help="time restores instead",
    )
    arguments = parser.parse_args()
    # TensorFlow reads this when it is imported, which is why the imports above wait.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    command = arguments.build.resolve() / "tools" / "h5ckpt"
    return 0 if (run_speed(command, arguments.speed) if arguments.speed else run_checks(command)) else 1


if __name__ == "__main__":
    sys.exit(main())
