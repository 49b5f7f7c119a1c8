"""One feed's part of `lakegate.yaml`."""

from collections.abc import Iterator
from dataclasses import dataclass

from lakegate.engine import Session, ident
from lakegate.infer.control import DraftedControl
from lakegate.infer.date_ways import narrow_ways
from lakegate.infer.groups import Group, free_name
from lakegate.infer.keys import LikelyKey, key_facts, likely_key
from lakegate.infer.renames import merge_renamed
from lakegate.infer.samples import Sample
from lakegate.infer.survey import Survey
from lakegate.infer.types import Guess, TypeGuesser
from lakegate.infer.yaml_text import (
    comment,
    indented,
    listed,
    mapping,
    one_or_listed,
    quoted,
    scalar,
    sql_name,
)

_LEARNED_FROM = 5
"""Learned checks begin to judge once this many deliveries are published."""


@dataclass(frozen=True)
class Contract:
    group: Group
    survey: Survey
    aliases: dict[str, list[str]]
    guesses: dict[str, Guess]
    decimal: str | None
    key: LikelyKey
    control: DraftedControl

    @property
    def is_snapshots(self) -> bool:
        """Whether the files are whole lists, and one came again unchanged, which `append` would hold."""
        return bool(self.survey.repeats) and self.key.recurs

    @property
    def most_deliveries(self) -> int:
        """How many files the learned checks will see from one sender."""
        return len(self.group.files)

    def yaml(self) -> str:
        lines = [f"files: {one_or_listed(self.group.globs)}"] if self.group.globs else []
        lines += [*self._settings(), *self._read(), "columns:"]
        lines += [*indented(map(self._column, self.guesses)), *self._after_columns(), *self._suggestions()]
        return "".join([f"  {scalar(self.group.name)}:\n", *(f"    {line}\n" for line in lines)])

    def _settings(self) -> Iterator[str]:
        if self.is_snapshots:
            yield "mode: replace  # Each file is the whole list, so the latest wins. `scd2` keeps history."
            if self.group.as_of:
                yield f"as_of: {self.group.as_of}"
        if self.most_deliveries > _LEARNED_FROM:
            yield "learn: warn  # So that these files all load. Remove it to have unusual deliveries held."
        if any(not (file.rows or file.malformed) for file in self.survey.files):
            yield "allow_empty: true  # Some of these files have no rows."

    def _read(self) -> Iterator[str]:
        if read := self.survey.read_options(self.decimal):
            remark = "The encoding is a guess. Correct it if the sender's differs."
            yield f"read: {mapping(read)}{comment(remark if 'encoding' in read else '')}"

    def _after_columns(self) -> Iterator[str]:
        if any(file.source.sheet for file in self.survey.files):
            yield f"derive: {{{free_name('sheet', self.guesses.__contains__)}: _sheet}}"
        yield from self.control.yaml({name: name for name, guess in self.guesses.items() if guess.is_number})

    def _column(self, name: str) -> str:
        guess = self.guesses[name]
        exact = filter(None, [self.survey.exact_headers.get(name)])
        lists = {"formats": guess.formats, "aliases": [*exact, *self.aliases[name]]}
        options = "".join(f", {option}: {listed(values)}" for option, values in lists.items() if values)
        options += f", at: {at}" if (at := self.survey.reading.spans.get(name)) else ""
        written = f"{{type: {scalar(guess.type)}{options}}}" if options else guess.type
        return f"{scalar(name)}: {written}{comment(guess.remark)}"

    def _suggestions(self) -> Iterator[str]:
        key = self.key
        if key.columns:
            yield f"# key: {listed(key.columns)}"
        if key.recurs and not self.is_snapshots:
            yield "# mode: merge  # The same keys come in file after file: this keeps the latest row of each."
        if key.period:
            yield f"# partition_by: {scalar(key.period)}"
        if self.group.as_of and not self.is_snapshots:
            yield f"# as_of: {self.group.as_of}"
        yield "# checks:"
        amounts = [name for name, guess in self.guesses.items() if guess.is_never_negative]
        amounts = [name for name in amounts if name not in key.columns and "id" not in name.split("_")]
        for name in amounts[-2:]:
            rule = f"{name} >= 0" if sql_name(name) == name else quoted(f"{ident(name)} >= 0")
            yield f"#   - {{expect: {rule}, nulls: pass}}"
        yield "#   - {drift: count(*), within: 50%}"


def draft_contract(session: Session, group: Group, survey: Survey, control: DraftedControl) -> Contract:
    aliases = merge_renamed(session, survey)
    guesser = TypeGuesser(session, survey)
    guesses = {name: guesser.guess(name) for name in aliases}
    ways = {name: [guess] for name, guess in guesses.items() if guess.is_time}
    ways |= {name: guesser.ways_as_time(name) for name, guess in guesses.items() if guess.is_year_open}
    guesses |= {
        name: left.applied_to(guesses[name]) for name, left in narrow_ways(session, survey, ways).items()
    }
    return Contract(
        group,
        survey,
        aliases,
        guesses,
        guesser.decimal,
        likely_key(key_facts(session, survey), guesses),
        control,
    )


def contract_from(group: Group, sample: Sample) -> Contract:
    """Return the contract for files that were already read, as a possible sender's."""
    aliases = {column.name: column.former_names for column in sample.columns}
    guesses = {column.name: column.guess for column in sample.columns}
    return Contract(
        group,
        sample.survey,
        aliases,
        guesses,
        sample.decimal,
        likely_key(sample.keys, guesses),
        sample.control,
    )
