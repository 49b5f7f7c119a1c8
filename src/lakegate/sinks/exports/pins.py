"""Keeping `gc` away from the files that an export points at."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lakegate.catalog import Catalog, Writer, retention
from lakegate.units import Changes, DataFile


@contextmanager
def pinned(catalog: Catalog, writer: Writer, export: str, files: Iterable[DataFile]) -> Iterator[None]:
    """Pin an export's new files beside its old ones, and release the old once the block has switched them."""
    new = {file.location for file in files}
    with catalog.read() as state:
        old = retention.pins(state, export)
    if new - old:
        writer.commit(Changes("export", pins={export: old | new}))
    yield
    if old - new:
        writer.commit(Changes("export", pins={export: new}))
