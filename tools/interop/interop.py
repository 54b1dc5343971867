"""Checks h5ckpt against the real TensorFlow, tensorflowjs, safetensors, h5py and Keras."""

import argparse
import os
import sys
import tempfile
import traceback
from pathlib import Path

from library import Library


def run_checks(library: Library) -> bool:
    from checks import CHECKS

    passed = 0
    for check in CHECKS:
        title = check.__name__.replace("_", " ")
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"ok      {title}: {check(library, Path(folder))} tensors")
                passed += 1
            except (AssertionError, RuntimeError):
                print(f"FAILED  {title}\n{traceback.format_exc()}")
    print(f"{passed} of {len(CHECKS)} checks passed")
    return passed == len(CHECKS)


def run_speed(library: Library) -> bool:
    from speed import meets_targets

    with tempfile.TemporaryDirectory() as folder:
        return meets_targets(library, Path(folder))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="Meson's build folder")
    parser.add_argument("--speed", action="store_true", help="time a 500 MB TensorFlow restore instead")
    arguments = parser.parse_args()
    # TensorFlow reads this when it is imported, which is why the imports above wait.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    library = Library(arguments.build.resolve())
    return 0 if (run_speed if arguments.speed else run_checks)(library) else 1


if __name__ == "__main__":
    sys.exit(main())
