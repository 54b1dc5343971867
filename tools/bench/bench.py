"""Runs h5ckpt beside safetensors, h5py, torch.save and the machine's limits; prints Markdown tables."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from compressed import print_compression
from incremental import print_incremental
from matplotlib.figure import Figure
from package import print_package
from tables import figure, print_heading, print_row
from trials import Results, run_workload
from workloads import WORKLOADS

PEERS = ["safetensors", "h5py", "torch"]
SECTIONS = [*WORKLOADS, "incremental", "compression", "python", "native", "ranks"]
SYSTEMS = ["h5ckpt", "earlier", *PEERS, "machine"]


@dataclass
class Operation:
    title: str
    reference: str


OPERATIONS = {
    "durable": Operation("durable save, repeated", "safetensors"),
    "save": Operation("save without sync, repeated", "safetensors"),
    "first save": Operation("first save, without sync", "h5py"),
    "warm": Operation("open + restore, warm", "safetensors"),
    "cold": Operation("open + restore, cold", "machine"),
    "node": Operation("open + restore one node", "safetensors"),
    "pause": Operation("async pause", "machine"),
}


def ratio(results: Results, name: str) -> float | None:
    reference = results[name].get(OPERATIONS[name].reference)
    return results[name]["h5ckpt"].median / reference.median if reference else None


def print_workload(workload: str, results: Results, base: Results | None) -> None:
    """Cells are "median ms (extra peak MB)"; the reference's is bold."""
    systems = [system for system in SYSTEMS if system in results["save"]]
    print_heading(workload, "ms (MB)", *systems, "ratio", *["growth"] * bool(base))
    for name, operation in OPERATIONS.items():
        cells = []
        for system in systems:
            trial, bold = results[name].get(system), "**" if system == operation.reference else ""
            cells.append(f"{bold}{figure(trial.median)}{bold} ({trial.megabytes:,.0f})" if trial else "")
        ours = ratio(results, name)
        growth = [f"{results[name]['h5ckpt'].median / base[name]['h5ckpt'].median:.1f}x"] if base else []
        print_row(operation.title, *cells, f"{ours:.2f}" if ours else "", *growth)


def draw(everything: dict[str, Results], path: Path) -> None:
    shown = [workload for workload in ("gpt2", "many") if workload in everything]
    chart = Figure(figsize=(3 + 3.5 * len(shown), 3.6), layout="constrained")
    labels = [f"{operation.title}\nagainst {operation.reference}" for operation in OPERATIONS.values()]
    for axes, workload in zip(
        chart.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True
    ):
        ratios = [ratio(everything[workload], name) or 0 for name in OPERATIONS]
        colours = ["#d08030" if ours > 1 else "#4878a8" for ours in ratios]
        axes.bar_label(axes.barh(labels, ratios, color=colours), fmt="%.2f", padding=3, size=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            title=workload,
            xlabel="our time / the reference's",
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
        "--peers", nargs="*", choices=PEERS, help="default: all; only safetensors on the tenfold workloads"
    )
    parser.add_argument("--against", type=Path, help="the libh5ckpt.so of an earlier build, to time as well")
    parser.add_argument("--rounds", type=int, default=7, help="3 at most on the tenfold workloads")
    parser.add_argument("--folder", type=Path, help="on the disk to measure; default: the build folder")
    parser.add_argument("--chart", type=Path, help="default: performance.png in the build folder")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    print(", ".join(f"{peer} {version(peer)}" for peer in PEERS))
    everything: dict[str, Results] = {}
    with tempfile.TemporaryDirectory(dir=arguments.folder or build) as folder:
        for workload in (name for name in WORKLOADS if name in arguments.only):
            print(workload, file=sys.stderr)
            tenfold = workload.endswith("x10")
            peers = arguments.peers if arguments.peers is not None else PEERS[:1] if tenfold else PEERS
            rounds = min(arguments.rounds, 3) if tenfold else arguments.rounds
            everything[workload] = run_workload(
                WORKLOADS[workload](), peers, build, arguments.against, Path(folder), rounds
            )
            print_workload(workload, everything[workload], everything.get(workload[:-3]) if tenfold else None)
        if "incremental" in arguments.only:
            print_incremental(build, Path(folder), arguments.rounds)
        if "compression" in arguments.only:
            print_compression(build, Path(folder), arguments.rounds)
        if "python" in arguments.only:
            print_package(Path(folder), arguments.rounds)
        if "native" in arguments.only:
            print_native("h5ckpt alone", [build / "tools/bench/cases"], Path(folder))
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
