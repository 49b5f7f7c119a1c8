"""Files that people upload, kept from their preview until the decision."""

import os
import secrets
import shutil
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from lakegate import LakegateError, StorageError, UsageError
from lakegate.storage.scratch import scratch_folder

LARGEST_UPLOAD = 100_000_000
_MOST_KEPT = 8
_LONGEST_NAME = 200
"""In bytes, as file systems count."""


class Uploads:
    """They may hold masked values, so they lie in files with no name, which not even a kill leaves behind."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[str, IO[bytes]]] = {}
        """By key, oldest first, each with its name."""
        self._lock = threading.Lock()

    def keep(self, upload: FileStorage) -> str:
        """Return the key of a new upload. It may push out the oldest."""
        with _translating_errors():
            copy = TemporaryFile()  # noqa: SIM115 - `drop` closes it.
            upload.save(copy)
            copy.flush()
        if not copy.tell():
            copy.close()
            raise UsageError("No file was chosen, or it is empty. Go back and choose one.")
        name = _safe_name(upload.filename or "")
        with self._lock:
            self._files[key := secrets.token_urlsafe()] = (name, copy)
            outdated = list(self._files)[:-_MOST_KEPT]
        for old in outdated:
            self.drop(old)
        return key

    def name(self, key: str) -> str | None:
        return self._files.get(key, (None,))[0]

    def drop(self, key: str) -> None:
        with self._lock:
            if key in self._files:
                self._files.pop(key)[1].close()

    @contextmanager
    def as_path(self, key: str) -> Iterator[Path]:
        """Yield a copy under the upload's name. Errors about it name no folder of this machine."""
        with scratch_folder() as folder:
            with self._lock, _translating_errors():
                if key not in self._files:
                    raise UsageError(
                        "The uploaded file is no longer here, as after a restart. Upload it again."
                    )
                name, kept = self._files[key]
                kept.seek(0)
                with Path(folder, name).open("wb") as copy:
                    shutil.copyfileobj(kept, copy)
            try:
                yield Path(folder, name)
            except LakegateError as error:
                error.args = (str(error).replace(f"{folder}{os.sep}", ""),)
                raise


def _safe_name(sent: str) -> str:
    """Return a name that leads to no other folder, and keeps its suffix and the letters of any script."""
    if sent.isascii():
        name = secure_filename(sent)
    else:
        name = "".join(
            sign if sign in ".-" or unicodedata.category(sign)[0] in "LMN" else "_" for sign in sent
        )
    return name.encode()[-_LONGEST_NAME:].decode(errors="ignore").lstrip(".") or "upload"


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"The upload cannot be kept in the server's temporary folder: {error.strerror}. "
            "Free some space there, and upload it again."
        ) from error
