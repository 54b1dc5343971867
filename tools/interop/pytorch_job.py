"""A job of real PyTorch that saves its state. usage: pytorch_job.py FOLDER RANKS train|smollm

It writes the distributed checkpoint FOLDER/dcp. Rank 0 also writes the whole state, with torch.save as
FOLDER/whole.pt, and as NumPy's own arrays in FOLDER/expected.pickle.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor


def trained_state() -> dict[str, Any]:
    model = nn.Sequential(nn.Embedding(11, 6), nn.Linear(6, 9), nn.LayerNorm(9), nn.Linear(9, 6))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(torch.arange(11)).square().mean().backward()
        optimizer.step()
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": 3}


def smollm_state() -> dict[str, Any]:
    """The 272 tensors of SmolLM2-135M, with random values."""
    width, inner, keys = 576, 1536, 192
    layer: dict[str, tuple[int, ...]] = {
        **{f"self_attn.{name}_proj": (width if name in "qo" else keys, width) for name in "qkvo"},
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
    }
    shapes = {f"layers.{i}.{name}": shape for i in range(30) for name, shape in layer.items()}
    shapes |= {"embed_tokens": (49152, width), "norm": (width,)}
    return {f"model.{name}.weight": torch.rand(shape).bfloat16() for name, shape in shapes.items()}


def flattened(value: Any, path: tuple[str, ...] = ()) -> dict[str, Any]:
    """The tensors by their short paths; bf16 as its bits."""
    if isinstance(value, torch.Tensor):
        plain = value.view(torch.uint16) if value.dtype == torch.bfloat16 else value
        return {"/".join(path).replace(".", "/"): plain.numpy()}
    items = value.items() if isinstance(value, dict) else ()
    return {name: array for key, item in items for name, array in flattened(item, (*path, str(key))).items()}


def distributed(value: Any, mesh: Any) -> Any:
    """Matrices by rows or columns, unevenly; scalars on every rank."""
    if isinstance(value, dict):
        return {key: distributed(item, mesh) for key, item in value.items()}
    if not isinstance(value, torch.Tensor) or mesh.size() == 1:
        return value
    spread: DTensor = distribute_tensor(
        value, mesh, [Shard(len(value) % value.ndim) if value.ndim else Replicate()]
    )
    return spread


def run_rank(rank: int, ranks: int, folder: Path, kind: str) -> None:
    torch.manual_seed(0)
    dist.init_process_group("gloo", init_method=f"file://{folder}/meeting", rank=rank, world_size=ranks)
    state = trained_state() if kind == "train" else smollm_state()
    dcp.save(distributed(state, init_device_mesh("cpu", (ranks,))), checkpoint_id=folder / "dcp")
    if rank == 0:
        torch.save(state, folder / "whole.pt")
        (folder / "expected.pickle").write_bytes(pickle.dumps(flattened(state)))
    dist.destroy_process_group()


if __name__ == "__main__":
    n_ranks = int(sys.argv[2])
    torch.multiprocessing.spawn(run_rank, (n_ranks, Path(sys.argv[1]), sys.argv[3]), n_ranks)
