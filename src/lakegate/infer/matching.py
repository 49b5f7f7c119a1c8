"""Matching one sender's headers to another's columns, on the evidence of names, types, values and places."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from lakegate.infer.amounts import differ_in_magnitude, says_more
from lakegate.infer.glossary import are_opposed, meanings
from lakegate.infer.renames import LEAST_SHARED, are_numbered, sound_alike
from lakegate.infer.samples import SentColumn
from lakegate.readers import match_key

_NUMBERS = {"int", "fraction"}


@dataclass(frozen=True)
class Column:
    """A column of a kind of file, as each series has sent it."""

    name: str
    sent: tuple[SentColumn, ...]

    @cached_property
    def names(self) -> set[str]:
        return {name for sent in self.sent for name in (sent.name, *sent.former_names)}

    @cached_property
    def families(self) -> set[str]:
        return {family for sent in self.sent for family in sent.families}

    @cached_property
    def meanings(self) -> set[frozenset[str]]:
        return {meaning for name in self.names if (meaning := meanings(name, self.has_figures))}

    @cached_property
    def has_figures(self) -> bool:
        return any(sent.is_mostly_figures for sent in self.sent)

    @cached_property
    def words(self) -> set[str]:
        """Its values that two columns would hardly share by chance."""
        values = (value for sent in self.sent for value in sent.values)
        return {value for value in values if re.search(r"[^\W\d]|\d{5}", value)}

    @cached_property
    def shapes(self) -> set[str]:
        """`AB-12` has the shape `a-0`."""
        return {re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", word)) for word in self.words}

    @cached_property
    def digits(self) -> int:
        return max(sent.guess.digits for sent in self.sent)


@dataclass(frozen=True, slots=True)
class Match:
    ours: int
    theirs: int
    clues: tuple[str, ...]
    """The evidence, in words."""
    is_sure: bool
    """Whether names or values speak for it, and not only types and places."""
    doubt: str = ""
    """Why they must stay two columns all the same."""


def match_columns(ours: Sequence[Column], theirs: Sequence[Column]) -> list[Match]:
    """Return the pairs that are one column. Where two pairings are equally likely, neither is made."""
    matches: list[Match] = []
    place_of = {match_key(column.name): place for place, column in enumerate(ours)}
    for place, column in enumerate(theirs):
        names = (name for name in (column.name, *sorted(column.names)) if match_key(name) in place_of)
        if name := next(names, None):
            matches.append(Match(place_of.pop(match_key(name)), place, ("name",), True))
    while found := _likeliest(ours, theirs, matches):
        matches += found
    # Types alone are evidence only if they leave no other column that a header could be.
    is_complete = len(matches) == min(len(ours), len(theirs))
    return [match for match in matches if match.is_sure or is_complete]


def _likeliest(ours: Sequence[Column], theirs: Sequence[Column], made: Sequence[Match]) -> list[Match]:
    """Return the best supported of the open pairs that have no equal rival."""
    is_same_order = all(match.ours == match.theirs for match in made)
    open_ours = sorted(set(range(len(ours))) - {match.ours for match in made})
    open_theirs = sorted(set(range(len(theirs))) - {match.theirs for match in made})
    scored = []
    for left, right in product(open_ours, open_theirs):
        if evidence := _evidence(ours[left], theirs[right], is_same_order and left == right):
            score, clues = evidence
            scored.append(
                (score, Match(left, right, clues, any(score[:2]), _doubt(ours[left], theirs[right])))
            )
    unrivalled = [
        (score, match)
        for score, match in scored
        if not any(
            rival >= score and (other.ours == match.ours) != (other.theirs == match.theirs)
            for rival, other in scored
        )
    ]
    best = max((score for score, _ in unrivalled), default=None)
    return [match for score, match in unrivalled if score == best]


def _evidence(
    ours: Column, theirs: Column, is_in_place: bool
) -> tuple[tuple[int, ...], tuple[str, ...]] | None:
    """Return how strongly two columns seem to be one, and why; or None if they cannot be."""
    common, families = ours.families & theirs.families, (ours.families, theirs.families)
    are_numbers = all(family & _NUMBERS for family in families)
    are_codes = all(family and family <= {"int", "text"} for family in families)
    is_spoilt = {"text"} in families and ours.has_figures and theirs.has_figures
    if not (common or are_numbers or are_codes or is_spoilt or not all(families)) or _differ_in_name(
        ours, theirs
    ):
        return None
    likeness = _likeness(ours, theirs)
    shared = len(ours.words & theirs.words)
    has_values = shared >= LEAST_SHARED and 2 * shared >= min(len(ours.words), len(theirs.words))
    if not (likeness or has_values or _look_alike(ours, theirs)):
        return None
    clues = {"meaning": likeness, "values": has_values, "type": bool(common), "place": is_in_place}
    return tuple(map(int, clues.values())), tuple(clue for clue, holds in clues.items() if holds)


def _doubt(ours: Column, theirs: Column) -> str:
    """Return why two columns of numbers may not be in one unit, if anything suggests that."""
    if not all(column.families & _NUMBERS and "time" not in column.families for column in (ours, theirs)):
        return ""
    if says_more(ours.name, theirs.name):
        return "one name says more"
    are_codes = any("id" in meaning for meaning in ours.meanings | theirs.meanings)
    values = ([value for sent in column.sent for value in sent.values] for column in (ours, theirs))
    return "its values are of another magnitude" if not are_codes and differ_in_magnitude(*values) else ""


def _differ_in_name(ours: Column, theirs: Column) -> bool:
    """Whether the names say that these are two things, as `net_price` and `gross_price` do."""
    pairs = list(product(ours.meanings, theirs.meanings))
    return are_numbered(ours.name, theirs.name) or (bool(pairs) and all(are_opposed(*pair) for pair in pairs))


def _likeness(ours: Column, theirs: Column) -> int:
    """Return 2 for names that mean the same, 1 if one says more than the other, and else 0."""
    if ours.names & theirs.names or ours.meanings & theirs.meanings:
        return 2
    is_similar = any(sound_alike(*pair) for pair in product(ours.names, theirs.names))
    is_narrower = any(left < right or right < left for left, right in product(ours.meanings, theirs.meanings))
    return int(is_similar or is_narrower)


def _look_alike(ours: Column, theirs: Column) -> bool:
    common = ours.families & theirs.families
    if common & {"time", "bool", "json"}:
        return True
    return abs(ours.digits - theirs.digits) <= 1 if common & _NUMBERS else bool(ours.shapes & theirs.shapes)
