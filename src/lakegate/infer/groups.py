"""Sorting files into feeds by their names."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from lakegate.errors import UsageError
from lakegate.readers import snake_case
from lakegate.storage.inbox import FolderInbox

_ENDING = re.compile(
    r"(?i)(\.(csv|tsv|psv|tab|txt|dat|jsonl?|ndjson|parquet|pq|xls[xmb]?|ods|gz|zst|zstd|zip|bz2|xz))+$"
)
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TOKEN = rf"(?<![^\W_])(?:{_MONTH}|[qvw]\d+|{_UUID}|\(\d+\)|\d+(?:T\d+)?Z?)(?![^\W_])"
_VARYING = re.compile(rf"(?i){_TOKEN}(?:[-_.: T]{{0,2}}(?:{_TOKEN}))*|\d+(?:[-_.:T]\d+)*Z?$")
_PLAIN_FOLDERS = {"data", "deliveries", "drop", "exports", "files", "in", "inbox", "incoming", "input", "raw"}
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


def group_files(root: Path, given: Sequence[Path]) -> list[Group]:
    """Return one group for each feed that the given files and folders suggest."""
    files = list(dict.fromkeys(file for path in given for file in _data_files(root, path)))
    members: dict[str, list[Path]] = {}
    for file in files:
        members.setdefault(_feed_name(root, file), []).append(file)
    groups = []
    for name, paths in sorted(members.items()):
        others = [_project_path(root, file) for file in set(files).difference(paths)]
        paths.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
        globs = _globs([_project_path(root, file) for file in paths], others)
        groups.append(Group(name, globs, *_in_time_order(paths)))
    return groups


def _data_files(root: Path, given: Path) -> list[Path]:
    path = Path(os.path.abspath(given))
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UsageError(f"There is no file or folder {given}.")
    names = sorted(offer.name for offer in FolderInbox(path, "**/*").offers() if not offer.is_temporary)
    files = [path / name for name in names if _ENDING.search(name)]
    files = [file for file in files if not _NOT_DATA.search(_project_path(root, file))]
    if not files:
        raise UsageError(f"{given} holds no CSV, JSON, Parquet or Excel files. Name the files themselves.")
    return files


def _project_path(root: Path, file: Path) -> str:
    """Return a path relative to the project if it lies inside, so that the folder can be moved."""
    base = Path(os.path.abspath(root))
    return (file.relative_to(base) if file.is_relative_to(base) else file).as_posix()


def _feed_name(root: Path, file: Path) -> str:
    parents = list(PurePosixPath(_project_path(root, file)).parents)[:4]
    folders = (folder.name for folder in parents if folder.name.lower() not in _PLAIN_FOLDERS)
    stem = _ENDING.sub("", file.name) if _ENDING.search(file.name) else file.stem
    names = (re.sub(r"\W", "", snake_case(_VARYING.sub(" ", part))) for part in (stem, *folders))
    name = next(filter(None, names), "files")
    return f"feed_{name}" if name[0].isdigit() else name


def _globs(wanted: list[str], others: list[str]) -> list[str]:
    """Return a glob for each shape of name, as wide as it can be without taking another feed's files."""
    shapes: dict[tuple[int, str], list[PurePosixPath]] = {}
    for path in map(PurePosixPath, wanted):
        shapes.setdefault((len(path.parts), _name_glob(path.name, "*")), []).append(path)
    globs: list[str] = []
    for paths in shapes.values():
        levels = zip(*(path.parent.parts for path in paths), strict=True)
        folder = [glob.escape(level[0]) if len(set(level)) == 1 else "*" for level in levels]
        widest_first = [
            {str(PurePosixPath(*folder, _name_glob(paths[0].name, "*")))},
            {str(PurePosixPath(*folder, _name_glob(path.name, "[0-9]*"))) for path in paths},
        ]
        fitting = (choice for choice in widest_first if _takes_only(choice, list(map(str, paths)), others))
        globs += sorted(next(fitting, {glob.escape(str(path)) for path in paths}))
    return globs


def _name_glob(name: str, wildcard: str) -> str:
    ending = _ENDING.search(name)
    cut = ending.start() if ending else len(name) - len(PurePosixPath(name).suffix)
    return glob.escape(_VARYING.sub("\0", name[:cut]) + name[cut:]).replace("\0", wildcard)


def _takes_only(globs: set[str], wanted: list[str], others: list[str]) -> bool:
    def takes(path: str) -> bool:
        return any(pattern.count("/") == path.count("/") and fnmatchcase(path, pattern) for pattern in globs)

    return all(map(takes, wanted)) and not any(map(takes, others))


def _in_time_order(files: list[Path]) -> tuple[list[Path], str | None]:
    """Return the files by the time in their names and the SQL that finds it, if all have one."""
    for pattern, formats in _STAMPS.items():
        readings = {stamp: times for stamp in formats if (times := _times(files, pattern, stamp))}
        if len(readings) == 1:
            [(stamp, times)] = readings.items()
            as_of = f"strptime(regexp_extract(_file, '{pattern}'), '{stamp}')"
            return sorted(files, key=times.__getitem__), as_of
    return files, None


def _times(files: list[Path], pattern: str, stamp: str) -> dict[Path, datetime]:
    try:
        times = {file: datetime.strptime(re.findall(pattern, file.name)[0], stamp) for file in files}
    except (IndexError, ValueError):
        return {}
    return times if all(1900 < time.year < 2100 for time in times.values()) else {}
