"""One series of files, read in its own dialect and described so that others can be compared with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from lakegate.engine import Session, literal
from lakegate.infer.folders import Series
from lakegate.infer.groups import stamp_in
from lakegate.infer.keys import KeyFacts, key_facts
from lakegate.infer.renames import merge_renamed
from lakegate.infer.survey import VALUES, Survey, survey_files
from lakegate.infer.types import Guess, TypeGuesser
from lakegate.readers import NULL_WORDS, numbers, times

_VALUES_KEPT = 200
_LONGEST_LAG = timedelta(days=3)
"""A file is named for the day of its latest row, or for a day at most this much later."""


@dataclass(frozen=True)
class SentColumn:
    name: str
    former_names: list[str]
    guess: Guess
    as_time: list[Guess]
    """Each way to read all its values as times. Several leave it open."""
    is_bool: bool
    values: frozenset[str]
    """Some of its values, chosen so that two columns with the same values keep the same ones."""
    settled_by: str = ""
    """What ruled out the other ways to read it as times, if its own values did not."""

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


def take_sample(session: Session, series: Series) -> Sample:
    survey = survey_files(session, series.files)
    if delimiter := _rare_delimiter(survey):
        survey = survey_files(session, series.files, delimiter)
    aliases = merge_renamed(session, survey)
    guesser = TypeGuesser(session, survey)
    is_bool, is_null = numbers.any_bool("text"), numbers.is_among("lower(text)", NULL_WORDS)
    profiles = session.rows(f"""
        SELECT name, bool_and({is_bool} IS NOT NULL), min_by(text, hash(text), {_VALUES_KEPT})
        FROM (SELECT DISTINCT name, text FROM {VALUES} WHERE NOT {is_null}) GROUP BY 1""")
    bools = {name for name, is_bool, _ in profiles if is_bool}
    values = {name: frozenset(texts) for name, _, texts in profiles}
    columns = []
    for name, former_names in aliases.items():
        guess, texts = guesser.guess(name), values.get(name, frozenset())
        may_be_time = any(re.search(r"\d[-/. ]\d+[-/. ]\d|^\d{6}", text) for text in texts)
        ways = [guess] if guess.is_time else guesser.ways_as_time(name) if may_be_time else []
        columns.append(SentColumn(name, former_names, guess, ways, name in bools, texts))
    columns = [_settled_by_names(session, survey, column) for column in columns]
    columns = [_settled_by_siblings(session, column, columns) for column in columns]
    return Sample(series, survey, columns, guesser.decimal, key_facts(session, survey))


def _rare_delimiter(survey: Survey) -> str | None:
    """Return the mark that divides the header, if the files were read as one column."""
    headers = [sent.header for file in survey.files[-1:] for sent in file.source.fields]
    return next((mark for mark in "^~" if len(headers) == 1 and mark in headers[0]), None)


def _settled_by_names(session: Session, survey: Survey, column: SentColumn) -> SentColumn:
    """Choose the way that makes each file's latest value the day in its name, or just before."""
    if len(column.as_time) < 2:
        return column
    paths = [file.path for file in survey.files]
    stamp = stamp_in({path: path.name for path in paths}) or stamp_in(
        {path: path.parent.name for path in paths}
    )
    if not stamp:
        return column
    fitting = []
    for way in column.as_time:
        latest = _latest_days(session, column, way)
        lags = [stamp.times[paths[file]].date() - day for file, day in latest.items()]
        if lags and all(timedelta(0) <= lag <= _LONGEST_LAG for lag in lags):
            fitting.append(way)
    return (
        replace(column, as_time=fitting, settled_by="the dates in the files' names")
        if len(fitting) == 1
        else column
    )


def _settled_by_siblings(session: Session, column: SentColumn, columns: Sequence[SentColumn]) -> SentColumn:
    """Choose the way in which the same files are known to spell the days of another column."""
    if len(column.as_time) < 2:
        return column
    known = {day for other in columns if len(other.as_time) == 1 for day in _day_formats(other.as_time[0])}
    fitting = [way for way in column.as_time if _day_formats(way) <= known]
    if len(fitting) == 1 and _latest_days(session, column, fitting[0]):
        return replace(column, as_time=fitting, settled_by="its other dates")
    return column


def _day_formats(way: Guess) -> set[str]:
    return {time_format.partition(" ")[0] for time_format in way.formats}


def _latest_days(session: Session, column: SentColumn, way: Guess) -> dict[int, date]:
    """Return the column's latest day in each file; nothing unless this way reads all of its values."""
    day = times.formatted_time("text", "DATE", way.formats, "UTC")
    rows = session.rows(rf"""
        SELECT file, max({day}), bool_and({day} IS NOT NULL) FROM {VALUES}
        WHERE name = {literal(column.name)} AND regexp_matches(text, '\d') GROUP BY 1""")
    return {file: latest for file, latest, _ in rows} if all(is_read for *_, is_read in rows) else {}
