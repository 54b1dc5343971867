"""Holds the language model example against transformers, on the real SmolLM2-135M."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from library import Library

TOKENS = ["504", "3575", "282", "4649", "314", "7042", "30"]
TOLERANCE = 2e-4


def example(library: Library) -> Path:
    return library.command.parent / "examples" / "llm" / "llm"


def fetch_model(folder: Path) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("llm_job.py"), folder, *TOKENS], check=True)


def count_tensors(library: Library, path: Path) -> int:
    return len(json.loads(subprocess.check_output([library.command, "ls", "--json", path]))["tensors"])


def smollm2_gives_the_logits_of_transformers(library: Library, folder: Path) -> int:
    fetch_model(folder)
    paths = [folder / "model.safetensors", folder / "model.pt", folder / "alone" / "model.h5"]
    paths[2].parent.mkdir()
    attach = ["--attach", str(folder / "config.json")]
    subprocess.run([library.command, "convert", paths[0], paths[2], *attach], check=True)
    for path in paths:
        found = np.array(subprocess.check_output([example(library), "logits", path, *TOKENS]).split(), float)
        difference = np.abs(found - np.load(folder / "logits.npy")).max()
        print(f"        {path.name}: the logits differ by at most {difference:.1e}")
        assert difference <= TOLERANCE
    return sum(count_tensors(library, path) for path in paths)


def kill_after_step(command: list[str], step: int) -> None:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        assert any(int(line.split()[1].rstrip(":")) >= step for line in process.stdout)
        process.kill()
    assert process.returncode < 0


def a_killed_fine_tune_ends_as_an_unbroken_one(library: Library, folder: Path) -> int:
    fetch_model(folder)
    whole, broken = (
        [str(example(library)), "tune", str(folder / "model.safetensors"), str(folder / run), "60", *TOKENS]
        for run in ("whole", "broken")
    )
    subprocess.check_output(whole)
    for step in (6, 21, 38):
        kill_after_step(broken, step)
    first_line = subprocess.check_output(broken, text=True).splitlines()[0]
    assert int(first_line.split()[1].rstrip(":")) > 20, first_line
    difference = subprocess.run([library.command, "diff", folder / "whole", folder / "broken"], check=False)
    assert difference.returncode == 0
    return count_tensors(library, folder / "broken" / "ckpt-60.h5")


CHECKS = (smollm2_gives_the_logits_of_transformers, a_killed_fine_tune_ends_as_an_unbroken_one)
