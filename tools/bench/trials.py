"""Timing the systems on one workload, interleaved, so that a slow minute hits all of them alike."""

import gc
import os
import random
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from limits import Limits
from systems import Earlier, H5ckpt, H5py, Machine, Safetensors, System, Torch, read_through
from workloads import Shapes, allocate, libc, release

Step = Callable[[], object]

# A trial is not repeated once it has taken this long in all: some peers need many seconds for each round.
BUDGET_MS = 10_000
# Larger states are not timed in the ways that need further copies of them.
LARGE_BYTES = 10**9


@dataclass
class Trial:
    system: str
    run: Step
    before: Step = lambda: None
    after: Step = lambda: None
    times: list[float] = field(default_factory=list)
    cpu_times: list[float] = field(default_factory=list)
    megabytes: float = 0
    cached: float | None = None  # the greatest share of the file that a run left in the page cache

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def cpu(self) -> float:
        return statistics.median(self.cpu_times)


Results = dict[str, dict[str, Trial]]  # by operation, then by system


def peak_megabytes() -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def cpu_seconds() -> float:
    """Of this process, and of the children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(trial: Trial, weigh: bool) -> None:
    """A round that weighs first gives free memory back, so that nothing hides in what others left."""
    trial.before()
    if weigh:
        libc.malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    resident, cpu_start, start = peak_megabytes(), cpu_seconds(), time.perf_counter()
    trial.run()
    trial.times.append((time.perf_counter() - start) * 1e3)
    trial.cpu_times.append((cpu_seconds() - cpu_start) * 1e3)
    if weigh:
        trial.megabytes = peak_megabytes() - resident
    trial.after()


def interleave(trials: list[Trial], rounds: int) -> dict[str, Trial]:
    """In a fixed order, one system would always pay for what another leaves, such as spinning threads."""
    gc.collect()
    order = random.Random(0)
    for number in range(rounds):
        for trial in order.sample(trials, len(trials)):
            if sum(trial.times) < BUDGET_MS:
                measure(trial, weigh=not number)
    return {trial.system: trial for trial in trials}


def files_of(system: System) -> list[Path]:
    main = Path(system.path)
    return [*main.parent.glob(main.name), *main.parent.glob(main.name + ".*.part")]


def remove(system: System) -> None:
    for path in files_of(system):
        path.unlink()
    os.sync()


def evict(system: System) -> None:
    descriptor = os.open(system.path, os.O_RDONLY)
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(descriptor)


def warm(system: System) -> None:
    """Brings the file into the page cache by plain reading, the same for every system."""
    for path in files_of(system):
        read_through(str(path))


def check_restores(system: System) -> None:
    """Proves that the timed restore really brings back the first and last value of every tensor."""
    flat = [array.reshape(-1) for array in system.state.values()]
    expected = [(values[0], values[-1]) for values in flat]
    for values in flat:
        values[0] = values[-1] = 77
    system.restore()
    if expected != [(values[0], values[-1]) for values in flat]:
        raise RuntimeError(f"{system.name} restored other values than it saved")


def time_pause(builds: list[H5ckpt], shapes: Shapes, limits: Limits, rounds: int) -> dict[str, Trial]:
    def finish(system: H5ckpt) -> None:
        system.finish_save()
        remove(system)

    spare = allocate(shapes)
    copy = limits.copier(builds[0].state, spare)
    trials = [Trial(s.name, s.start_save, after=partial(finish, s)) for s in builds]
    for trial in trials:
        measure(trial, weigh=True)
    first_megabytes = {trial.system: trial.megabytes for trial in trials}
    results = interleave([*(replace(t, times=[], cpu_times=[]) for t in trials), Trial(Machine.name, copy)], rounds)
    for system in builds:
        results[system.name].megabytes = first_megabytes[system.name]
        system.close_saver()
    release(spare)
    return results


def run_workload(
    shapes: Shapes, peers: list[str], build: Path, earlier: Path | None, folder: Path, rounds: int
) -> Results:
    state, limits = allocate(shapes), Limits(build)
    is_large = sum(array.nbytes for array in state.values()) > LARGE_BYTES
    ours, machine = H5ckpt(state, folder, build / "lib" / "libh5ckpt.so"), Machine(state, folder, limits)
    builds = [ours, Earlier(state, folder, earlier)] if earlier else [ours]
    formats = [*builds, *(peer(state, folder) for peer in (Safetensors, H5py, Torch) if peer.name in peers)]
    results: Results = {}

    def record(operation: str, trials: list[Trial], repeats: int = rounds) -> None:
        print(f"  {operation}", file=sys.stderr, flush=True)
        results[operation] = interleave(trials, repeats)

    def saving(system: System, run: Step, before: Step = lambda: None) -> Trial:
        return Trial(system.name, run, before, partial(remove, system))

    def on_disk(system: System, run: Step, before: Step, pause: float) -> Trial:
        def prepare() -> None:
            before()
            time.sleep(pause)

        def note_cache() -> None:
            trial.cached = max(trial.cached or 0, limits.cached_share(system.path))
            evict(system)

        trial = Trial(system.name, run, prepare, note_cache)
        return trial

    if not is_large:
        firsts = [saving(s, s.save, s.describe if isinstance(s, H5ckpt) else os.sync) for s in formats]
        record("first save", firsts)
        record("save", [saving(s, s.save) for s in formats])
        results["pause"] = time_pause(builds, shapes, limits, 2 * rounds + 1)
    # A virtual machine may give its free pages to the host during a pause, and pay to get them again.
    for suffix, pause in [("", 0), (" after a pause", 2)][: 1 + is_large]:
        systems = [*formats, machine]
        record("durable" + suffix, [on_disk(s, s.save_durably, partial(remove, s), pause) for s in systems])
        record("cold" + suffix, [on_disk(s, s.restore, os.sync, pause) for s in systems])
    remove(machine)
    check_restores(ours)
    record("warm", [Trial(s.name, s.restore, partial(warm, s)) for s in formats], 2 * rounds + 1)
    record("node", [Trial(s.name, s.restore_node, partial(warm, s)) for s in formats], 2 * rounds + 1)
    for system in formats:
        remove(system)
    release(state)
    return results
