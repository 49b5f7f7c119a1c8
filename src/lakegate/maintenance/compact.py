"""`compact`: joining small files, and compressing deliveries' bytes."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from lakegate.catalog import Writer, retention
from lakegate.engine import Engine
from lakegate.errors import DamagedError, counted
from lakegate.maintenance.pack_plan import Job, plan_packs
from lakegate.maintenance.packing import pack_bytes, pack_rows, with_same_columns
from lakegate.pipeline.context import Context
from lakegate.storage import Storage
from lakegate.storage.files import for_each
from lakegate.units import Changes, DataFile, Event


@dataclass(frozen=True)
class Compacted:
    """What `compact` did, or would do."""

    dry_run: bool
    files: int
    """How many stored files were replaced. They last for `retain`, and then `gc` deletes them."""
    size: int
    """Of those files, in bytes."""
    packs: int
    """How many files were written in their place."""
    packed_size: int | None
    """Of those, in bytes. None in a dry run."""
    damaged: tuple[str, ...] = ()
    """The locations that were left out because they are missing or damaged."""


def compact(context: Context, dry_run: bool) -> Compacted:
    """Write each pack and record it in a transaction of its own, so that an interruption keeps those done."""
    if dry_run or not context.catalog.database.exists():  # Taking the lease would create a catalog.
        with context.catalog.read() as state:
            jobs = plan_packs(state)
        replaced = [file for job in jobs for file in job.replaced]
        return Compacted(dry_run, len(replaced), _size(replaced), len(jobs), None if dry_run else 0)
    replaced, written = [], []
    damaged: set[str] = set()
    with context.catalog.write() as writer:
        with context.catalog.read() as state:
            engine, jobs = context.engine(state), plan_packs(state)
        done = 0
        with closing(engine):
            while jobs:
                if context.progress:
                    context.progress("compacting", done, done + len(jobs))
                job = jobs.pop(0)
                if found := _damaged(engine.storage, job.files):
                    damaged |= found
                    with context.catalog.read() as state:
                        jobs = plan_packs(state, damaged)
                    continue
                for files, pack in _write(engine, writer, job):
                    replaced += {file.stored for file in files}
                    written.append(pack)
                done += 1
        if damaged:
            with context.catalog.read() as state:  # What nothing needs is no loss.
                damaged &= retention.referenced_files(state).needed.keys()
        if written:
            summary = f"{counted(len(replaced), 'file')} into {len(written):,}"
            writer.commit(Changes("compact", events=[Event("compacted", summary)]))
    return Compacted(
        False, len(replaced), _size(replaced), len(written), _size(written), tuple(sorted(damaged))
    )


def _write(engine: Engine, writer: Writer, job: Job) -> Iterator[tuple[list[DataFile], DataFile]]:
    """Yield the files that were moved, with their pack."""
    if not job.group.rows:
        yield job.files, pack_bytes(engine.storage, writer, job.files, job.group.replicas)
        return
    groups = with_same_columns(engine, job.files)
    for files in groups:
        if len(groups) == 1 or len({file.stored for file in files}) > 1:
            yield files, pack_rows(engine, writer, files, job.group.replicas)


def _damaged(storage: Storage, files: Sequence[DataFile]) -> set[str]:
    """Prove the files side by side, and return the locations that are missing or damaged."""
    found = set()

    def prove(file: DataFile) -> None:
        try:
            storage.pinned().prove(file)
        except DamagedError as error:
            found.add(error.location or file.location)

    for_each(prove, list({file.stored for file in files}))
    return found


def _size(files: Sequence[DataFile]) -> int:
    return sum(file.size for file in files)
