"""Noticing that derived files have gone from a disk. An idle run asks too, so this imports little."""

from collections.abc import Collection

from lakegate.catalog import LakeState, packed_files, retention
from lakegate.storage import packs


def changed_folders(state: LakeState) -> dict[str, str]:
    """Return the present stamp of each folder that has changed since it was last known to lack no file."""
    if not state.storage.is_on_disk:
        return {}
    recorded = retention.folder_stamps(state)
    stamps = dict.fromkeys(recorded, "absent") | state.storage.folder_stamps()
    return {folder: stamp for folder, stamp in stamps.items() if stamp != recorded.get(folder)}


def find_lost_files(state: LakeState) -> set[str]:
    """Return the locations that the changed folders lack."""
    expected = retention.files_in_folders(state, changed_folders(state))
    return lost_with(state, [file.location for file in expected if state.storage.is_lost(file, deep=False)])


def lost_with(state: LakeState, locations: Collection[str]) -> set[str]:
    """Return the locations of lost files, but in the place of a pack those that are lost with it."""
    lost_packs = set(filter(packs.is_pack, locations))
    return (set(locations) - lost_packs) | {
        file.location
        for file in packed_files.contents(state.connection, lost_packs)
        if packs.holds_rows(file.stored.location) or state.storage.is_lost(file)
    }
