"""Files in storage that the catalog does not name: which are litter, and which may be someone's only copy."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from lakegate.catalog.retention import Holdings
from lakegate.errors import StorageError, counted
from lakegate.storage import Storage, checksum
from lakegate.units import DataFile

# Nothing deeper: that would be a replica, an export or another lake that someone has put inside this one.
_OUR_LOCATION = re.compile(r"([^/]+/){1,2}[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.\w+)?")
_MOST_COMPARED = 20  # A copy that was cut short is soon made again, so its whole is among the latest.


@dataclass(frozen=True)
class Strays:
    litter: tuple[str, ...]
    """Safe to delete."""
    unknown: tuple[str, ...]
    """Never deleted."""


def mismatch(storage: Storage, held: Holdings, stored: Collection[str]) -> str | None:
    """Why this catalog cannot be the one that goes with this storage, if that is plain."""
    where = storage.store.url("")
    if not held.units and stored:
        return (
            f"The catalog is empty or missing, but {where} holds {counted(len(stored), 'file')}. "
            "Restore the catalog or correct `catalog`; if a first run was cut short, run again."
        )
    originals = [unit.file.location for unit in held.originals]
    absent = [each for each in originals if each not in stored and each not in storage.replicas]
    if len(absent) * 2 > len(originals):
        return (
            f"{where} lacks {len(absent):,} of the {counted(len(originals), 'file')} once received, "
            "so the two may belong to different lakes. Correct `storage` or `catalog`, or restore the files."
        )
    return None


def sort_strays(storage: Storage, held: Holdings, stored: Mapping[str, int]) -> Strays:
    strays = sorted(stored.keys() - held.locations)
    ours = [each for each in strays if _OUR_LOCATION.fullmatch(each)]
    originals = [unit.file for unit in held.originals]
    received = [each for each in ours if not each.startswith("data/")]
    litter = {each for each in received if _is_spare(storage, each, stored[each], originals)}
    # Deliveries that this catalog never saw suggest a newer or another one, whose tables may be here too.
    is_alone = len(litter) == len(received)
    litter |= {each for each in ours if each.startswith("data/") and (is_alone or each in held.collected)}
    return Strays(tuple(sorted(litter)), tuple(each for each in strays if each not in litter))


def _is_spare(storage: Storage, location: str, size: int, originals: Sequence[DataFile]) -> bool:
    """Whether every byte of it is in a recorded file that is sound."""
    if not size:
        return True
    folder = location.rpartition("/")[0] + "/"
    peers = [file for file in originals if file.location.startswith(folder)]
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
