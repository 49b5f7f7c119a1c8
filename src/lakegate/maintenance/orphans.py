"""Files in storage that the catalog does not name: which may go, and which may be someone's only copy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from lakegate.catalog.retention import ReferencedFiles
from lakegate.errors import StorageError, counted
from lakegate.storage import Storage, checksum
from lakegate.storage.files import GENERATED_NAME, is_derived
from lakegate.units import DataFile

_MOST_COMPARED = 20  # A copy that was cut short is soon made again, so its whole is among the latest.


@dataclass(frozen=True)
class Orphans:
    deletable: tuple[str, ...]
    unknown: tuple[str, ...]
    """Never deleted."""


def mismatch(storage: Storage, referenced: ReferencedFiles, stored: Collection[str]) -> str | None:
    """Return why this catalog cannot be the one that goes with this storage, if that is plain."""
    where = storage.store.url("")
    if not referenced.units and stored:
        return (
            f"The catalog is empty or missing, but {where} holds {counted(len(stored), 'file')}. "
            "Restore the catalog or correct `catalog`; if a first run was cut short, run again."
        )
    originals = [file.stored.location for file in referenced.originals]
    absent = [
        location for location in originals if location not in stored and location not in storage.replicas
    ]
    if len(absent) * 2 > len(originals):
        return (
            f"{where} lacks {len(absent):,} of the {counted(len(originals), 'file')} once received, "
            "so the two may belong to different lakes. Correct `storage` or `catalog`, or restore the files."
        )
    return None


def find_orphans(storage: Storage, referenced: ReferencedFiles, sizes: Mapping[str, int]) -> Orphans:
    """Find the stored files that the catalog does not name.

    An orphan is deletable only if Lakegate wrote it and it cannot be the only copy of a delivery.
    """
    orphans = sorted(sizes.keys() - referenced.files.keys() - referenced.pinned)
    written_by_lakegate = [location for location in orphans if GENERATED_NAME.fullmatch(location)]
    received, originals = (
        [location for location in written_by_lakegate if _may_be_received(location)],
        referenced.originals,
    )
    incomplete = incomplete_folders(storage, originals, sizes)
    deletable = {
        location
        for location in received
        if (location in referenced.gone and location.rpartition("/")[0] not in incomplete)
        or is_spare(storage, location, sizes[location], originals)
    }
    # Deliveries that this catalog never saw suggest a newer or another one, whose tables may be here too.
    is_alone = len(deletable) == len(received)
    deletable |= {
        location
        for location in written_by_lakegate
        if not _may_be_received(location) and (is_alone or location in referenced.gone)
    }
    return Orphans(
        tuple(sorted(deletable)), tuple(location for location in orphans if location not in deletable)
    )


def _may_be_received(location: str) -> bool:
    """Directly in `raw/` lies only the key of erasures, which is of no use unless a catalog names it."""
    return not is_derived(location) and location.rpartition("/")[0] != "raw"


def incomplete_folders(storage: Storage, files: Iterable[DataFile], sizes: Mapping[str, int]) -> set[str]:
    """Return the folders that lack one of these files. What else is there may be its only copy."""
    return {
        file.folder
        for file in {file.stored for file in files}
        if sizes.get(file.location) != file.size and file.location not in storage.replicas
    }


def is_spare(storage: Storage, location: str, size: int, originals: Sequence[DataFile]) -> bool:
    """Whether every byte of it is in a recorded file that is sound."""
    if not size:
        return True
    peers = [file for file in originals if file.folder == location.rpartition("/")[0]]
    try:
        sha256 = checksum(storage.store.get(location))
        same = [file for file in peers if file.sha256 == sha256]
        longer = [file for file in peers if file.size > size][-_MOST_COMPARED:]
        return any(
            checksum(storage.fetch(file), size) == sha256 and not storage.inspect(file.location, file)
            for file in same or longer
        )
    except (OSError, StorageError):
        return False
