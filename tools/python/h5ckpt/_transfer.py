"""Runs the library's long calls so that Ctrl-C can stop them."""

import contextlib
import ctypes
import threading
from collections.abc import Callable

from ._native import RestoreOptions, SaveOptions

# As a progress callback, strlen says "go on" until its text is emptied, and needs no GIL to do so.
GO_ON_WHILE_TEXT = ctypes.cast(ctypes.CDLL(None).strlen, ctypes.c_void_p)


class Transfer:
    """Python handles signals only on its main thread, between bytecodes. So that thread only waits."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.work = work
        self.go_on = ctypes.create_string_buffer(b"y")
        self.working = threading.Lock()
        self.finished = threading.Lock()
        self.finished.acquire()
        self.failures: list[BaseException] = []

    def run(self) -> None:
        with self.working:
            try:
                if self.go_on.value:
                    self.work()
            except BaseException as failure:  # noqa: BLE001 - raised again on the waiting thread
                self.failures.append(failure)
        self.finished.release()

    def start(self) -> None:
        try:
            threading.Thread(target=self.run, name="h5ckpt").start()
        except RuntimeError:
            # No thread starts once Python is exiting, which is when a last checkpoint may be saved.
            self.run()

    def stop(self) -> None:
        """Returns once the work has ended or can no longer begin, even if Ctrl-C is pressed again."""
        self.go_on.value = b""
        while True:
            with contextlib.suppress(KeyboardInterrupt), self.working:
                return


def interruptibly(work: Callable[[], None], options: SaveOptions | RestoreOptions) -> None:
    """`work` passes `options` to the library, and refers to all memory that the call touches."""
    transfer = Transfer(work)
    options.progress, options.user = GO_ON_WHILE_TEXT, ctypes.addressof(transfer.go_on)
    try:
        transfer.start()
        transfer.finished.acquire()
    finally:
        transfer.stop()
    if transfer.failures:
        raise transfer.failures.pop()
