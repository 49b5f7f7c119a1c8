"""What the names of folders say: which are periods, and which could be senders."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile
from pathlib import Path

from lakegate.infer import groups
from lakegate.project.senders import PLACEHOLDER
from lakegate.readers import snake_case

Folder = tuple[str, ...]

_DATED = re.compile(
    r"(?<!\d)((19|20)\d\d[-_.]?(0[1-9]|1[0-2])([-_.]?[0-3]\d(\d{4}|\d{6})?)?|\d\d[-_.]\d\d[-_.]20\d\d)(?!\d)"
    rf"|^(2\d(0[1-9]|1[0-2])[0-3]\d|1\d{{9}}|1\d{{12}}|{groups.UUID})$|="
)
_PERIOD_WORD = re.compile(
    rf"(19|20)\d\d|\d\d?|{groups.MONTH}|(mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|q|h|w|kw|fy|day|week|month|year"
)
_NO_SENDER = re.compile(
    r"(?i)(order|line|item|customer|client|user|account|product|sale|purchase|return|refund|invoice|payment"
    r"|shipment|transaction|event|price|stock|store|supplier|vendor|employee|credit|debit|actual|budget|forecast"
    r"|archive|backup|old|new|current|latest|done|processed|pending|train|test|daily|weekly|monthly)s?|inventory"
)
"""Names that say what a folder holds, or at what stage, rather than who filled it."""
_WILD, _SENDER = "\0", "\1"


@dataclass(frozen=True)
class Series:
    """The files of one folder, or of its periods, that are named alike."""

    folder: Folder
    """Its path, without the periods."""
    stem: str
    """What the files' names share, without the folder's name."""
    files: list[Path]


class Tree:
    """The folders that some files lie in."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._root, self._files = root, files
        top = Path(os.path.commonpath([file.parent for file in files]))
        children: dict[Path, set[Path]] = {}
        for folder in {folder for file in files for folder in file.parents if top in folder.parents}:
            children.setdefault(folder.parent, set()).add(folder)
        # Siblings are judged together, so that one vendor may be called `may` or `2001`.
        self._periods = {
            folder
            for siblings in children.values()
            if _most([sibling.name for sibling in siblings], _is_period)
            for folder in siblings
            if _is_period(folder.name)
        }

    def series(self, headers_of: Callable[[Path], Hashable]) -> Iterator[Series]:
        """Yield the series that a sender could have sent, having seen only names and some headers."""
        by_stem: dict[Folder, dict[str, list[Path]]] = {}
        for file in self._files:
            folder = tuple(file.parts[depth] for depth in self._named_depths(file))
            words = groups.name_stem(file.name).split("_")
            own = {word for name in folder[-2:] for word in _words(name) if _may_be_sender(name)}
            stem = "_".join(word for word in words if word not in own)
            by_stem.setdefault(folder, {}).setdefault(stem, []).append(file)
        if all(sender_level(pair) is None for pair in combinations(by_stem, 2)):
            return
        uses = Counter(stem for stems in by_stem.values() for stem, files in stems.items() for _ in files)
        for folder, stems in sorted(by_stem.items()):
            odd_stems = {stem for stem in stems if uses[stem] == 1 and _may_be_sender(stem)}
            for stem, files in _with_odd_files_joined(stems, odd_stems, headers_of):
                yield Series(folder, stem, groups.oldest_first(files))

    def below_sender(self, file: Path, level: int) -> str:
        """Return a file's path within its sender's folder."""
        return "/".join(file.parts[self._named_depths(file)[level] + 1 :])

    def globs(self, files: Sequence[Path], level: int, others: list[str]) -> list[str] | None:
        """Return the widest globs with `{sender}` that take these files and none of the others, if any do."""
        wanted = [groups.project_path(self._root, file) for file in files]
        for name_glob in (_by_ending, _by_name("*"), _by_name("[0-9]*")):
            globs = {self._glob(file, level, name_glob) for file in files}
            if groups.takes_only({one.replace(PLACEHOLDER, "*") for one in globs}, wanted, others):
                return sorted(globs)
        return None

    def _glob(self, file: Path, level: int, name_glob: Callable[[str, str], str]) -> str:
        named = self._named_depths(file)
        parts = [part if depth in named else _WILD for depth, part in enumerate(file.parent.parts)]
        sender, parts[named[level]] = parts[named[level]], _SENDER
        folder = glob.escape(groups.project_path(self._root, Path(*parts)))
        return f"{folder.replace(_WILD, '*').replace(_SENDER, PLACEHOLDER)}/{name_glob(file.name, sender)}"

    def _named_depths(self, file: Path) -> list[int]:
        return [depth for depth, folder in enumerate(reversed(file.parents)) if folder not in self._periods]


def are_neighbours(given: Sequence[Path]) -> bool:
    """Whether the paths are one inbox, its folders or their files, rather than unrelated places."""
    paths = [Path(os.path.abspath(path)) for path in given]
    top = os.path.commonpath(paths)
    return all(len(path.relative_to(top).parts) <= (2 if path.is_file() else 1) for path in paths)


def sender_level(folders: Sequence[Folder]) -> int | None:
    """Return the place in these paths at which each names another sender, if there is one."""
    level = shared_depth(folders)
    names = {folder[level] for folder in folders if len(folder) > level and folder[level].isprintable()}
    return level if len(names) == len(folders) > 1 and _most(names, _may_be_sender) else None


def shared_depth(folders: Sequence[Folder]) -> int:
    """Return how many leading names these paths have in common."""
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))


def _is_period(name: str) -> bool:
    words = re.findall(r"\d+|[^\W\d_]+", name.lower())
    is_numbered = bool(re.fullmatch(r"(?i)(day|week|batch|run|part|export)[-_ ]?\d+", name))
    return bool(_DATED.search(name)) or is_numbered or all(map(_PERIOD_WORD.fullmatch, words))


def _may_be_sender(name: str) -> bool:
    return not (_NO_SENDER.fullmatch(name) or name.lower() in groups.PLAIN_FOLDERS)


def _most(names: Collection[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(name)) for name in names) > len(names)


def _words(name: str) -> list[str]:
    words = snake_case(name).split("_")
    return [*words, "".join(words)]


def _with_odd_files_joined(
    stems: Mapping[str, list[Path]], odd_stems: Collection[str], headers_of: Callable[[Path], Hashable]
) -> Iterator[tuple[str, list[Path]]]:
    """Yield a folder's stems and their files. An oddly named file joins those that have its headers."""
    alike: dict[Hashable, list[str]] = {}
    for stem, files in stems.items():
        alike.setdefault(headers_of(files[-1]) if odd_stems and len(stems) > 1 else stem, []).append(stem)
    for group in alike.values():
        regular = [stem for stem in group if stem not in odd_stems]
        if len(regular) > 1:
            yield from ((stem, stems[stem]) for stem in group)
        else:
            yield "".join(regular), [file for stem in group for file in stems[stem]]


def _by_ending(name: str, _sender: str) -> str:
    return "*" + glob.escape(groups.split_ending(name)[1])


def _by_name(wildcard: str) -> Callable[[str, str], str]:
    def name_glob(name: str, sender: str) -> str:
        unsigned = re.sub(rf"(?i)(?<![^\W_]){re.escape(sender)}(?![^\W_])", _SENDER, name)
        return re.sub(r"\*+", "*", groups.name_glob(unsigned, wildcard).replace(_SENDER, "*"))

    return name_glob
