"""Sorting the series of several folders into kinds of file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lakegate.infer.folders import sender_level, shared_depth
from lakegate.infer.glossary import is_english, meanings
from lakegate.infer.matching import Column, Match, match_columns
from lakegate.infer.samples import Sample
from lakegate.readers import match_key

_FEWEST_COLUMNS = 3
"""Files with fewer columns are one kind only if all their columns match."""


@dataclass(frozen=True, slots=True)
class Assignment:
    """Which of the kind's columns a sent column is, and on what evidence."""

    column: str
    clues: tuple[str, ...] = ()
    is_sure: bool = True
    resembles: str = ""
    """Another column that it would be, but for `doubt`."""
    doubt: str = ""


@dataclass
class Kind:
    """Series from different folders that hold the same kind of file."""

    samples: list[Sample]
    columns: list[Column]
    assignments: list[dict[str, Assignment]] = field(default_factory=list)
    """For each sample, by the names that it sends."""

    @classmethod
    def of(cls, sample: Sample) -> "Kind":
        columns = [Column(sent.name, (sent,)) for sent in sample.columns]
        return cls([sample], columns, [{column.name: Assignment(column.name) for column in columns}])

    @property
    def files(self) -> list[Path]:
        return [file for sample in self.samples for file in sample.series.files]

    @property
    def stems(self) -> set[str]:
        return {sample.series.stem for sample in self.samples}

    @property
    def level(self) -> int:
        """The place in its folders' paths that names the sender."""
        return shared_depth([sample.series.folder for sample in self.samples])

    def level_with(self, other: "Kind") -> int | None:
        return sender_level([sample.series.folder for sample in (*self.samples, *other.samples)])

    def absorb(self, other: "Kind", matches: Iterable[Match]) -> None:
        """Take in another kind's series. Its columns that match none of these are added."""
        moved, apart = {}, {}
        for match in matches:
            ours, theirs = self.columns[match.ours], other.columns[match.theirs]
            if match.doubt:
                apart[theirs.name] = Assignment(theirs.name, resembles=ours.name, doubt=match.doubt)
                continue
            self.columns[match.ours] = Column(ours.name, ours.sent + theirs.sent)
            moved[theirs.name] = Assignment(ours.name, match.clues, match.is_sure)
        self.columns += [column for column in other.columns if column.name not in moved]
        self.samples += other.samples
        self.assignments += [
            {
                name: (moved | apart).get(assignment.column, assignment)
                for name, assignment in assignments.items()
            }
            for assignments in other.assignments
        ]


def kinds_with_senders(samples: Iterable[Sample]) -> list[Kind]:
    """Return each kind of file that more than one sender's folder holds."""
    layouts: dict[object, list[Kind]] = {}
    for sample in samples:
        if sample.columns:
            headers = frozenset(match_key(column.name) for column in sample.columns)
            _place(Kind.of(sample), layouts.setdefault((headers, sample.series.stem), []))
    alike = [kind for kinds in layouts.values() for kind in kinds]
    # The first of a kind gives the columns their names and their order.
    alike.sort(key=lambda kind: (-_senders_with_headers(kind, alike), -_english_share(kind)))
    while True:  # A kind that has grown may take in one that was refused before.
        kinds: list[Kind] = []
        for kind in alike:
            _place(kind, kinds)
        if len(kinds) == len(alike):
            return [kind for kind in kinds if len(kind.samples) > 1]
        alike = kinds


def _senders_with_headers(kind: Kind, kinds: Sequence[Kind]) -> int:
    names = {column.name for column in kind.columns}
    return sum(len(other.samples) for other in kinds if {column.name for column in other.columns} == names)


def _english_share(kind: Kind) -> float:
    return sum(is_english(column.name) for column in kind.columns) / len(kind.columns)


def _place(new: Kind, kinds: list[Kind]) -> None:
    """Join `new` to the one kind that it fits best, or else add it to the list."""
    fitting = []
    for kind in kinds:
        if (level := kind.level_with(new)) is not None:
            matches = match_columns(kind.columns, new.columns)
            if _is_same_kind(kind, new, matches):
                share = sum(match.is_sure for match in matches) / max(len(kind.columns), len(new.columns))
                fitting.append(((level, _are_named_alike(kind, new), share), kind, matches))
    best = [entry for entry in fitting if entry[0] == max(score for score, _, _ in fitting)]
    if len(best) == 1:
        best[0][1].absorb(new, best[0][2])
    else:
        kinds.append(new)


def _is_same_kind(ours: Kind, theirs: Kind, matches: Sequence[Match]) -> bool:
    narrow, wide = sorted((len(ours.columns), len(theirs.columns)))
    sure = sum(match.is_sure for match in matches)
    if len(matches) == wide:
        has_company = wide >= _FEWEST_COLUMNS and len(ours.samples) + len(theirs.samples) > 2
        return 2 * sure > wide or (has_company and sure > 0) or _are_named_alike(ours, theirs)
    if len(matches) == narrow:
        return sure >= _FEWEST_COLUMNS and 2 * narrow > wide
    return 3 * sure >= 2 * wide and sure >= _FEWEST_COLUMNS


def _are_named_alike(ours: Kind, theirs: Kind) -> bool:
    """Whether their files' names, or their folders within the senders', mean the same."""
    return not _labels(ours, theirs).isdisjoint(_labels(theirs, ours))


def _labels(kind: Kind, other: Kind) -> set[object]:
    folders = [sample.series.folder for sample in (*kind.samples, *other.samples)]
    level = shared_depth(folders)
    names = kind.stems | {name for sample in kind.samples for name in sample.series.folder[level + 1 :]}
    return {meanings(name.lower()) or name for name in names if name}
