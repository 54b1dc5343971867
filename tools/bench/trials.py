"""Timing the systems on one workload, interleaved, so that a slow minute hits all of them alike."""

import ctypes
import gc
import os
import random
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from systems import Earlier, H5ckpt, H5py, Machine, Safetensors, System, Torch, read_through
from workloads import Shapes, State, allocate, libc, release

Step = Callable[[], object]

# A trial is not repeated once it has taken this long in all: some peers need many seconds for each round.
BUDGET_MS = 10_000


@dataclass
class Trial:
    system: str
    run: Step
    before: Step = lambda: None
    after: Step = lambda: None
    times: list[float] = field(default_factory=list)
    megabytes: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.times)


Results = dict[str, dict[str, Trial]]  # by operation, then by system


def peak_megabytes() -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def measure(trial: Trial, weigh: bool) -> None:
    """A round that weighs first gives free memory back, so that nothing hides in what others left."""
    trial.before()
    if weigh:
        libc.malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    resident, start = peak_megabytes(), time.perf_counter()
    trial.run()
    trial.times.append((time.perf_counter() - start) * 1e3)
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


def copier(state: State, spare: State, build: Path) -> Step:
    """A memcpy of each tensor, called from C."""

    def addresses(arrays: State) -> object:
        return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays.values()))

    sizes = (ctypes.c_size_t * len(spare))(*(array.nbytes for array in spare.values()))
    copy_all = ctypes.CDLL(str(build / "tools" / "bench" / "libcopy.so")).copy_all
    return partial(copy_all, addresses(spare), addresses(state), sizes, ctypes.c_size_t(len(spare)))


def time_pause(builds: list[H5ckpt], shapes: Shapes, build: Path, rounds: int) -> dict[str, Trial]:
    def finish(system: H5ckpt) -> None:
        system.finish_save()
        remove(system)

    spare = allocate(shapes)
    copy = copier(builds[0].state, spare, build)
    trials = [Trial(s.name, s.start_save, after=partial(finish, s)) for s in builds]
    for trial in trials:
        measure(trial, weigh=True)
    first_megabytes = {trial.system: trial.megabytes for trial in trials}
    results = interleave([*(replace(t, times=[]) for t in trials), Trial(Machine.name, copy)], rounds)
    for system in builds:
        results[system.name].megabytes = first_megabytes[system.name]
        system.close_saver()
    release(spare)
    return results


def run_workload(
    shapes: Shapes, peers: list[str], build: Path, earlier: Path | None, folder: Path, rounds: int
) -> Results:
    state = allocate(shapes)
    ours, machine = H5ckpt(state, folder, build / "lib" / "libh5ckpt.so"), Machine(state, folder)
    builds = [ours, Earlier(state, folder, earlier)] if earlier else [ours]
    formats = [*builds, *(peer(state, folder) for peer in (Safetensors, H5py, Torch) if peer.name in peers)]
    results: Results = {}

    def record(operation: str, trials: list[Trial], repeats: int = rounds) -> None:
        print(f"  {operation}", file=sys.stderr, flush=True)
        results[operation] = interleave(trials, repeats)

    def saving(system: System, run: Step, before: Step = lambda: None) -> Trial:
        return Trial(system.name, run, before, partial(remove, system))

    record(
        "first save", [saving(s, s.save, s.describe if isinstance(s, H5ckpt) else os.sync) for s in formats]
    )
    record("save", [saving(s, s.save) for s in [*formats, machine]])
    results["pause"] = time_pause(builds, shapes, build, 2 * rounds + 1)
    record(
        "durable",
        [Trial(s.name, s.save_durably, partial(remove, s), partial(evict, s)) for s in [*formats, machine]],
    )
    record("cold", [Trial(s.name, s.restore, after=partial(evict, s)) for s in [*formats, machine]])
    check_restores(ours)
    record("warm", [Trial(s.name, s.restore, partial(warm, s)) for s in formats], 2 * rounds + 1)
    record("node", [Trial(s.name, s.restore_node, partial(warm, s)) for s in formats], 2 * rounds + 1)
    for system in [*formats, machine]:
        remove(system)
    release(state)
    return results
