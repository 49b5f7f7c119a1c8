"""A likely key, and whether the files are snapshots of one list."""

from dataclasses import dataclass

from lakegate.engine import Session
from lakegate.infer.survey import VALUES, Survey
from lakegate.infer.types import Guess

_RECURRING = 1.5
"""Keys recur when there are this many rows for each."""


@dataclass(frozen=True, slots=True)
class LikelyKey:
    columns: tuple[str, ...] = ()
    recurs: bool = False
    """The same keys come in file after file."""
    period: str | None = None
    """A column that has one value in each file, and a different one in each."""


def likely_key(session: Session, survey: Survey, guesses: dict[str, Guess]) -> LikelyKey:
    facts = session.rows(f"""
        SELECT name, sum(n) = {survey.rows}, max(n), count(DISTINCT text), count(*), count(DISTINCT file)
        FROM {VALUES} GROUP BY 1""")
    files = len(survey.files)
    can_identify = [name for name, guess in guesses.items() if guess.type in ("text", "int", "date")]
    unique = {name: distinct for name, is_full, most, distinct, *_ in facts if is_full and most == 1}
    constant = {
        name for name, is_full, _, *counts in facts if is_full and set(counts) == {files} and files > 1
    }
    period = next((name for name in can_identify if name in constant and name not in unique), None)
    single = [name for name in can_identify if name in unique and survey.rows > files]
    if single:
        name = next((column for column in single if "id" in column.split("_")), single[0])
        if unique[name] < survey.rows and period:
            return LikelyKey((name, period), period=period)
        return LikelyKey((name,), survey.rows >= _RECURRING * unique[name], period)
    pairs = (pair for pair in survey.files[-1].unique_pairs if set(pair) <= set(can_identify))
    everywhere = (pair for pair in pairs if all(pair in file.unique_pairs for file in survey.files))
    return LikelyKey(next(everywhere, ()) if survey.rows > files else (), period=period)
