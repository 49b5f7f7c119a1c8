"""Putting an export in place, so that a reader never meets half of it or a file that `gc` took."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lakegate.catalog import Catalog, Writer
from lakegate.sinks.outbox import read_note, write_notes
from lakegate.storage import Storage
from lakegate.units import DataFile


@contextmanager
def keeping(catalog: Catalog, writer: Writer, name: str, files: Iterable[DataFile]) -> Iterator[None]:
    """Keep both the old export's files and the new one's from `gc`, until the block has switched them."""
    note, locations = f"keep/{name}", {file.location for file in files}
    with catalog.read() as snapshot:
        old = set(read_note(snapshot, note))
    if locations - old:
        write_notes(writer, {note: sorted(old | locations)})
    yield
    if old - locations:
        write_notes(writer, {note: sorted(locations)})


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` in one step when the block ends."""
    draft = path.with_name(f".{path.name}.tmp")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def put_text(storage: Storage, key: str, text: str) -> str:
    with replacing(storage.store.draft(key)) as draft:
        draft.write_bytes(text.encode())
    storage.store.put(key)
    return storage.url(key)
