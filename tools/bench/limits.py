"""The calls of limits.c."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path

from workloads import State


def addresses(state: State) -> object:
    return (ctypes.c_void_p * len(state))(*(array.ctypes.data for array in state.values()))


def sizes(state: State) -> tuple[object, object]:
    each = (ctypes.c_size_t * len(state))(*(array.nbytes for array in state.values()))
    return each, ctypes.c_size_t(len(state))


class Limits:
    def __init__(self, build: Path) -> None:
        self.library = ctypes.CDLL(str(build / "tools" / "bench" / "liblimits.so"))
        self.library.move_directly.restype = ctypes.c_bool
        self.library.cached_bytes.restype = ctypes.c_size_t

    def copier(self, state: State, spare: State) -> Callable[[], object]:
        return partial(self.library.copy_all, addresses(spare), addresses(state), *sizes(spare))

    def mover(self, state: State, path: str, writes: bool) -> Callable[[], bool]:
        return partial(self.library.move_directly, path.encode(), writes, addresses(state), *sizes(state))

    def cached_share(self, path: str) -> float:
        size = Path(path).stat().st_size
        return float(self.library.cached_bytes(path.encode(), ctypes.c_size_t(size)) / size)
