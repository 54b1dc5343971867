"""A PyTorch run that can be killed at any time: `python train.py FOLDER` goes on where it was."""

import random
import sys

import h5ckpt
import torch
from torch import nn

random.seed(1)
torch.manual_seed(1)
model = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 1))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [50, 80])

with h5ckpt.Manager(sys.argv[1], keep_last=2, keep_best=1, background=True) as manager:
    done = 0
    if manager.latest is not None:
        state = manager.load()
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        scheduler.load_state_dict(state["scheduler"])
        random.setstate(state["random"])
        torch.set_rng_state(state["torch"])
        done = state["step"]
    for step in range(done + 1, 101):
        inputs = torch.randn(32, 4) * random.uniform(0.5, 2)
        loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        if step % 10 == 0:
            state = {
                "model": model.state_dict(),
                "optimizer": optimizer.state_dict(),
                "scheduler": scheduler.state_dict(),
                "random": random.getstate(),
                "torch": torch.get_rng_state(),
                "step": step,
            }
            manager.save(state, step, metric=loss.item())
