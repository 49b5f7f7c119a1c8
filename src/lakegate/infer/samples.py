"""One series of files, read in its own dialect and described so that others can be compared with it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from lakegate.engine import Session
from lakegate.infer.control import DraftedControl, survey_with_control
from lakegate.infer.date_ways import Ways, narrow_ways
from lakegate.infer.folders import Series
from lakegate.infer.keys import KeyFacts, key_facts
from lakegate.infer.renames import SOME_VALUES, merge_renamed
from lakegate.infer.survey import VALUES, Survey
from lakegate.infer.types import Guess, TypeGuesser
from lakegate.readers import NULL_WORDS, numbers


@dataclass(frozen=True)
class SentColumn:
    name: str
    former_names: list[str]
    guess: Guess
    ways: Ways
    is_bool: bool
    values: frozenset[str]
    """A sample, by `SOME_VALUES`."""

    @property
    def as_time(self) -> list[Guess]:
        return self.ways.left

    @property
    def is_plainly_time(self) -> bool:
        """Whether it would be taken for times by itself, as a run of digits under any name would not."""
        return self.guess.is_time or (bool(self.as_time) and not all(map(str.isdigit, self.values)))

    @property
    def is_mostly_figures(self) -> bool:
        """Whether most values begin like a number or a date, whatever type they all fit."""
        return 2 * sum(bool(re.match(r"\W{0,2}\d", value)) for value in self.values) > len(self.values)

    @property
    def families(self) -> set[str]:
        """The broad types that it could have; none if it has no values."""
        guess = self.guess
        tests = {
            "time": self.as_time,
            "bool": self.is_bool,
            "int": guess.type == "int" or guess.open_mark,
            "fraction": guess.type.startswith(("float", "decimal")) or guess.open_mark,
            "json": guess.type == "json",
            "text": guess.type == "text" and not guess.open_mark,
        }
        return {family for family, holds in tests.items() if holds and self.values}


@dataclass(frozen=True)
class Sample:
    series: Series
    survey: Survey
    columns: list[SentColumn]
    decimal: str | None
    keys: KeyFacts
    control: DraftedControl


def take_sample(session: Session, series: Series) -> Sample:
    survey, control = survey_with_control(session, series.files)
    aliases = merge_renamed(session, survey)
    guesser = TypeGuesser(session, survey)
    is_bool, is_null = numbers.any_bool("text"), numbers.is_among("lower(text)", NULL_WORDS)
    profiles = session.rows(f"""
        SELECT name, bool_and({is_bool} IS NOT NULL), {SOME_VALUES}
        FROM (SELECT DISTINCT name, text FROM {VALUES} WHERE NOT {is_null}) GROUP BY 1""")
    bools = {name for name, is_bool, _ in profiles if is_bool}
    values = {name: frozenset(texts) for name, _, texts in profiles}
    guesses = {name: guesser.guess(name) for name in aliases}
    ways = narrow_ways(
        session, survey, {name: _ways(guesser, name, guesses[name], values.get(name, ())) for name in aliases}
    )
    columns = [
        SentColumn(
            name,
            former_names,
            ways[name].applied_to(guesses[name]),
            ways[name],
            name in bools,
            values.get(name, frozenset()),
        )
        for name, former_names in aliases.items()
    ]
    return Sample(series, survey, columns, guesser.decimal, key_facts(session, survey), control)


def _ways(guesser: TypeGuesser, name: str, guess: Guess, texts: Iterable[str]) -> list[Guess]:
    if guess.is_time:
        return [guess]
    may_be_time = guess.is_year_open or any(re.search(r"\d[-/. ]\d+[-/. ]\d|^\d{6}", text) for text in texts)
    return guesser.ways_as_time(name) if may_be_time else []
