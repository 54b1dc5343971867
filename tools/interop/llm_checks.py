"""Holds the language model example against transformers, on the real SmolLM2-135M."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

TOKENS = ["504", "3575", "282", "4649", "314", "7042", "30"]
TOLERANCE = 2e-4


def example(command: Path) -> Path:
    return command.parent / "examples" / "llm" / "llm"


def fetch_model(folder: Path) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("llm_job.py"), folder, *TOKENS], check=True)


def count_tensors(command: Path, path: Path) -> int:
    return len(json.loads(subprocess.check_output([command, "ls", "--json", path]))["tensors"])


def smollm2_gives_the_logits_of_transformers(command: Path, folder: Path) -> int:
    fetch_model(folder)
    paths = [
        folder / "model.safetensors",
        folder / "model.pt",
        folder / "alone" / "model.h5",
        folder / "python.h5",
    ]
    paths[2].parent.mkdir()
    attach = ["--attach", str(folder / "config.json")]
    subprocess.run([command, "convert", paths[0], paths[2], *attach], check=True)
    for path in paths:
        found = np.array(subprocess.check_output([example(command), "logits", path, *TOKENS]).split(), float)
        difference = np.abs(found - np.load(folder / "logits.npy")).max()
        print(f"        {path.name}: the logits differ by at most {difference:.1e}")
        assert difference <= TOLERANCE
    return sum(count_tensors(command, path) for path in paths)


def kill_after_step(words: list[str], step: int) -> None:
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        assert any(int(line.split()[1].rstrip(":")) >= step for line in process.stdout)
        process.kill()
    assert process.returncode < 0


def a_killed_fine_tune_ends_as_an_unbroken_one(command: Path, folder: Path) -> int:
    fetch_model(folder)
    whole, broken = (
        [str(example(command)), "tune", str(folder / "model.safetensors"), str(folder / run), "60", *TOKENS]
        for run in ("whole", "broken")
    )
    subprocess.check_output(whole)
    for step in (6, 21, 38):
        kill_after_step(broken, step)
    first_line = subprocess.check_output(broken, text=True).splitlines()[0]
    assert int(first_line.split()[1].rstrip(":")) > 20, first_line
    difference = subprocess.run([command, "diff", folder / "whole", folder / "broken"], check=False)
    assert difference.returncode == 0
    return count_tensors(command, folder / "broken" / "ckpt-60.h5")


CHECKS = (smollm2_gives_the_logits_of_transformers, a_killed_fine_tune_ends_as_an_unbroken_one)
