"""SmolLM2-135M to and from the tests' object store, beside boto3's upload_file and download_file."""

import os
import runpy
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import boto3
import h5ckpt
from huggingface_hub import hf_hub_download
from tables import figure, print_heading, print_row
from trials import Trial, interleave

HERE = Path(__file__).parent
DELAY_MS = 30


def compare(case: str, model: str, folder: Path, rounds: int) -> None:
    """boto3 moves a file that is in the page cache, where we move the tensors."""
    state, client = h5ckpt.load(model), boto3.Session().client("s3")
    local, url = folder / "model.h5", "s3://bench/ours.h5"
    h5ckpt.save(state, local)

    def vacate(key: str) -> None:
        client.delete_object(Bucket="bench", Key=key)

    save, upload = partial(h5ckpt.save, state, url), partial(client.upload_file, local, "bench", "theirs.h5")
    download = Trial("boto3", partial(client.download_file, "bench", "theirs.h5", local), local.unlink)
    operations = {
        "save": [
            Trial("ours", save, partial(vacate, "ours.h5")),
            Trial("boto3", upload, partial(vacate, "theirs.h5")),
        ],
        "save over the last": [Trial("ours", save), Trial("boto3", upload)],
        "restore": [Trial("ours", partial(h5ckpt.restore, url, state)), download],
        "convert to a durable file": [
            Trial("ours", partial(h5ckpt.convert, url, folder / "copy.h5")),
            download,
        ],
    }
    for title, trials in operations.items():
        download.times.clear()
        ours, theirs = interleave(trials, rounds).values()
        cells = f"{figure(ours.median)} ({ours.megabytes:.0f})", figure(theirs.median)
        print_row(case, title, *cells, f"{ours.median / theirs.median:.2f}")


def restore_one_node(log: Path) -> None:
    with h5ckpt.open("s3://bench/ours.h5") as file:
        node = file.node("model.layers.7.self_attn.q_proj").id
        state = file.load(node)
    before, start = len(log.read_text().splitlines()), time.perf_counter()
    with h5ckpt.open("s3://bench/ours.h5") as file:
        file.restore_nodes({node: state})
    milliseconds, requests = (time.perf_counter() - start) * 1e3, len(log.read_text().splitlines()) - before
    print_row(
        f"{DELAY_MS} ms away",
        "open + restore one node",
        f"{figure(milliseconds)}, in {requests} requests",
        "",
        "",
    )


def compare_from_afar(store: Any, model: str, folder: Path, rounds: int) -> None:
    log = folder / "requests"
    with log.open("w") as output:
        proxy = subprocess.Popen(
            [sys.executable, HERE / "slow_proxy.py", str(store.port), str(DELAY_MS)], stdout=output
        )
    try:
        while not log.read_text().endswith("\n") and proxy.poll() is None:
            time.sleep(0.01)
        os.environ.update(store.environment(int(log.read_text())))
        compare(f"{DELAY_MS} ms away", model, folder, rounds)
        restore_one_node(log)
    finally:
        proxy.kill()
        proxy.wait()


def print_buckets(folder: Path, rounds: int) -> None:
    model = hf_hub_download("HuggingFaceTB/SmolLM2-135M", "model.safetensors")
    servers = runpy.run_path(str(HERE.parents[1] / "test/storage/s3/servers.py"))
    store = servers["Store"](folder)
    try:
        store.ask("PUT", "s3://bench")
        print_heading("buckets", "server", "operation", "h5ckpt, ms (MB)", "boto3, ms", "ratio")
        with mock.patch.dict(
            os.environ, servers["own_environment"](folder) | store.environment(), clear=True
        ):
            compare("on loopback", model, folder, rounds)
            compare_from_afar(store, model, folder, rounds)
    finally:
        store.close()
