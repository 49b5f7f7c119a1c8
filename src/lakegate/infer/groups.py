"""Sorting files into feeds by their names."""

import glob
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path, PurePosixPath

from lakegate.errors import UsageError
from lakegate.readers import snake_case
from lakegate.storage.inbox import FolderInbox

_ENDING = re.compile(
    r"(?i)(\.(csv|tsv|psv|tab|txt|dat|jsonl?|ndjson|xml|parquet|pq|avro|orc|xls[xmb]?|ods"
    r"|gz|zst|zstd|zip|bz2|xz))+$"
)
PGP_ADVICE = "Draft from decrypted copies; then set `pgp`, and have `files` take the encrypted ones."
MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TOKEN = rf"(?<![^\W_])(?:{MONTH}|[qvw]\d+|{UUID}|\(\d+\)|\d+(?:T\d+)?Z?)(?![^\W_])"
_VARYING = re.compile(rf"(?i){_TOKEN}(?:[-_.: T]{{0,2}}(?:{_TOKEN}))*|\d+(?:[-_.:T]\d+)*Z?$")
PLAIN_FOLDERS = {"data", "deliveries", "drop", "exports", "files", "in", "inbox", "incoming", "input", "raw"}
_NOT_DATA = re.compile(r"(?i)^(lake|models)/|(^|/)(readme|license|licence|notice|requirements)\.txt$")
_STAMPS = {
    r"\d{8}T\d{6}": ["%Y%m%dT%H%M%S"],
    r"\d{4}-\d\d-\d\d": ["%Y-%m-%d"],
    r"\d{4}_\d\d_\d\d": ["%Y_%m_%d"],
    r"\d\d-\d\d-\d{4}": ["%m-%d-%Y", "%d-%m-%Y"],
    r"\d{8}": ["%Y%m%d"],
    r"\d{4}-\d\d": ["%Y-%m"],
}


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    globs: list[str]
    files: list[Path]
    """Oldest first, as far as their names tell."""
    as_of: str | None
    """SQL that finds the time in their names."""


@dataclass(frozen=True, slots=True)
class Stamp:
    """How some files' names give their times."""

    pattern: str
    format: str
    times: dict[Path, datetime] = field(default_factory=dict)

    @property
    def sql(self) -> str:
        return f"strptime(regexp_extract(_file, '{self.pattern}'), '{self.format}')"

    def time_in(self, name: str) -> datetime | None:
        try:
            time = datetime.strptime(re.findall(self.pattern, name)[0], self.format)
        except (IndexError, ValueError):
            return None
        return time if 1900 < time.year < 2100 else None


def data_files(root: Path, given: Sequence[Path]) -> list[Path]:
    """Return the given files, and the data files in the given folders."""
    return list(dict.fromkeys(file for path in given for file in _data_files(root, path)))


def group_files(root: Path, given: Sequence[Path], left_out: Collection[Path] = ()) -> list[Group]:
    """Return one group for each feed that the given files and folders suggest. No glob takes `left_out`."""
    files = data_files(root, given)
    members: dict[str, list[Path]] = {}
    for file in files:
        if file not in left_out:
            members.setdefault(feed_name(root, file), []).append(file)
    groups = []
    for name, paths in sorted(members.items()):
        stamp = stamp_in({file: file.name for file in paths})
        globs = globs_for(root, _numbered_order(paths), set(files).difference(paths))
        groups.append(Group(name, globs, oldest_first(paths), stamp.sql if stamp else None))
    return groups


def _data_files(root: Path, given: Path) -> list[Path]:
    path = Path(os.path.abspath(given))
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UsageError(f"There is no file or folder {given}.")
    present = files_in(path)
    files = [file for file in present if _ENDING.search(file.name)]
    files = [file for file in files if not _NOT_DATA.search(project_path(root, file))]
    if not files and any(map(is_encrypted, present)):
        raise UsageError(f"{given} holds only encrypted files. {PGP_ADVICE}")
    if not files:
        raise UsageError(
            f"{given} holds no CSV, Excel, JSON, XML, Parquet, Avro or ORC files. Name the files themselves."
        )
    return files


def files_in(folder: Path) -> list[Path]:
    names = sorted(offer.name for offer in FolderInbox(folder, "**/*").offers() if not offer.is_temporary)
    return [folder / name for name in names]


def is_encrypted(file: Path) -> bool:
    """Whether its name says so. An `.asc` beside the file that it is named for is only a signature."""
    is_armoured = (
        file.suffix.lower() == ".asc" and _ENDING.search(file.stem) and not file.with_suffix("").exists()
    )
    return file.suffix.lower() in (".gpg", ".pgp") or bool(is_armoured)


def project_path(root: Path, file: Path) -> str:
    """Return a path relative to the project if it lies inside, so that the folder can be moved."""
    base = Path(os.path.abspath(root))
    return (file.relative_to(base) if file.is_relative_to(base) else file).as_posix()


def feed_name(root: Path, file: Path) -> str:
    parents = list(PurePosixPath(project_path(root, file)).parents)[:4]
    folders = (folder.name for folder in parents if folder.name.lower() not in PLAIN_FOLDERS)
    names = (name_stem(file.name), *map(_unvarying, folders))
    name = next(filter(None, names), "files")
    return f"feed_{name}" if name[0].isdigit() else name


def free_name(wanted: str, is_taken: Callable[[str], bool]) -> str:
    names = (f"{wanted}_{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if not is_taken(name))


def name_stem(name: str) -> str:
    """Return a file's name in snake_case, without its ending, numbers and dates."""
    return _unvarying(split_ending(name)[0])


def _unvarying(name: str) -> str:
    return re.sub(r"\W", "", snake_case(_VARYING.sub(" ", name)))


def split_ending(name: str) -> tuple[str, str]:
    ending = _ENDING.search(name)
    cut = ending.start() if ending else len(name) - len(PurePosixPath(name).suffix)
    return name[:cut], name[cut:]


def globs_for(root: Path, files: Sequence[Path], other_files: Collection[Path]) -> list[str]:
    """Return a glob for each shape of name, as wide as it can be without taking another feed's files."""
    wanted, others = ([project_path(root, file) for file in paths] for paths in (files, other_files))
    shapes: dict[tuple[int, str], list[PurePosixPath]] = {}
    for path in map(PurePosixPath, wanted):
        shapes.setdefault((len(path.parts), name_glob(path.name, "*")), []).append(path)
    globs: list[str] = []
    for paths in shapes.values():
        levels = zip(*(path.parent.parts for path in paths), strict=True)
        folder = [glob.escape(level[0]) if len(set(level)) == 1 else "*" for level in levels]
        widest_first = [
            {str(PurePosixPath(*folder, name_glob(paths[0].name, "*")))},
            {str(PurePosixPath(*folder, name_glob(path.name, "[0-9]*"))) for path in paths},
        ]
        fitting = (choice for choice in widest_first if takes_only(choice, list(map(str, paths)), others))
        globs += sorted(next(fitting, {glob.escape(str(path)) for path in paths}))
    return globs


def name_glob(name: str, wildcard: str) -> str:
    stem, ending = split_ending(name)
    return glob.escape(_VARYING.sub("\0", stem) + ending).replace("\0", wildcard)


def takes_only(globs: set[str], wanted: list[str], others: list[str]) -> bool:
    def takes(path: str) -> bool:
        return any(pattern.count("/") == path.count("/") and fnmatchcase(path, pattern) for pattern in globs)

    return all(map(takes, wanted)) and not any(map(takes, others))


def oldest_first(files: Sequence[Path]) -> list[Path]:
    """Return the files by the time in their names if all have one, and otherwise by their numbers."""
    stamp = stamp_in({file: file.name for file in files})
    return sorted(_numbered_order(files), key=stamp.times.__getitem__) if stamp else _numbered_order(files)


def _numbered_order(files: Sequence[Path]) -> list[Path]:
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def stamp_in(names: Mapping[Path, str]) -> Stamp | None:
    """Return the one way in which all these files' names give a time, if there is one."""
    for pattern, formats in _STAMPS.items():
        stamps = []
        for stamp in (Stamp(pattern, time_format) for time_format in formats):
            times = {file: time for file, name in names.items() if (time := stamp.time_in(name))}
            stamps += [replace(stamp, times=times)] if len(times) == len(names) else []
        if len(stamps) == 1:
            return stamps[0]
    return None
