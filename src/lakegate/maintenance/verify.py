"""`verify`: the catalog against storage, and the tables against a build from scratch."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from lakegate.catalog import packed_files, retention
from lakegate.catalog.retention import ReferencedFiles
from lakegate.errors import counted
from lakegate.maintenance.orphans import find_orphans, mismatch
from lakegate.pipeline.context import Context
from lakegate.storage import Storage
from lakegate.storage.files import is_derived
from lakegate.storage.packs import is_pack
from lakegate.units import Batch, DataFile

_READERS = 4


@dataclass(frozen=True)
class Remark:
    """One thing that `verify` found."""

    kind: Literal[
        "catalog",
        "file",
        "counts",
        "differs",
        "unstable",
        "not_local",
        "not_compared",
        "read_differently",
        "unknown",
    ]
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


def verify(context: Context, rebuild: bool, repair: bool = False) -> Verification:
    if repair:
        _repair(context)
    # Listed before the catalog is read, so that what a writer commits meanwhile is not taken for an orphan.
    stored = context.catalog.storage.stored()
    with context.catalog.read() as state:
        storage, commit, referenced = state.storage, state.commit, retention.referenced_files(state)
        batches = state.batches()
    files, subjects = referenced.needed, _subjects(referenced, batches)
    faults = _faults(context, storage, files.values())
    problems = [
        _file_remark(storage, file, subjects.get(file.location, "the record of a check"), by_url)
        for file, by_url in faults.items()
    ]
    problems += _miscounts(batches)
    if (problems or not referenced.units) and (problem := mismatch(storage, referenced, stored)):
        problems.insert(0, Remark("catalog", context.catalog.database.name, problem))
    orphans = find_orphans(storage, referenced, stored)
    notes = [_unknown_remark(orphans.unknown)] if orphans.unknown and referenced.units else []
    tables: list[str] = []
    if rebuild and any(_sound_copy(storage, file, by_url) is None for file, by_url in faults.items()):
        notes.append(Remark("not_compared", "every table", "Restore the files first."))
    elif rebuild:
        from lakegate.maintenance.rebuild import compare_with_rebuild

        with context.workspace(scratch=True) as workspace, workspace.plan("verify") as plan:
            for found in compare_with_rebuild(plan):
                if found.kind == "same":
                    tables.append(found.subject)
                else:
                    (problems if found.is_fault else notes).append(
                        Remark(found.kind, found.subject, found.message)
                    )
    unneeded = (referenced.files.keys() & stored.keys()) - files.keys() - referenced.pinned
    collectable = len(orphans.deletable) + sum(not referenced.files[name].packed for name in unneeded)
    return Verification(
        not problems, commit, len(files), collectable, tuple(tables), tuple(problems), tuple(notes)
    )


def _repair(context: Context) -> None:
    from lakegate.maintenance.shared_files import salvage
    from lakegate.pipeline.repair import Repairs

    with context.catalog.read() as state:
        storage, files = state.storage, retention.referenced_files(state).needed
    if lost := [file.location for file in _faults(context, storage, files.values()) if storage.is_lost(file)]:
        with context.workspace() as workspace:
            if workspace.writer:
                salvage(context.catalog, workspace.writer, lost)
            repairs = Repairs(workspace, lost)
            repairs.around(lambda: None)
            repairs.finish()


def _subjects(referenced: ReferencedFiles, batches: Iterable[Batch]) -> dict[str, str]:
    """Return, by location, what a person would call a file."""
    refs = {batch.id: batch.ref for batch in batches}
    of_batches = {
        location: min(refs.get(id, id) for id in ids) for location, ids in referenced.of_batches.items()
    }
    names = of_batches | {unit.file.location: refs.get(unit.id, unit.ref) for unit in referenced.units}
    names |= dict.fromkeys(referenced.erasure_keys, "the key to the erasures")
    in_packs: dict[str, set[str]] = {}
    for location, file in referenced.files.items():
        if file.packed and location in names:
            in_packs.setdefault(file.stored.location, set()).add(names[location])
    return names | {
        pack: min(held) + (f" and {len(held) - 1:,} more" if len(held) > 1 else "")
        for pack, held in in_packs.items()
    }


def _faults(
    context: Context, storage: Storage, files: Collection[DataFile]
) -> dict[DataFile, dict[str, str]]:
    """Return, for each file with a bad copy, what is wrong at each such URL."""

    def inspect(file: DataFile) -> dict[str, str]:
        copies = [file.location, *(replica.url for replica in storage.replicas.get(file.location, ()))]
        return {storage.url(copy): fault for copy in copies if (fault := storage.inspect(copy, file))}

    faults = {}
    with ThreadPoolExecutor(_READERS) as pool:
        for done, (file, by_url) in enumerate(zip(files, pool.map(inspect, files), strict=True)):
            if context.progress:
                context.progress("checking files", done, len(files))
            if by_url:
                faults[file] = by_url
    if not faults:
        return {}
    with context.catalog.read() as state:  # No lock is held, so `gc` may have been at work.
        locations = [file.location for file in faults]
        gone = {*retention.gone_files(state, locations), *packed_files.places(state.connection, locations)}
    return {file: by_url for file, by_url in faults.items() if file.location not in gone}


def _sound_copy(storage: Storage, file: DataFile, faults: dict[str, str]) -> str | None:
    return next((copy.url for copy in storage.locations(file) if storage.url(copy.url) not in faults), None)


def _file_remark(storage: Storage, file: DataFile, subject: str, faults: dict[str, str]) -> Remark:
    cure = "Restore it from a backup"
    if sound := _sound_copy(storage, file, faults):
        cure = f"Copy {sound}, which is sound, in its place"
    elif is_derived(file.location):
        cure += ", or have `lakegate verify --repair` rebuild it"
    elif is_pack(file.location):
        cure += ", or have `lakegate verify --repair` save the deliveries in it that are sound"
    problems = "; ".join(f"{url} {fault}" for url, fault in faults.items())
    return Remark("file", subject, f"{problems}. {cure}; its SHA-256 is {file.sha256}.")


def _miscounts(batches: Iterable[Batch]) -> Iterator[Remark]:
    for batch in batches:
        result = batch.gate_result
        accepted = sum(unit.file.rows for unit in batch.units)
        quarantined = result.quarantine.rows if result.quarantine else 0
        on_record = (result.received, result.accepted, result.quarantined)
        if on_record != (accepted + quarantined, accepted, quarantined):
            yield Remark(
                "counts",
                batch.ref,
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
