"""PyIceberg's files, read and written through the lake's stores: the same credentials, and synced to disk."""

import io
from pathlib import Path
from typing import Self

from pyiceberg.io import FileIO, InputFile, InputStream, OutputFile, OutputStream

from lakegate.storage.stores import Store, open_store


class StoreIO(FileIO):
    def new_input(self, location: str) -> "_File":
        return _File(location)

    def new_output(self, location: str) -> "_File":
        return _File(location)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        file = _File(location if isinstance(location, str) else location.location)
        file.store.delete(file.key)


class _File(InputFile, OutputFile):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        folder, _, self.key = (location if "://" in location else Path(location).as_posix()).rpartition("/")
        self.store = open_store(folder, Path())

    def __len__(self) -> int:
        return self.store.get(self.key).stat().st_size

    def exists(self) -> bool:
        try:
            return self.store.get(self.key).exists()
        except FileNotFoundError:
            return False

    def open(self, seekable: bool = True) -> InputStream:
        return self.store.get(self.key).open("rb")

    def create(self, overwrite: bool = False) -> OutputStream:
        return _Draft(self.store, self.key)

    def to_input_file(self) -> Self:
        return self


class _Draft(io.BufferedWriter):
    def __init__(self, store: Store, key: str) -> None:
        super().__init__(io.FileIO(store.draft(key), "wb"))
        self._store, self._key = store, key

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._store.put(self._key)


OWN_IO = {"py-io-impl": f"{__name__}.{StoreIO.__name__}"}
"""The properties that make PyIceberg use it."""
