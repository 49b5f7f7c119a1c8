"""Notes on the files that a draft does not read, but that a setting would take in."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from lakegate.errors import abridged, counted
from lakegate.infer.groups import PGP_ADVICE, files_in, is_encrypted, project_path

_DIGEST_LENGTHS = {"md5": 32, "sha256": 64}
_MOST_NAMED = 10


def left_out_notes(root: Path, given: Sequence[Path], data: Collection[Path]) -> Iterator[str]:
    present = {file for path in given if path.is_dir() for file in files_in(Path(os.path.abspath(path)))}
    encrypted = set(filter(is_encrypted, present.difference(data)))
    if folders := sorted({f"{project_path(root, file.parent)}/" for file in encrypted}):
        yield (
            f"The draft leaves out {counted(len(encrypted), 'encrypted file')} in "
            f"{abridged(folders, _MOST_NAMED)}. {PGP_ADVICE}"
        )
    described = encrypted.union(data)
    beside = Counter(file.suffix for file in present if file.with_suffix("") in described)
    for suffix, count in sorted(beside.items()):
        if length := _DIGEST_LENGTHS.get(digest := suffix[1:].lower().removesuffix("sum")):
            yield (
                f"The draft does not check {counted(count, f'{suffix} file')} beside the data. To do so, set "
                f"`control.sidecar` to `{{suffix: {suffix}, pattern: '(?P<{digest}>[0-9a-f]{{{length}}})'}}`."
            )
