"""Writing one pack, proving it, and moving files into it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from lakegate.catalog import Writer, packed_files
from lakegate.engine import Engine, Session, idents, literal
from lakegate.engine.scan import Fetch, path_literal, read_parquet, sources
from lakegate.errors import StorageError
from lakegate.storage import Storage, packs
from lakegate.storage.stores import Damaged
from lakegate.units import DataFile, Location, Packed, utc_now

_PARQUET_OPTIONS = "FORMAT parquet, COMPRESSION zstd"

Replicas = tuple[tuple[str, tuple[tuple[str, str], ...]], ...]
"""The folders or buckets that a file is replicated to, each with its labels."""


def replicas_of(storage: Storage, file: DataFile) -> Replicas:
    location = file.stored.location
    return tuple(
        (copy.url[: -len(location) - 1], tuple(sorted(copy.labels.items())))
        for copy in storage.replicas.get(location, ())
    )


def replica_locations(replicas: Replicas, location: str) -> list[Location]:
    return [Location(f"{url}/{location}", dict(labels)) for url, labels in replicas]


def pack_bytes(storage: Storage, writer: Writer, files: Sequence[DataFile], replicas: Replicas) -> DataFile:
    """Move files of one folder into a new pack of bytes, and return it."""
    ranges = []
    with _new_pack(storage, writer, files[0].folder, packs.OF_BYTES, replicas) as (location, path):
        with storage.writing(location), path.open("wb") as target, closing(packs.BytesWriter(target)) as pack:
            for file in files:
                reader = storage.pinned()
                if file.packed:
                    ranges.append(pack.carry(file.location, reader.prove(file), file.packed))
                else:
                    ranges.append(pack.compress(file.location, reader.fetch(file)))
        draft = DataFile(location, "", 0)
        with storage.writing(location):
            try:
                for file, at in zip(files, ranges, strict=True):
                    packs.unpack_bytes(path, Packed(draft, *at), file)
            except Damaged:
                raise _misread(storage, location) from None
        return _record(storage, writer, storage.keep(location), files, ranges, replicas)


def pack_rows(engine: Engine, writer: Writer, files: Sequence[DataFile], replicas: Replicas) -> DataFile:
    """Move Parquet files of one folder and with the same columns into a new pack of rows, and return it."""
    files = _in_reading_order(files)
    ranges, rows = [], 0
    for file in files:
        ranges.append((rows, file.rows))
        rows += file.rows
    with (
        engine.session() as session,
        _new_pack(session.storage, writer, files[0].folder, packs.OF_ROWS, replicas) as (location, path),
    ):
        storage = session.storage
        filled = [file for file in files if file.rows] or files[:1]
        selects = (f"FROM {source}" for source, _ in sources(filled, storage.fetch, False, False))
        session.rows(f"COPY ({' UNION ALL '.join(selects)}) TO {literal(str(path))} ({_PARQUET_OPTIONS})")
        draft = DataFile(location, "", 0, rows)
        moved = [file.at(Packed(draft, *at)) for file, at in zip(files, ranges, strict=True) if file.rows]
        if moved and _summaries(session, moved, lambda _: path) != _summaries(session, filled, storage.fetch):
            raise _misread(storage, location)
        return _record(storage, writer, storage.keep(location, rows), files, ranges, replicas)


def with_same_columns(engine: Engine, files: Sequence[DataFile]) -> list[list[DataFile]]:
    """Split Parquet files by the columns that they really have, which may be more than their units'."""
    with engine.session() as session:
        paths = {stored: session.storage.fetch(stored) for stored in {file.stored for file in files}}
        described = session.rows(f"""
            SELECT file_name, list((name, type, num_children, converted_type, scale, precision, logical_type)
                                   ORDER BY column_id)::VARCHAR
            FROM parquet_schema([{", ".join(map(path_literal, paths.values()))}]) GROUP BY file_name""")
    columns = {Path(name).name: text for name, text in described}
    groups: dict[str, list[DataFile]] = {}
    for file in files:
        groups.setdefault(columns[paths[file.stored].name], []).append(file)
    return list(groups.values())


def _misread(storage: Storage, location: str) -> StorageError:
    return StorageError(
        f"{storage.url(location)} does not read back as it was written, so it was not kept. "
        "Nothing is lost; check the disk and run again."
    )


def _in_reading_order(files: Sequence[DataFile]) -> list[DataFile]:
    """Return the files in the order in which `sources` gives their rows."""
    order = {pack: n for n, pack in enumerate(dict.fromkeys(file.stored for file in files if file.rows))}
    return sorted(
        files,
        key=lambda file: (order.get(file.stored, 0), file.packed.start) if file.packed else (len(order), 0),
    )


def _summaries(session: Session, files: Sequence[DataFile], fetch: Fetch) -> object:
    """Return how many rows each file has, and a hash of them."""
    names = [name for name, _ in session.schema(f"FROM {read_parquet([fetch(files[0].stored)])}")]
    selects = (
        f"SELECT {index} AS file, hash({idents(names)}) AS cells FROM {source}"
        for source, index in sources(files, fetch, True, "file_index" in map(str.lower, names))
    )
    rows = " UNION ALL ".join(selects)
    return session.rows(f"SELECT file, count(*), sum(cells) FROM ({rows}) GROUP BY file ORDER BY file")


@contextmanager
def _new_pack(
    storage: Storage, writer: Writer, folder: str, suffix: str, replicas: Replicas
) -> Iterator[tuple[str, Path]]:
    """Yield a location that the catalog knows to be unfinished, and the local path to write."""
    location, path = storage.reserve(folder, suffix)
    copies = replica_locations(replicas, location)
    writer.transact(lambda connection: packed_files.announce(connection, location, copies, utc_now()))
    try:
        yield location, path
    finally:
        if not storage.is_on_disk:  # There it is a draft in the cache, which `gc` would not find.
            with suppress(OSError):
                path.unlink(missing_ok=True)


def _record(
    storage: Storage,
    writer: Writer,
    pack: DataFile,
    files: Sequence[DataFile],
    ranges: Sequence[tuple[int, int]],
    replicas: Replicas,
) -> DataFile:
    for url, _ in replicas:
        storage.replicate(pack, url)
    moved = {file.location: Packed(pack, *at) for file, at in zip(files, ranges, strict=True)}
    writer.transact(lambda connection: packed_files.record(connection, pack, moved, utc_now()))
    return pack
