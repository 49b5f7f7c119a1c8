"""`verify`: the catalog against storage, and the tables against a build from scratch."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from lakegate.catalog import retention
from lakegate.catalog.retention import Holdings
from lakegate.errors import counted
from lakegate.maintenance.orphans import mismatch, sort_strays
from lakegate.pipeline.context import Context
from lakegate.pipeline.survey import SETTLED
from lakegate.storage import Storage
from lakegate.units import DataFile, Delivery, Head

_READERS = 4


@dataclass(frozen=True)
class Remark:
    """One thing that `verify` found."""

    kind: Literal["catalog", "file", "counts", "differs", "unstable", "not_local", "not_compared", "unknown"]
    subject: str
    """A delivery, a table or a location."""
    message: str
    """What was found, and what to do next."""


@dataclass(frozen=True)
class Verification:
    """The result of `verify`."""

    ok: bool
    commit: int
    files: int
    """How many were checked, each in all its locations."""
    collectable: int
    """How many more files are in storage that nothing names; `gc` deletes them."""
    tables: tuple[str, ...]
    """Those that equal a build from scratch."""
    problems: tuple[Remark, ...]
    notes: tuple[Remark, ...]
    """Worth knowing, but no fault in the lake."""


def verify(context: Context, rebuild: bool) -> Verification:
    # Listed before the catalog is read, so that what a writer commits meanwhile is not taken for a stray.
    with context.catalog.read() as snapshot:
        stored = context.storage(snapshot).stored()
    with context.catalog.read() as snapshot:
        storage, held, head = context.storage(snapshot), retention.holdings(snapshot), snapshot.head()
        is_settled = snapshot.note(SETTLED) == context.project.fingerprint
    files = _subjects(held, head)
    faults = _faults(context, storage, files)
    problems = [_file_remark(storage, file, files[file], found) for file, found in faults.items()]
    problems += _miscounts(head.deliveries.values())
    if (problems or not held.units) and (problem := mismatch(storage, held, stored)):
        problems.insert(0, Remark("catalog", context.catalog.database.name, problem))
    strays = sort_strays(storage, held, stored)
    notes = [_unknown_remark(strays.unknown)] if strays.unknown and held.units else []
    tables: list[str] = []
    if rebuild and any(_sound_copy(storage, file, found) is None for file, found in faults.items()):
        notes.append(Remark("not_compared", "every table", "Restore the files first."))
    elif rebuild:
        from lakegate.maintenance.rebuild import compare_with_rebuild

        with context.workspace(scratch=True) as workspace:
            for each in compare_with_rebuild(workspace, head, is_settled):
                if each.kind == "same":
                    tables.append(each.table)
                else:
                    (problems if each.is_fault else notes).append(Remark(each.kind, each.table, each.message))
    return Verification(
        not problems,
        head.commit,
        len(files),
        len(strays.litter),
        tuple(tables),
        tuple(problems),
        tuple(notes),
    )


def _subjects(held: Holdings, head: Head) -> dict[DataFile, str]:
    """Each file, with what a person would call it."""
    named = {
        unit.file: unit.dataset if unit.partition is None else f"{unit.dataset}@{unit.partition}"
        for unit in (*held.units, *(unit for table in head.tables.values() for unit in table.units))
    }
    return held.records | named | {each.stored: each.ref for each in head.deliveries.values()}


def _faults(context: Context, storage: Storage, files: dict[DataFile, str]) -> dict[DataFile, dict[str, str]]:
    """For each file with a bad copy: what is wrong at each such URL."""

    def inspect(file: DataFile) -> dict[str, str]:
        copies = [file.location, *(each.url for each in storage.replicas.get(file.location, ()))]
        return {storage.url(each): fault for each in copies if (fault := storage.inspect(each, file))}

    faults = {}
    with ThreadPoolExecutor(_READERS) as pool:
        for done, (file, found) in enumerate(zip(files, pool.map(inspect, files), strict=True)):
            if context.progress:
                context.progress("checking files", done, len(files))
            if found:
                faults[file] = found
    if not faults:
        return {}
    with context.catalog.read() as snapshot:  # No lock is held, so `gc` may have been at work.
        still = _subjects(retention.holdings(snapshot), snapshot.head())
    return {file: found for file, found in faults.items() if file in still}


def _sound_copy(storage: Storage, file: DataFile, faults: dict[str, str]) -> str | None:
    return next((each.url for each in storage.locations(file) if storage.url(each.url) not in faults), None)


def _file_remark(storage: Storage, file: DataFile, subject: str, faults: dict[str, str]) -> Remark:
    sound = _sound_copy(storage, file, faults)
    cure = f"Copy {sound}, which is sound, in its place" if sound else "Restore it from a backup"
    found = "; ".join(f"{url} {fault}" for url, fault in faults.items())
    return Remark("file", subject, f"{found}. {cure}; its SHA-256 is {file.sha256}.")


def _miscounts(deliveries: Iterable[Delivery]) -> Iterator[Remark]:
    for delivery in deliveries:
        if not (output := delivery.gated):
            continue
        accepted = sum(part.file.rows for part in output.parts)
        quarantined = output.quarantine.rows if output.quarantine else 0
        on_record = (output.received, output.accepted, output.quarantined)
        if on_record != (accepted + quarantined, accepted, quarantined):
            yield Remark(
                "counts",
                delivery.ref,
                "The catalog counts {:,} received, {:,} accepted and {:,} quarantined, ".format(*on_record)
                + f"but its files hold {accepted:,} accepted and {quarantined:,} quarantined. "
                "Restore the catalog from a backup, or recall the delivery and send it again.",
            )


def _unknown_remark(locations: tuple[str, ...]) -> Remark:
    return Remark(
        "unknown",
        locations[-1],
        f"The catalog does not name {counted(len(locations), 'file')} like this, which `gc` leaves alone. "
        "`lakegate gc --dry-run` lists them.",
    )
