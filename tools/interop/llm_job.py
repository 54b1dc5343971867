"""Writes SmolLM2 into a folder in three formats, with transformers' logits for a text.

usage: llm_job.py FOLDER TOKEN...
"""

import sys
from pathlib import Path

import h5ckpt
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM

MODEL = "HuggingFaceTB/SmolLM2-135M"


def main() -> None:
    folder, tokens = Path(sys.argv[1]), [int(word) for word in sys.argv[2:]]
    for name in ("config.json", "model.safetensors"):
        (folder / name).symlink_to(hf_hub_download(MODEL, name))
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    torch.save(model.state_dict(), folder / "model.pt")
    h5ckpt.save(model.state_dict(), folder / "python.h5")
    # Loaded again, since a cast would keep the rotary frequencies as bf16 had rounded them.
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        np.save(folder / "logits.npy", model(torch.tensor([tokens])).logits[0, -1].numpy())


if __name__ == "__main__":
    main()
