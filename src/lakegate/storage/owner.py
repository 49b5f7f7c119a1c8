"""`owner.json`: which catalog a storage belongs to. A catalog cannot see what another one needs."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from lakegate.errors import StorageError
from lakegate.storage.files import OWNER_FILE, Storage


@dataclass(frozen=True)
class Owner:
    lake: str
    """The id in the owner's catalog."""
    address: str
    """Where that catalog is, which tells it from a copy made without `lakegate copy`."""
    successors: tuple[str, ...] = ()
    """The ids of copies that may still take over, since the owner has not written after they were made."""
    has_written: bool = True
    """False while it has only upgraded the lake, which a copy of the real owner may have done first."""


def claim(storage: Storage, writer: Owner) -> None:
    """Make the writer the storage's sole owner. Raises StorageError if it belongs to another lake."""
    stored = require_owner(storage, writer)
    owner = replace(stored, successors=()) if stored and _is_clone(storage, stored, writer) else writer
    if stored != owner:
        _write(storage, owner)


def reserve(storage: Storage, upgraded: Owner) -> None:
    """Name a catalog that has been upgraded, so that no copy of it can claim the storage first.

    A storage that cannot be written is left to the next writer.
    """
    with suppress(StorageError):
        if storage.read_text(OWNER_FILE) is None:
            _write(storage, replace(upgraded, has_written=False))


def awaits_claim(storage: Storage) -> bool:
    """Whether no owner has written to the storage yet. A damaged record is left for a writer to report."""
    if (text := storage.read_text(OWNER_FILE)) is None:
        return True
    owner = _parse(text)
    return owner is not None and not owner.has_written


def name_successor(storage: Storage, writer: Owner, successor: str) -> None:
    owner = require_owner(storage, writer) or writer
    _write(storage, replace(owner, successors=tuple({*owner.successors, successor})))


def require_owner(storage: Storage, writer: Owner, may_be_clone: bool = True) -> Owner | None:
    """Return the recorded owner, if any. Raises StorageError unless the writer is it or a successor."""
    if (text := storage.read_text(OWNER_FILE)) is None:
        return None
    way_out = f"If this catalog is now the only one in use there, delete {storage.url(OWNER_FILE)}."
    if (owner := _parse(text)) is None:
        raise StorageError(f"The record of who owns {storage.url('')} is damaged. {way_out}")
    has_taken_its_place = (
        storage.is_on_disk and owner.address == writer.address
    )  # The owner's catalog is gone.
    if writer.lake not in (owner.lake, *owner.successors) and not has_taken_its_place:
        raise StorageError(
            f"{storage.url('')} belongs to another catalog, so nothing was changed. Correct `catalog` or "
            f"`storage`; a copy that its original has overtaken must be made again. {way_out}"
        )
    if not may_be_clone and _is_clone(storage, owner, writer):
        raise StorageError(
            f"This catalog is a copy of the one that owns {storage.url('')}, and cannot tell which files "
            f"that one needs, so nothing was deleted. {way_out}"
        )
    return owner


def _is_clone(storage: Storage, owner: Owner, writer: Owner) -> bool:
    """Whether the writer has the owner's id at another address, and the owner may still be at its own."""
    if owner.lake != writer.lake or owner.address == writer.address:
        return False
    is_file = storage.is_on_disk and not owner.address.startswith("postgresql:")
    return not is_file or os.path.exists(os.path.join(os.path.realpath(storage.url("")), owner.address))


def _parse(text: str) -> Owner | None:
    """Return the owner that a record names, or None if the record is damaged."""
    try:
        recorded = json.loads(text)
        return Owner(
            recorded["lake"],
            recorded["address"],
            tuple(recorded["successors"]),
            recorded.get("has_written", True),
        )
    except (ValueError, TypeError, KeyError):
        return None


def _write(storage: Storage, owner: Owner) -> None:
    storage.write_text(OWNER_FILE, json.dumps(asdict(owner), indent=1) + "\n")
