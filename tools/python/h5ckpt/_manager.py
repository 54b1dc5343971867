"""A folder of numbered checkpoints."""

import errno
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self, SupportsFloat, TypeVar

from . import _native
from ._dtypes import Framework, check_framework
from ._errors import Error, FallbackWarning, NoFileError
from ._file import NOT_FOUND, File
from ._options import FilePath, count_of, encode_path, is_url, save_options
from ._save import SaveWalk

Result = TypeVar("Result")


class Manager:
    """Keeps `folder/ckpt-<step>.h5`, by the rules in docs/guarantees.md.

    It keeps the last `keep_last` steps, the `keep_best` with the best metric, and the multiples of
    `keep_every`; with none of them, all. With `background`, a save returns once the state is copied, and its
    error is raised by the next `save`, `wait` or `close`. Ctrl-C takes effect once a save has returned.
    The lowest metric is the best unless `higher_is_better`. If that is not given, a run goes on ranking
    as it began.
    """

    def __init__(
        self,
        folder: FilePath,
        *,
        keep_last: int | None = None,
        keep_best: int | None = None,
        keep_every: int | None = None,
        higher_is_better: bool | None = None,
        background: bool = False,
        incremental: bool = False,
        compress: bool = False,
    ) -> None:
        rules = {"keep_last": keep_last, "keep_best": keep_best, "keep_every": keep_every}
        options = save_options(incremental=incremental, compress=compress)
        options |= {name: count_of(name, count or 0) for name, count in rules.items()}
        ranking = _native.MANAGER_HIGHER_IS_BETTER * bool(higher_is_better)
        options["manager_flags"] = _native.MANAGER_ASYNC * bool(background) | (
            _native.MANAGER_RANK_AS_SAVED if higher_is_better is None else ranking
        )
        self._manager = _native.open_manager(encode_path(folder), options)
        self._is_closed = False
        encoded = encode_path(folder)
        self.folder: str = os.fsdecode(encoded if is_url(encoded) else os.path.abspath(encoded))

    def close(self) -> None:
        """Waits for the save in flight."""
        if not self._is_closed:
            self._is_closed = True
            _native.close_manager(self._manager)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<h5ckpt.Manager {self.folder!r}>"

    def save(self, state: object, step: int, metric: SupportsFloat | None = None) -> None:
        """Saves as `h5ckpt.save` does, then prunes. A step before the latest needs a `rewind` first."""
        metrics = () if metric is None else (float(metric),)
        _native.save_step(self._manager, SaveWalk(state, None).graph, step, *metrics)

    def wait(self) -> None:
        """Returns once the last save is durable."""
        _native.wait_for_save(self._manager)

    def rewind(self, step: int) -> None:
        """Deletes the steps after this one; -1 deletes all."""
        _native.rewind_to(self._manager, step)

    @property
    def steps(self) -> list[int]:
        """In rising order, by name alone, so damaged ones too."""
        return list(_native.list_steps(self._manager))

    @property
    def latest(self) -> int | None:
        """The last of `steps`, or None for a new run. It raises if the folder shows one that lost its steps."""
        steps = self.steps
        return steps[-1] if steps else self._resume(lambda _: None, None)[0]

    @property
    def best(self) -> int | None:
        """The step with the best metric; None if none has one."""
        step = _native.best_step(self._manager)
        return None if step < 0 else step

    def load(self, step: int | None = None, *, framework: Framework | None = None) -> Any:
        """Loads that step, or else the latest that is not damaged, with a FallbackWarning if it goes back."""
        check_framework(framework)
        if step is not None:
            with File(_native.step_path(self._manager, count_of("step", step)), framework=framework) as file:
                return file.load()
        found, states = self._resume(File.load, framework)
        if found is None:
            raise NoFileError(f"{self.folder} has no checkpoint yet", NOT_FOUND, errno.ENOENT)
        return states[-1]

    def restore(
        self,
        state: object,
        *,
        allow_missing: bool = False,
        allow_unused: bool = False,
        allow_cast: bool = False,
    ) -> int | None:
        """Fills `state` from the latest step that is not damaged, and returns that step; None for a new run."""

        def fill(file: File) -> None:
            file.restore(
                state,
                allow_missing=allow_missing,
                allow_unused=allow_unused,
                allow_cast=allow_cast,
                verify_first=True,
            )

        return self._resume(fill, None)[0]

    def _resume(
        self, read: Callable[[File], Result], framework: Framework | None
    ) -> tuple[int | None, list[Result]]:
        results: list[Result] = []
        failures: dict[int, Error] = {}
        skipped: dict[int, str] = {}

        def attempt(handle: "_native.File", step: int) -> int:
            try:
                with File._of(handle, os.path.join(self.folder, f"ckpt-{step}.h5"), framework) as file:
                    results.append(read(file))
            except Error as error:
                failures[step] = error
                return _native.STATUSES.index(error.status)
            return 0

        try:
            step = _native.resume(self._manager, attempt, skipped)
        except Error as error:
            raise explained(error, failures, skipped) from None
        if skipped:
            reasons = "\n".join(str(failures.get(passed, reason)) for passed, reason in skipped.items())
            warnings.warn(
                f"{self.folder}: went back to step {step}, since\n{reasons}", FallbackWarning, stacklevel=3
            )
        return None if step < 0 else step, results


def explained(error: Error, failures: Mapping[int, Error], skipped: Mapping[int, str]) -> Error:
    """The library sees only the status of a failure in Python, and not its message."""
    for step, failure in reversed(list(failures.items())):
        if step not in skipped and failure.status == error.status:
            return failure
    reasons = [str(failures[step]) for step in skipped if step in failures]
    return Error("\n".join([str(error), *reasons]), error.status) if reasons else error
