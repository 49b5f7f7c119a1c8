"""A feed with senders: its columns from all of them together, and each one's dialect."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from lakegate.infer import groups
from lakegate.infer.common_type import common_type
from lakegate.infer.contract import Contract
from lakegate.infer.control import DraftedControl
from lakegate.infer.dialects import DraftedDialect, dialect_of
from lakegate.infer.folders import Tree
from lakegate.infer.glossary import is_measure
from lakegate.infer.keys import KeyFacts, likely_key
from lakegate.infer.kinds import Kind
from lakegate.infer.samples import Sample
from lakegate.infer.survey import Survey
from lakegate.infer.yaml_text import indented, map_key, one_or_listed
from lakegate.readers import match_key


@dataclass(frozen=True)
class SendersContract(Contract):
    """Its `survey` has all the senders' files, and says nothing of how they are read."""

    dialects: dict[str, DraftedDialect]
    own_globs: dict[str, list[str]]
    """For the senders whose files no common glob can tell from another feed's."""
    sender_column: str
    longest_series: int

    @property
    def most_deliveries(self) -> int:
        return self.longest_series

    @cached_property
    def _shared_control(self) -> list[str]:
        first, *others = (dialect.control for dialect in self.dialects.values())
        return first if all(other == first for other in others) else []

    def _read(self) -> Iterator[str]:
        yield from ()

    def _after_columns(self) -> Iterator[str]:
        yield f"derive: {{{self.sender_column}: _sender}}"
        yield from self._shared_control
        yield "senders:  # A file from any other folder is held."
        yield from indented(self._senders())

    def _senders(self) -> Iterator[str]:
        bodies = {name: tuple(self._body(name)) for name in self.dialects}
        # What is left to settle is settled for one sender at a time.
        uses = Counter(body for name, body in bodies.items() if not self.dialects[name].questions)
        anchors: dict[tuple[str, ...], str] = {}
        for name, body in bodies.items():
            if not body:
                yield f"{map_key(name)}: {{}}"
            elif body in anchors:
                yield f"{map_key(name)}: *{anchors[body]}"
            else:
                if uses[body] > 1:
                    anchors[body] = f"{self.group.name}_dialect_{len(anchors) + 1}"
                yield f"{map_key(name)}:" + (f" &{anchors[body]}" if body in anchors else "")
                yield from indented(body)

    def _body(self, name: str) -> Iterator[str]:
        if globs := self.own_globs.get(name):
            yield f"files: {one_or_listed(globs)}"
        yield from self.dialects[name].lines()
        if not self._shared_control:
            yield from self.dialects[name].control


def draft_with_senders(root: Path, tree: Tree, kind: Kind, others: Collection[Path]) -> SendersContract:
    """`others` are the files of other feeds."""
    level = kind.level
    sent = {
        sample.series.folder[level]: (sample, assignments)
        for sample, assignments in zip(kind.samples, kind.assignments, strict=True)
    }
    samples = {name: sent[name][0] for name in sorted(sent)}
    guesses = {column.name: common_type(column, len(samples)) for column in kind.columns}
    usual = [column.name for column in kind.columns if 2 * len(column.sent) >= len(samples)]
    dialects = {name: dialect_of(*sent[name], guesses, usual) for name in samples}
    headers = {match_key(name) for column in kind.columns for name in column.names}
    sender_column = groups.free_name("sender", lambda name: match_key(name) in headers)

    other_paths = [groups.project_path(root, file) for file in others]
    shared = {name: tree.globs(sample.series.files, level, other_paths) for name, sample in samples.items()}
    own_globs = {
        name: groups.globs_for(root, samples[name].series.files, others)
        for name, globs in shared.items()
        if not globs
    }
    group = groups.Group(
        _feed_name(root, kind, level),
        sorted({pattern for globs in shared.values() for pattern in globs or ()}),
        [file for sample in samples.values() for file in sample.series.files],
        _as_of(tree, samples, level),
    )
    facts = KeyFacts.of_all(
        [
            sample.keys.renamed({name: assignment.column for name, assignment in assignments.items()})
            for sample, assignments in sent.values()
        ]
    )
    labels = {name: guess for name, guess in guesses.items() if not is_measure(name)}
    surveys = [sample.survey for sample in samples.values()]
    return SendersContract(
        group=group,
        survey=Survey(
            [file for survey in surveys for file in survey.files],
            [path for survey in surveys for path in survey.repeats],
        ),
        aliases={name: [] for name in guesses},
        guesses=guesses,
        decimal=None,
        key=likely_key(facts, labels).within(sender_column),
        control=DraftedControl(),
        dialects=dialects,
        own_globs=own_globs,
        sender_column=sender_column,
        longest_series=max(len(sample.series.files) for sample in samples.values()),
    )


def _feed_name(root: Path, kind: Kind, level: int) -> str:
    """Return the name that a feed would have if the usual sender's files lay there without its folder."""
    places = Counter((sample.series.folder[level + 1 :], sample.series.stem) for sample in kind.samples)
    named = [place for place, _ in places.most_common() if any(place)]
    below, stem = named[0] if named else ((), "")
    return groups.feed_name(root, Path(*kind.samples[0].series.folder[:level], *below, f"{stem}_1.csv"))


def _as_of(tree: Tree, samples: dict[str, Sample], level: int) -> str | None:
    """Return SQL that finds the time in every sender's file names, if it can."""
    stamps = {}
    expected: dict[str, datetime] = {}
    for name, sample in samples.items():
        paths = {file: tree.below_sender(file, level) for file in sample.series.files}
        if not (stamp := groups.stamp_in(paths)):
            return None
        stamps[stamp.pattern, stamp.format] = stamp
        expected |= {f"{name}/{paths[file]}": time for file, time in stamp.times.items()}
    longest_first = sorted(stamps.values(), key=lambda stamp: -len(stamp.format))
    for path, time in expected.items():
        if next(filter(None, (stamp.time_in(path) for stamp in longest_first)), None) != time:
            return None
    if len(stamps) == 1:
        return longest_first[0].sql
    return f"coalesce({', '.join(f'try_{stamp.sql}' for stamp in longest_first)})"
