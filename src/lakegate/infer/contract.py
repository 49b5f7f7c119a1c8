"""One feed's part of `lakegate.yaml`."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lakegate.engine import Session, ident, syntax
from lakegate.infer.groups import Group
from lakegate.infer.keys import LikelyKey, likely_key
from lakegate.infer.renames import merge_renamed
from lakegate.infer.survey import Survey
from lakegate.infer.types import Guess, TypeGuesser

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

    @property
    def is_snapshots(self) -> bool:
        """Whether the files are whole lists, and one came again unchanged, which `append` would hold."""
        return bool(self.survey.repeats) and self.key.recurs

    def yaml(self) -> str:
        globs = self.group.globs
        lines = [f"files: {_scalar(globs[0]) if len(globs) == 1 else _listed(globs)}", *self._settings()]
        lines += ["columns:", *(f"  {self._column(name)}" for name in self.guesses), *self._suggestions()]
        return "".join([f"  {_scalar(self.group.name)}:\n", *(f"    {line}\n" for line in lines)])

    def _settings(self) -> Iterator[str]:
        if self.is_snapshots:
            yield "mode: replace  # Each file is the whole list, so the latest wins. `scd2` keeps history."
            if self.group.as_of:
                yield f"as_of: {self.group.as_of}"
        if len(self.group.files) > _LEARNED_FROM:
            yield "learn: warn  # So that these files all load. Remove it to have unusual deliveries held."
        if any(not file.rows for file in self.survey.files):
            yield "allow_empty: true  # Some of these files have no rows."
        read = {
            "encoding": self.survey.encoding,
            "decimal": self.decimal,
            "sheet": self.survey.sheet,
            "records": self.survey.records,
        }
        if given := [f"{option}: {_quoted(value)}" for option, value in read.items() if value]:
            remark = (
                "  # The encoding is a guess. Correct it if the sender's differs." if read["encoding"] else ""
            )
            yield f"read: {{{', '.join(given)}}}{remark}"

    def _column(self, name: str) -> str:
        guess = self.guesses[name]
        lists = {"formats": guess.formats, "aliases": self.aliases[name]}
        options = "".join(f", {option}: {_listed(values)}" for option, values in lists.items() if values)
        written = f"{{type: {_scalar(guess.type)}{options}}}" if options else guess.type
        remark = "".join(char if char.isprintable() else " " for char in guess.remark)
        return f"{_scalar(name)}: {written}{f'  # {remark}' if remark else ''}"

    def _suggestions(self) -> Iterator[str]:
        key = self.key
        if key.columns:
            yield f"# key: {_listed(key.columns)}"
        if key.recurs and not self.is_snapshots:
            yield "# mode: merge  # The same keys come in file after file: this keeps the latest row of each."
        if key.period:
            yield f"# partition_by: {_scalar(key.period)}"
        if self.group.as_of and not self.is_snapshots:
            yield f"# as_of: {self.group.as_of}"
        yield "# checks:"
        amounts = [name for name, guess in self.guesses.items() if guess.is_never_negative]
        amounts = [name for name in amounts if name not in key.columns and "id" not in name.split("_")]
        for name in amounts[-2:]:
            rule = f"{name} >= 0" if _is_bare(name) else _quoted(f"{ident(name)} >= 0")
            yield f"#   - {{expect: {rule}, nulls: pass}}"
        yield "#   - {drift: count(*), within: 50%}"


def draft_contract(session: Session, group: Group, survey: Survey) -> Contract:
    aliases = merge_renamed(session, survey)
    guesser = TypeGuesser(session, survey)
    guesses = {name: guesser.guess(name) for name in aliases}
    return Contract(group, survey, aliases, guesses, guesser.decimal, likely_key(session, survey, guesses))


def _is_bare(name: str) -> bool:
    """Whether SQL takes the name as a column without quotes."""
    try:
        return name.isidentifier() and syntax.expression(name)["class"] == "COLUMN_REF"
    except syntax.BadSql:
        return False


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable()).replace("${", "$${")


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[\w/][\w/.*-]*", text) and text.lower() != "null"
    return text if is_plain else _quoted(text)


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_scalar, texts))}]"
