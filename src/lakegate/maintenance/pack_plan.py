"""Choosing which files go into which packs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from lakegate.catalog import LakeState, details, packed_files, retention
from lakegate.catalog.retention import ReferencedFiles
from lakegate.engine.scan import ROW_NUMBER
from lakegate.maintenance.packing import Replicas, replicas_of
from lakegate.storage import packs
from lakegate.storage.files import is_derived
from lakegate.units import DataFile, Unit

SMALL_SIZE = 4 << 20
"""A derived file of this size or more is left as it is."""
# Before compression. A reader of a bucket downloads a whole pack, and most commands read some details.
ROWS_SIZE, BYTES_SIZE, DETAILS_SIZE = 32 << 20, 128 << 20, 16 << 20
_MOST_FILES = 5_000
_MOST_DROPPED = 0.25


@dataclass(frozen=True)
class Group:
    """What the files of one pack have in common."""

    folder: str
    replicas: Replicas
    rows: object = None
    """For Parquet files whose rows are joined: what makes them alike. None for bytes."""

    @property
    def full_size(self) -> int:
        if self.rows:
            return ROWS_SIZE
        return DETAILS_SIZE if self.folder == details.FOLDER else BYTES_SIZE


@dataclass(frozen=True)
class Job:
    """One pack to write."""

    group: Group
    files: list[DataFile]

    @property
    def replaced(self) -> set[DataFile]:
        """The stored files that it takes the place of."""
        return {file.stored for file in self.files}


def plan_packs(state: LakeState, damaged: Collection[str] = ()) -> list[Job]:
    """Return the packs worth writing, leaving out the files and packs at the `damaged` locations."""
    referenced = retention.referenced_files(state)
    alike = _units_alike(state, referenced)
    groups: dict[Group, list[DataFile]] = {}
    for file, rows in _loose_files(state, referenced, alike):
        if file.location not in damaged:
            groups.setdefault(Group(file.folder, replicas_of(state.storage, file), rows), []).append(file)
    contents: dict[DataFile, list[DataFile]] = {}
    for file in referenced.files.values():
        if file.packed and file.location not in damaged and file.stored.location not in damaged:
            contents.setdefault(file.stored, []).append(file)
    dropped = packed_files.dropped_lengths(state.connection)
    earlier: dict[Group, list[list[DataFile]]] = {}
    wasteful: dict[Group, list[list[DataFile]]] = {}
    for pack, files in contents.items():
        files.sort(key=lambda file: file.packed.start if file.packed else 0)
        has_rows = packs.holds_rows(pack.location)
        known = (alike[file.location] for file in files if file.location in alike)
        group = Group(pack.folder, replicas_of(state.storage, pack), next(known, pack) if has_rows else None)
        is_wasteful = dropped.get(pack.location, 0) > _MOST_DROPPED * (pack.rows if has_rows else pack.size)
        (wasteful if is_wasteful else earlier).setdefault(group, []).append(files)
    return [
        Job(group, files)
        for group in dict.fromkeys([*groups, *wasteful])
        for files in _packs_of(group, groups.get(group, []), wasteful.get(group, []), earlier.get(group, []))
    ]


def _units_alike(state: LakeState, referenced: ReferencedFiles) -> dict[str, object]:
    """Return, by location, what a table's file shares with those that it can be joined to.

    Files that only past commits need are left out, since `gc` will soon delete them. Current rows are
    kept apart from others, so that scans and exports can take a pack whole.
    """
    current = {unit.id: unit for table in state.shapes for unit in state.units(table)}
    accepted = (
        unit for unit in referenced.units if unit.batch and unit.file.location in referenced.of_batches
    )
    units: dict[str, Unit] = {unit.file.location: unit for unit in accepted}
    for unit in current.values():  # Last, and in a scan's order.
        units.pop(unit.file.location, None)
        units[unit.file.location] = unit
    return {
        location: (unit.id in current, unit.kind == "changes", unit.schema)
        for location, unit in units.items()
        if unit.kind not in ("bytes", "file")
        and location in referenced.files
        and all(name.lower() != ROW_NUMBER for name, _ in unit.schema)
    }


def _loose_files(
    state: LakeState, referenced: ReferencedFiles, alike: dict[str, object]
) -> Iterator[tuple[DataFile, object]]:
    """Yield each file that could go into a pack, with what makes its rows alike; None to pack its bytes.

    Published files stay as they are, since people open them where they lie.
    """
    received = (file.location for file in referenced.originals if file.location.startswith("raw/"))
    records = {*referenced.of_batches, *referenced.of_records} - retention.table_files(state)
    for location in dict.fromkeys([*alike, *received, *sorted(records)]):
        file = referenced.files.get(location)
        if file and not file.packed and (file.size < SMALL_SIZE or not is_derived(location)):
            yield file, alike.get(location)


def _packs_of(
    group: Group, loose: list[DataFile], wasteful: list[list[DataFile]], earlier: list[list[DataFile]]
) -> list[list[DataFile]]:
    """Return the files of each new pack.

    An earlier pack is taken in only if it is at most twice the size of what is being written. So a group
    has few packs that are not full, and each file is rewritten only a few times.
    """
    taken = list(wasteful)
    size = _size(loose) + sum(map(_size, taken))
    for files in sorted(earlier, key=_size):
        if _size(files) <= 2 * size and _size(files) < group.full_size / 2 and len(files) < _MOST_FILES / 2:
            taken.insert(0, files)
            size += _size(files)
    parts = [*taken, *([file] for file in loose)]
    is_raw = not is_derived(group.folder)
    if len(parts) == 1 and not (wasteful or is_raw):
        return []
    filled: list[list[DataFile]] = []
    room = 0
    for index, part in enumerate(parts):
        # A last file would be alone in its pack, so it overfills the one before.
        has_room = room > 0 and len(filled[-1]) < _MOST_FILES
        if not filled or not (has_room or (index == len(parts) - 1 and not is_raw)):
            filled.append([])
            room = group.full_size
        filled[-1] += part
        room -= _size(part)
    return filled


def _size(files: Sequence[DataFile]) -> int:
    return sum(file.size for file in files)
