"""Choosing among the ways to read a column's dates, where its own values allow several."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial

from lakegate.engine import Session, literal
from lakegate.infer.groups import stamp_in
from lakegate.infer.survey import VALUES, Survey
from lakegate.infer.types import Guess
from lakegate.readers import times

_LONGEST_LAG = timedelta(days=3)
"""A file is named for the day of its latest row, or for a day at most this much later."""
_NEAR = timedelta(days=183)
_YEARS_BACK, _YEARS_AHEAD = 10, 2
"""Dates within these of the present year are current."""
_BY_NAMES = "the dates in the files' names"
YEAR_LAST = "two-digit years are taken to come last, as the spread of the dates suggests. Check `formats`"


@dataclass(frozen=True, slots=True)
class Ways:
    """The ways to read all of a column's values as times. Several leave it open."""

    left: list[Guess]
    settled_by: str = ""
    """What ruled out the others, if its own values did not."""
    is_year_assumed: bool = False
    """Whether only the spread of its dates speaks against reading the year first."""

    def narrowed(self, fitting: list[Guess], evidence: str) -> "Ways":
        is_narrower = 0 < len(fitting) < len(self.left)
        return replace(self, left=fitting, settled_by=evidence) if is_narrower else self

    def applied_to(self, guess: Guess) -> Guess:
        """Return the column's type, if only the place of the year kept it from having one."""
        if not (guess.is_year_open and len(self.left) == 1):
            return guess
        return (
            replace(self.left[0], remark=YEAR_LAST, is_announced=True)
            if self.is_year_assumed
            else self.left[0]
        )


def narrow_ways(session: Session, survey: Survey, ways: Mapping[str, list[Guess]]) -> dict[str, Ways]:
    """Return what is left of each column's ways, trying the strongest evidence first."""
    columns = {name: Ways(possible) for name, possible in ways.items()}
    for step in (partial(_by_names, _named_days(survey)), _by_siblings, _by_spread, _by_siblings):
        columns |= {name: step(session, name, columns) for name, own in columns.items() if len(own.left) > 1}
    return columns


def _named_days(survey: Survey) -> list[date]:
    """Return the day in each file's name, or in its folder's; nothing unless all have one."""
    paths = [file.path for file in survey.files]
    stamp = stamp_in({path: path.name for path in paths})
    stamp = stamp or stamp_in({path: path.parent.name for path in paths})
    return [stamp.times[path].date() for path in paths] if stamp else []


def _by_names(named: list[date], session: Session, name: str, columns: Mapping[str, Ways]) -> Ways:
    """Keep the ways that make each file's latest value the day in its name, or just before."""
    own = columns[name]
    if not named:
        return own
    exact, near = [], []
    for way in own.left:
        if not (spans := _spans(session, name, way)):
            continue
        if all(timedelta(0) <= named[file] - last <= _LONGEST_LAG for file, (_, last) in spans.items()):
            exact.append(way)
        if all(abs(named[file] - day) <= _NEAR for file, span in spans.items() for day in span):
            near.append(way)
    if exact or not near:
        return own.narrowed(exact, _BY_NAMES)
    # Being near the name says where the year is, but not which is the month.
    places = {way.is_year_first for way in near}
    return own.narrowed([way for way in own.left if way.is_year_first in places], _BY_NAMES)


def _by_siblings(session: Session, name: str, columns: Mapping[str, Ways]) -> Ways:
    """Choose the way in which the same files are known to spell the days of another column."""
    own = columns[name]
    known = {day for other in columns.values() if len(other.left) == 1 for day in _day_formats(other.left[0])}
    fitting = [way for way in own.left if _day_formats(way) <= known]
    is_settled = len(fitting) == 1 and _spans(session, name, fitting[0])
    return own.narrowed(fitting, "its other dates") if is_settled else own


def _by_spread(session: Session, name: str, columns: Mapping[str, Ways]) -> Ways:
    """Rule out the year first if another way is likelier. This is too weak to choose that rare spelling."""
    own = columns[name]
    usual = [way for way in own.left if not way.is_year_first]
    # In a run of digits, the year comes first as often as last.
    rare = next((way for way in own.left if way.is_year_first and way.formats != ("%y%m%d",)), None)
    likelihood = partial(_likelihood, session, name)
    if rare and usual and max(map(likelihood, usual)) > likelihood(rare):
        return replace(own, left=usual, is_year_assumed=True)
    return own


def _likelihood(session: Session, name: str, way: Guess) -> tuple[bool, int]:
    """Current dates are likelier than others, and then those that fall in fewer years."""
    (years,) = session.row(
        f"SELECT list(DISTINCT year({_day(way)})) FROM {VALUES} WHERE name = {literal(name)}"
    )
    ages = [date.today().year - year for year in years if year]
    return all(-_YEARS_AHEAD <= age <= _YEARS_BACK for age in ages), -len(ages)


def _day_formats(way: Guess) -> set[str]:
    return {time_format.partition(" ")[0] for time_format in way.formats}


def _day(way: Guess) -> str:
    iso = times.plain_time("left(text, 10)", "DATE")
    return f"coalesce({times.formatted_time('text', 'DATE', way.formats, times.UTC)}, {iso})"


def _spans(session: Session, name: str, way: Guess) -> dict[int, tuple[date, date]]:
    """Return the column's first and last day in each file; nothing unless this way reads all its values."""
    rows = session.rows(rf"""
        SELECT file, min(day), max(day), bool_and(day IS NOT NULL)
        FROM (SELECT file, {_day(way)} AS day FROM {VALUES}
              WHERE name = {literal(name)} AND regexp_matches(text, '\d')) GROUP BY 1""")
    return {file: (first, last) for file, first, last, _ in rows} if all(row[-1] for row in rows) else {}
