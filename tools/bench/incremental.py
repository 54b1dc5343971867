"""Incremental saves beside full ones and safetensors: a fine-tune, a ring buffer, and a state that all changes."""

import os
import statistics
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt
from limits import Limits
from systems import H5ckpt, Incremental, Safetensors, System
from tables import figure, print_heading, print_row
from trials import Trial, check_restores, files_of, interleave, measure, remove, warm
from workloads import allocate, lora, release

RING_ROWS, RING_SAVES = 125_000, 200


class Disk:
    """Tells from the files alone how many bytes a save has added, metadata included."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.known: set[tuple[int, int]] = set()
        self.added: list[int] = []

    def note(self) -> None:
        sizes = {(s.st_ino, s.st_mtime_ns): s.st_size for s in map(os.stat, files_of(self.system))}
        self.added.append(sum(size for file, size in sizes.items() if file not in self.known))
        self.known = set(sizes)


def change(arrays: Iterable[npt.NDArray[np.float32]]) -> None:
    for array in arrays:
        array += 1


def print_trials(case: str, trials: dict[str, Trial], reference: str, disks: dict[str, Disk]) -> None:
    for name, trial in trials.items():
        written = figure(max(disks[name].added[1:]) / 1e6) if name in disks else ""
        ratio = trial.median / trials[reference].median
        print_row(case, name, figure(trial.median), f"{ratio:.2f}", written, f"{trial.megabytes:,.0f}")


def time_saves(
    case: str, systems: list[System], changing: list[npt.NDArray[np.float32]], rounds: int
) -> None:
    """Every save is durable, and replaces the one before."""
    disks = {system.name: Disk(system) for system in systems}
    for system in systems:
        system.save_durably()
        disks[system.name].note()
    trials = [Trial(s.name, s.save_durably, partial(change, changing), disks[s.name].note) for s in systems]
    print_trials(case, interleave(trials, rounds), H5ckpt.name, disks)


def fine_tune(build: Path, folder: Path, rounds: int) -> None:
    state, spare, library = allocate(lora()), allocate(lora()), build / "lib" / "libh5ckpt.so"
    ours = Incremental(state, folder, library)
    systems = [ours, H5ckpt(state, folder, library), Safetensors(state, folder)]
    adapter = [array for key, array in state.items() if "lora" in key]
    time_saves("fine-tune, durable save", systems, adapter, rounds)
    pause = Trial(ours.name, ours.start_save, partial(change, adapter), ours.finish_save)
    trials = interleave([pause, Trial("memcpy", Limits(build).copier(state, spare))], 2 * rounds + 1)
    print_trials("fine-tune, async pause", trials, "memcpy", {})
    ours.close_saver()
    check_restores(ours)
    time_saves("all changes, durable save", systems, list(state.values()), rounds)
    for system in systems:
        remove(system)
    release(state)
    release(spare)


def ring_buffer(build: Path, folder: Path, rounds: int) -> None:
    state, library = allocate({"replay.rows": (RING_ROWS, 1000)}), build / "lib" / "libh5ckpt.so"
    rows, ours, fresh = (
        state["replay.rows"],
        Incremental(state, folder, library),
        H5ckpt(state, folder, library),
    )
    disk, saving, most_parts, most_bytes = Disk(ours), Trial(ours.name, ours.save_durably), 0, 0
    for step in range(RING_SAVES):
        change([rows[step * RING_ROWS // 50 % RING_ROWS :][: RING_ROWS // 50]])
        measure(saving, weigh=False)
        disk.note()
        most_parts = max(most_parts, len(files_of(ours)) - 1)
        most_bytes = max(most_bytes, sum(path.stat().st_size for path in files_of(ours)))
    fresh.save_durably()
    check_restores(ours)
    restores = [Trial(s.name, s.restore, partial(warm, s)) for s in (ours, fresh)]
    print_trials("ring buffer, warm restore", interleave(restores, 2 * rounds + 1), fresh.name, {})
    print(
        f"\nOver {RING_SAVES} saves of the ring buffer, one took {statistics.mean(saving.times):.0f} ms and wrote",
        f"{statistics.mean(disk.added) / rows.nbytes:.1%} of it on average, the first included.",
        f"It had at most {most_parts} parts, and {most_bytes / rows.nbytes:.2f} times its size on disk.",
    )
    remove(ours)
    remove(fresh)
    release(state)


def print_incremental(build: Path, folder: Path, rounds: int) -> None:
    print_heading("incremental", "case", "system", "ms", "ratio", "most MB written", "extra MB")
    fine_tune(build, folder, rounds)
    ring_buffer(build, folder, rounds)
