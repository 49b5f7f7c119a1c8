"""A project with its catalog and storage open: what one call to a lake works with."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lakegate.catalog import Catalog, Snapshot, open_catalog
from lakegate.project import Project, find_project, load_project
from lakegate.storage import Storage, open_storage

if TYPE_CHECKING:
    from lakegate.engine import Engine
    from lakegate.pipeline.definitions import Definitions
    from lakegate.pipeline.workspace import Progress, Workspace


@dataclass(frozen=True)
class Context:
    """The engine and the pipeline are imported only by calls that need them."""

    project: Project
    catalog: Catalog
    progress: "Progress | None" = None

    def storage(self, snapshot: Snapshot) -> Storage:
        return replace(open_storage(self.project), replicas=snapshot.replicas())

    def engine(self, snapshot: Snapshot) -> "Engine":
        """For reading, which never needs a cluster. The caller closes it."""
        from lakegate.engine import Engine

        settings = self.project.settings
        return Engine(self.storage(snapshot), settings.threads, settings.memory_limit)

    def definitions(self, snapshot: Snapshot) -> "Definitions":
        from lakegate.models.binder import Binder
        from lakegate.pipeline.definitions import analyse

        return analyse(self.project, Binder(self.storage(snapshot)), snapshot.columns_ever())

    @contextmanager
    def workspace(self, scratch: bool = False) -> Iterator["Workspace"]:
        """With the lease; or in scratch space, which takes no lease and leaves the lake untouched."""
        from lakegate.engine import open_engine
        from lakegate.models.binder import Binder
        from lakegate.pipeline.definitions import analyse
        from lakegate.pipeline.workspace import Workspace

        with ExitStack() as stack:
            with self.catalog.read() as snapshot:
                storage, columns = self.storage(snapshot), snapshot.columns_ever()
            binder = Binder(storage)
            definitions = analyse(self.project, binder, columns)  # Before anything is written.
            if scratch:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="lakegate-"))
                storage = storage.in_scratch(Path(folder))
            engine = stack.enter_context(closing(open_engine(self.project.settings, storage)))
            writer = None if scratch else stack.enter_context(self.catalog.write())
            yield Workspace(definitions, self.catalog, engine, binder, writer, self.progress)


@contextmanager
def open_context(folder: str | os.PathLike[str]) -> Iterator[Context]:
    project = load_project(find_project(folder))
    with closing(open_catalog(project)) as catalog:
        yield Context(project, catalog)
