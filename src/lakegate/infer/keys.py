"""A likely key, and whether the files are snapshots of one list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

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

    def within(self, sender_column: str) -> "LikelyKey":
        """Return the key of a whole feed, given that this identifies one sender's rows."""
        return replace(self, columns=(sender_column, *self.columns)) if self.columns else self


@dataclass(frozen=True, slots=True)
class KeyFacts:
    rows: int
    files: int
    unique: dict[str, int]
    """The columns that identify the rows of each file, with their number of values in all the files."""
    periods: set[str]
    """The columns that have one value in each file, and a different one in each."""
    unique_pairs: list[tuple[str, ...]]
    has_history: bool
    """Whether some sender has more than one file."""

    def renamed(self, names: Mapping[str, str]) -> "KeyFacts":
        return replace(
            self,
            unique={names.get(name, name): count for name, count in self.unique.items()},
            periods={names.get(name, name) for name in self.periods},
            unique_pairs=[tuple(names.get(name, name) for name in pair) for pair in self.unique_pairs],
        )

    @staticmethod
    def of_all(senders: Sequence["KeyFacts"]) -> "KeyFacts":
        """Return what holds for every sender that has rows."""
        senders = [facts for facts in senders if facts.rows] or senders
        unique = [name for name in senders[0].unique if all(name in facts.unique for facts in senders)]
        pairs = dict.fromkeys(pair for facts in senders for pair in facts.unique_pairs)
        return KeyFacts(
            sum(facts.rows for facts in senders),
            sum(facts.files for facts in senders),
            {name: sum(facts.unique[name] for facts in senders) for name in unique},
            set.intersection(*(facts.periods for facts in senders)),
            [pair for pair in pairs if all(facts._is_unique(pair) for facts in senders)],
            any(facts.has_history for facts in senders),
        )

    def _is_unique(self, pair: tuple[str, ...]) -> bool:
        return set(pair) in map(set, self.unique_pairs) or any(name in self.unique for name in pair)


def key_facts(session: Session, survey: Survey) -> KeyFacts:
    facts = session.rows(f"""
        SELECT name, sum(n) = {survey.rows}, max(n), count(DISTINCT text), count(*), count(DISTINCT file)
        FROM {VALUES} GROUP BY 1""")
    files = len(survey.files)
    pairs = (pair for file in survey.files[-1:] for pair in file.unique_pairs)
    return KeyFacts(
        survey.rows,
        files,
        {name: distinct for name, is_full, most, distinct, *_ in facts if is_full and most == 1},
        {name for name, is_full, _, *counts in facts if is_full and set(counts) == {files}},
        [pair for pair in pairs if all(pair in file.unique_pairs for file in survey.files)],
        files > 1,
    )


def likely_key(facts: KeyFacts, guesses: Mapping[str, Guess]) -> LikelyKey:
    can_identify = [name for name, guess in guesses.items() if guess.type in ("text", "int", "date")]
    periods = facts.periods - facts.unique.keys() if facts.has_history else set()
    period = next((name for name in can_identify if name in periods), None)
    if facts.rows <= facts.files:
        return LikelyKey(period=period)
    if single := [name for name in can_identify if name in facts.unique]:
        name = next((column for column in single if "id" in column.split("_")), single[0])
        if facts.unique[name] < facts.rows and period:
            return LikelyKey((name, period), period=period)
        return LikelyKey((name,), facts.rows >= _RECURRING * facts.unique[name], period)
    pairs = (pair for pair in facts.unique_pairs if set(pair) <= set(can_identify))
    return LikelyKey(next(pairs, ()), period=period)
