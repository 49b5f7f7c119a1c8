"""A project with its catalog open: what one call to a lake works with."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lakegate.catalog import Catalog, LakeState, Writer, open_catalog
from lakegate.project import Project, find_project, load_project
from lakegate.storage.scratch import scratch_folder
from lakegate.units import MAIN

if TYPE_CHECKING:
    from lakegate.engine import Engine
    from lakegate.pipeline.definitions import Definitions
    from lakegate.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Context:
    """The engine and the rest of the pipeline are imported only by calls that need them."""

    project: Project
    catalog: Catalog
    progress: Callable[[str, int, int], None] | None = None
    branch: str = MAIN
    precondition: Callable[[Project, LakeState], None] | None = None
    """Raises if the call must not go on. It runs under the lease, so its answer lasts until the commit."""

    @contextmanager
    def write(self) -> Iterator[Writer]:
        with self.catalog.write() as writer:
            if self.precondition:
                with self.catalog.read(branch=self.branch) as state:
                    self.precondition(self.project, state)
            yield writer

    def engine(self, state: LakeState) -> "Engine":
        """Return an engine for reading, which never needs a cluster. The caller closes it."""
        from lakegate.engine import Engine

        settings = self.project.settings
        return Engine(state.storage, settings.threads, settings.memory_limit)

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """Open DuckDB's parser on another core, while the block imports what will need it."""
        from concurrent.futures import ThreadPoolExecutor

        from lakegate.engine.syntax import open_parser

        with ThreadPoolExecutor(1) as background:
            background.submit(open_parser)
            yield

    def definitions(self, state: LakeState) -> "Definitions":
        from lakegate.pipeline.binding import bind

        return bind(self.project, state)

    @contextmanager
    def workspace(self, scratch: bool = False) -> Iterator["Workspace"]:
        """Bind the definitions, then take the lease; or work in scratch space, leaving the lake untouched."""
        from concurrent.futures import ThreadPoolExecutor

        from lakegate.engine.factory import open_engine
        from lakegate.pipeline.task_cache import TaskCache
        from lakegate.pipeline.workspace import Workspace

        with ExitStack() as stack:
            with self.catalog.read() as state, ThreadPoolExecutor(1) as background:
                storage = state.storage
                if scratch:
                    storage = storage.in_scratch(stack.enter_context(scratch_folder()))
                engine = stack.enter_context(closing(open_engine(self.project.settings, storage)))
                background.submit(engine.start)  # It takes about as long as binding a small project.
                definitions = self.definitions(state)
            writer = None if scratch else stack.enter_context(self.write())
            yield Workspace(self.catalog, definitions, TaskCache(engine, self.progress), writer)


@contextmanager
def open_context(folder: str | os.PathLike[str]) -> Iterator[Context]:
    project = load_project(find_project(folder))
    with closing(open_catalog(project)) as catalog:
        yield Context(project, catalog)
