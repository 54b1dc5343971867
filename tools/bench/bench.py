"""Runs h5ckpt beside safetensors, h5py, torch.save and the machine's limits; prints Markdown tables."""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from buckets import print_buckets
from commands import print_commands
from compressed import print_compression
from incremental import print_incremental
from matplotlib.figure import Figure
from one_node import print_one_node
from package import print_package
from tables import figure, print_heading, print_row
from trials import Results, Trial, run_workload
from workloads import WORKLOADS

PEERS = ["safetensors", "h5py", "torch"]
SECTIONS = [*WORKLOADS, "node", "incremental", "compression", "python", "commands", "buckets"]
SECTIONS += ["native", "device", "ranks"]
SYSTEMS = ["h5ckpt", "earlier", *PEERS, "machine"]


OPERATIONS = {
    "durable": "durable save, repeated",
    "durable after a pause": "the same, after 2 s",
    "save": "save without sync, repeated",
    "first save": "first save, without sync",
    "cold": "open + restore, cold",
    "cold after a pause": "the same, after 2 s",
    "warm": "open + restore, warm",
    "node": "open + restore one node",
    "pause": "async pause",
}


def reference(trials: dict[str, Trial]) -> Trial | None:
    """The fastest peer, or the machine where no peer has the operation."""
    peers = [trials[peer] for peer in PEERS if peer in trials]
    return min(peers, key=lambda trial: trial.median, default=trials.get("machine"))


def ratio(trials: dict[str, Trial]) -> float:
    fastest = reference(trials)
    return trials["h5ckpt"].median / fastest.median if fastest else 0


def cell(trial: Trial, is_reference: bool) -> str:
    time = f"**{figure(trial.median)}**" if is_reference else figure(trial.median)
    return f"{time} / {figure(trial.cpu)} ({trial.megabytes:,.0f})"


def print_workload(workload: str, results: Results) -> None:
    systems = [system for system in SYSTEMS if system in results["durable"]]
    print_heading(workload, "ms / CPU ms (MB)", *systems, "ratio", "of CPU", "left in cache")
    for name in (name for name in OPERATIONS if name in results):
        trials = results[name]
        ours, fastest = trials["h5ckpt"], reference(trials)
        print_row(
            OPERATIONS[name],
            *(cell(trials[system], trials[system] is fastest) if system in trials else "" for system in systems),
            f"{ratio(trials):.2f}" if fastest else "",
            f"{ours.cpu / fastest.cpu:.2f}" if fastest else "",
            "" if ours.cached is None else f"{ours.cached:.1%}",
        )


def draw(everything: dict[str, Results], path: Path) -> None:
    shown = [workload for workload in ("gpt2", "many") if workload in everything]
    chart = Figure(figsize=(3 + 3.5 * len(shown), 3.6), layout="constrained")
    names = [name for name in OPERATIONS if name in everything[shown[0]]]
    labels = [OPERATIONS[name] for name in names]
    for axes, workload in zip(
        chart.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True
    ):
        ratios = [ratio(everything[workload][name]) for name in names]
        colours = ["#d08030" if ours > 1 else "#4878a8" for ours in ratios]
        axes.bar_label(axes.barh(labels, ratios, color=colours), fmt="%.2f", padding=3, size=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            title=workload,
            xlabel="our time / the fastest peer's (the pause: / a copy)",
            ylim=(len(labels) - 0.5, -0.5),
        )
        axes.margins(x=0.1)
        axes.tick_params(labelsize=8)
    chart.savefig(path, dpi=110, metadata={"Software": None} if path.suffix == ".png" else None)


def print_native(title: str, command: list[str | Path], folder: Path, library: Path | None = None) -> None:
    environment = os.environ | ({"LD_PRELOAD": str(library.resolve())} if library else {})
    output = subprocess.run(
        command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
    )
    print_heading(title, "case", "ms", "MB")
    for line in output.stdout.splitlines():
        name, milliseconds, megabytes = line.split("\t")
        print_row(name, figure(float(milliseconds)), f"{float(megabytes):,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a release build of h5ckpt")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, help="default: all; only safetensors on the multiplied workloads"
    )
    parser.add_argument("--against", type=Path, help="the libh5ckpt.so of an earlier build, to time as well")
    parser.add_argument("--rounds", type=int, default=7, help="3 at most on the multiplied workloads")
    parser.add_argument("--folder", type=Path, help="on the disk to measure; default: the build folder")
    parser.add_argument("--chart", type=Path, help="default: performance.png in the build folder")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    print(", ".join(f"{peer} {version(peer)}" for peer in PEERS))
    everything: dict[str, Results] = {}
    with tempfile.TemporaryDirectory(dir=arguments.folder or build) as folder:
        for workload in (name for name in WORKLOADS if name in arguments.only):
            print(workload, file=sys.stderr)
            multiplied = "x" in workload
            peers = arguments.peers if arguments.peers is not None else PEERS[:1] if multiplied else PEERS
            rounds = min(arguments.rounds, 3) if multiplied else arguments.rounds
            everything[workload] = run_workload(
                WORKLOADS[workload](), peers, build, arguments.against, Path(folder), rounds
            )
            print_workload(workload, everything[workload])
        if "node" in arguments.only:
            print_one_node(build, Path(folder))
        if "incremental" in arguments.only:
            print_incremental(build, Path(folder), arguments.rounds)
        if "compression" in arguments.only:
            print_compression(build, Path(folder), arguments.rounds)
        if "python" in arguments.only:
            print_package(build, Path(folder), arguments.rounds)
        if "buckets" in arguments.only:
            print_buckets(Path(folder), arguments.rounds)
        if "commands" in arguments.only:
            print_commands(build, Path(folder), arguments.rounds)
        if "native" in arguments.only:
            print_native("h5ckpt alone", [build / "tools/bench/cases"], Path(folder))
        if "device" in arguments.only:
            print_native("a simulated device", [build / "tools/bench/device"], Path(folder))
        if "ranks" in arguments.only:
            ranks = build / "tools/bench/ranks"
            print_native("background saves across ranks", [ranks, "pause"], Path(folder))
            print_native("commits", [ranks, "commits"], Path(folder))
            if arguments.against:
                print_native(
                    "the earlier build's commits", [ranks, "commits"], Path(folder), arguments.against
                )
    if everything.keys() & {"gpt2", "many"}:
        draw(everything, arguments.chart or build / "performance.png")


if __name__ == "__main__":
    main()
