"""Running each task once in a call, however many attempts ask for it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from lakegate.engine import Engine, Task
from lakegate.pipeline.branch_results import BranchResults
from lakegate.units import DataFile, files_in

R = TypeVar("R")
T = TypeVar("T")
F = TypeVar("F", bound=Hashable)

Fingerprint = Hashable
"""All that decides a task's result, apart from the definitions, which do not change during a call."""


class TaskCache:
    def __init__(self, engine: Engine, progress: Callable[[str, int, int], None] | None = None) -> None:
        self.engine = engine
        self._progress = progress
        self._results: dict[Fingerprint, Any] = {}
        self._kept: set[DataFile] = set()
        self.from_branches: BranchResults | None = None
        self.reused: set[DataFile] = set()
        """The files of the results that came from branches."""

    @property
    def results(self) -> Mapping[Fingerprint, Any]:
        return self._results

    def emptied(self) -> "TaskCache":
        return TaskCache(self.engine, self._progress)

    def run(self, step: str, tasks: Mapping[F, Task[R]]) -> list[R]:
        """Return each task's result, in order. Those that are new run side by side."""
        return self.run_with(type(self.engine).map, step, tasks)

    def run_with(
        self, runner: Callable[[Engine, Sequence[T]], Iterable[R]], step: str, tasks: Mapping[F, T]
    ) -> list[R]:
        for fingerprint in tasks.keys() - self._results.keys() if self.from_branches else ():
            if self.from_branches and (result := self.from_branches.get(fingerprint)) is not None:
                self._results[fingerprint] = result
                self.reused.update(files_in(result))
        if due := [fingerprint for fingerprint in tasks if fingerprint not in self._results]:
            results = runner(self.engine, [tasks[fingerprint] for fingerprint in due])
            self._results.update(zip(due, self.reported(step, results, len(due)), strict=True))
        return [self._results[fingerprint] for fingerprint in tasks]

    def remember(self, fingerprint: Fingerprint, compute: Callable[[], R]) -> R:
        """Return the result of work that is done here, rather than on the engine's workers."""
        if fingerprint not in self._results:
            self._results[fingerprint] = compute()
        result: R = self._results[fingerprint]
        return result

    def reported(self, step: str, results: Iterable[R], total: int) -> Iterator[R]:
        """Yield the results, telling the progress callback of each."""
        if self._progress and total:
            self._progress(step, 0, total)
        for done, result in enumerate(results, 1):
            if self._progress:
                self._progress(step, done, total)
            yield result

    def keep(self, files: Iterable[DataFile]) -> None:
        """Note that a commit has named these files."""
        self._kept.update(files)

    def discard_unused(self, folder: str = "") -> None:
        """Delete the files that tasks have written, in a folder or anywhere, and that no commit has named."""
        unused = set(files_in(list(self._results.values()))) - self._kept - self.reused
        self.engine.storage.discard([file for file in unused if file.location.startswith(folder)])
