"""Choosing which files go into which packs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from lakegate.catalog import LakeState, details, packed_files, retention
from lakegate.catalog.packed_files import PackTotals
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
    """Return the packs worth writing, leaving out the files and packs at the `damaged` locations.

    It loads the files that are in no pack, and those of the packs that may be written again.
    """
    loose: dict[Group, list[list[DataFile]]] = {}
    for file, rows in _loose_files(state):
        if file.location not in damaged:
            loose.setdefault(Group(file.folder, replicas_of(state.storage, file), rows), []).append([file])
    dropped = packed_files.dropped_lengths(state.connection)
    wasteful: dict[Group, list[list[DataFile]]] = {}
    earlier: dict[str, list[PackTotals]] = {}
    for totals in packed_files.totals(state.connection):
        pack = totals.pack
        if pack.location in damaged:
            continue
        if dropped.get(pack.location, 0) > _MOST_DROPPED * (pack.rows or pack.size):
            group, files = _contents(state, pack)
            wasteful.setdefault(group, []).append(files)
        else:
            earlier.setdefault(pack.folder, []).append(totals)
    jobs = []
    for group in dict.fromkeys([*loose, *wasteful]):
        parts = [*wasteful.get(group, ()), *loose.get(group, ())]
        parts[:0] = _taken_in(state, group, sum(map(_size, parts)), earlier.get(group.folder, ()))
        # A delivery is worth compressing even alone.
        if len(parts) > 1 or group in wasteful or not is_derived(group.folder):
            jobs += [Job(group, files) for files in _filled(group, parts)]
    return jobs


def _loose_files(state: LakeState) -> Iterator[tuple[DataFile, object]]:
    """Yield each file that could go into a pack, with what makes its rows alike; None to pack its bytes.

    Published files stay as they are, since people open them where they lie.
    """
    files = {
        file.location: file
        for file in retention.loose_files(state)
        if not packs.is_pack(file.location)
        and (file.location.startswith("raw/") or (is_derived(file.location) and file.size < SMALL_SIZE))
    }
    units = retention.units_in(state, list(filter(is_derived, files)))
    yield from ((files[location], rows) for location, rows in _alike(state, units).items())
    # What a branch has pinned may become a table's file later.
    of_tables = {unit.file.location for unit in units} | set(filter(is_derived, retention.branch_pins(state)))
    yield from ((file, None) for location, file in files.items() if location not in of_tables)


def _alike(state: LakeState, units: Sequence[Unit]) -> dict[str, object]:
    """Return, by location and in a scan's order, what these units' files share with those they can join.

    Files that only past commits need are left out, since `gc` will soon delete them. Current rows are
    kept apart from others, so that scans and exports can take a pack whole.
    """
    current = state.current_units([unit.id for unit in units])
    current.sort(key=lambda unit: (unit.partition or "", unit.layer or 0))
    published = retention.published_rows(state, [unit.id for unit in units if unit.batch])
    alike: dict[str, object] = {}
    for is_current, listed in ((True, current), (False, [unit for unit in units if unit.id in published])):
        for unit in listed:
            if all(name.lower() != ROW_NUMBER for name, _ in unit.schema):
                alike.setdefault(unit.file.location, (is_current, unit.kind == "changes", unit.schema))
    return alike


def _contents(state: LakeState, pack: DataFile) -> tuple[Group, list[DataFile]]:
    """Return a pack's group, and the files that it holds."""
    files, rows = packed_files.contents(state.connection, [pack.location]), None
    if packs.holds_rows(pack.location):
        units = retention.units_in(state, [file.location for file in files])
        rows = next(iter(_alike(state, units).values()), pack)
    return Group(pack.folder, replicas_of(state.storage, pack), rows), files


def _taken_in(
    state: LakeState, group: Group, size: int, earlier: Sequence[PackTotals]
) -> list[list[DataFile]]:
    """Return the files of each earlier pack to write again with `size` new bytes, largest first.

    A pack is taken in only if it is at most twice the size of what is being written. So a group has few
    packs that are not full, and each file is rewritten only a few times.
    """
    taken: list[list[DataFile]] = []
    for totals in sorted(earlier, key=lambda totals: totals.size):
        if totals.size <= 2 * size and totals.size < group.full_size / 2 and totals.files < _MOST_FILES / 2:
            its_group, files = _contents(state, totals.pack)
            if its_group == group:
                taken.insert(0, files)
                size += totals.size
    return taken


def _filled(group: Group, parts: Sequence[list[DataFile]]) -> list[list[DataFile]]:
    """Share the parts out among packs, each of which is filled before the next is begun."""
    is_raw = not is_derived(group.folder)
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
