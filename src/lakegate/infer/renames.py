"""Noticing that a header changed between files while its column stayed."""

import re
from difflib import SequenceMatcher
from itertools import combinations

from lakegate.engine import Session, literal
from lakegate.infer.amounts import differ_in_magnitude, says_more
from lakegate.infer.glossary import meanings
from lakegate.infer.survey import VALUES, Survey
from lakegate.readers.names import signs

LEAST_SHARED = 3
"""Two columns may have fewer values in common by chance."""
SOME_VALUES = "min_by(text, hash(text), 200)"
"""An aggregate that samples a column. Two columns with the same values keep the same ones."""


def merge_renamed(session: Session, survey: Survey) -> dict[str, list[str]]:
    """Return each column under its latest name, with its earlier ones. Its values take that name too."""
    files: dict[str, set[int]] = {}
    for position, file in reversed(list(enumerate(survey.files))):
        for name in file.names:
            files.setdefault(name, set()).add(position)
    columns: dict[str, list[str]] = {name: [] for name in files}
    latest = {name: name for name in files}
    apart = [(left, right) for left, right in combinations(files, 2) if files[left].isdisjoint(files[right])]
    # A header with another sign is another thing, however alike they are otherwise.
    header_signs = {
        name: signs(sent.header)
        for file in survey.files
        for name, sent in zip(file.names, file.source.fields, strict=False)
    }
    apart = [(left, right) for left, right in apart if header_signs[left] == header_signs[right]]
    for pair in _likely(session, survey, apart) if apart else ():
        new, old = sorted((latest[name] for name in pair), key=lambda name: -max(files[name]))
        if files[new].isdisjoint(files[old]):
            files[new] |= files[old]
            columns[new] += [old, *columns.pop(old)]
            latest.update(dict.fromkeys(columns[new], new))
            session.rows(f"UPDATE {VALUES} SET name = {literal(new)} WHERE name = {literal(old)}")
    return columns


def _likely(session: Session, survey: Survey, apart: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Of pairs that never share a file, return those that look like one column, the likeliest first."""
    names = ", ".join(map(literal, {name for pair in apart for name in pair}))
    values = f"FROM {VALUES} WHERE name IN ({names})"
    is_figure = dict(
        session.rows(rf"SELECT name, bool_or(regexp_full_match(text, '[-\d.,]*\d')) {values} GROUP BY 1")
    )
    shared = {
        (left, right): share
        for left, right, share in session.rows(rf"""
            WITH words AS (SELECT *, count(*) OVER (PARTITION BY name) AS size
                           FROM (SELECT DISTINCT name, text {values} AND regexp_matches(text, '\pL|\d{{5}}')))
            SELECT a.name, b.name, count(*) / min(least(a.size, b.size))
            FROM words a JOIN words b ON a.text = b.text AND a.name <> b.name
            GROUP BY ALL HAVING count(*) >= {LEAST_SHARED}""")
    }
    some_values = dict(session.rows(f"SELECT name, {SOME_VALUES} {values} GROUP BY 1"))
    swapped = _swapped_in_place(survey)
    scores = {}
    for left, right in apart:
        is_alike = is_figure.get(left) == is_figure.get(right)
        clues = [
            is_alike and sound_alike(left, right),
            shared.get((left, right), 0) >= 0.5,
            is_alike and {left, right} in swapped,
        ]
        are_amounts = is_figure.get(left) and is_figure.get(right) and "id" not in meanings(f"{left}_{right}")
        if are_amounts and (
            says_more(left, right) or differ_in_magnitude(some_values[left], some_values[right])
        ):
            continue
        if any(clues) and not are_numbered(left, right):
            scores[left, right] = (sum(clues), clues[0], shared.get((left, right), 0))
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _swapped_in_place(survey: Survey) -> list[set[str]]:
    """Return the pairs that are the only difference between two layouts."""
    layouts = dict.fromkeys(tuple(file.names) for file in survey.files)
    changes = (
        [{old, new} for old, new in zip(one, other, strict=True) if old != new]
        for one, other in combinations(layouts, 2)
        if len(one) == len(other) > 1
    )
    return [pairs[0] for pairs in changes if len(pairs) == 1]


def sound_alike(left: str, right: str) -> bool:
    short, long = sorted((left, right), key=len)
    is_part = (len(short) > 2 and long.startswith(short)) or set(short.split("_")) < set(long.split("_"))
    is_contraction = re.fullmatch("[a-z][^aeiou]{2,3}", short) and re.fullmatch(".*".join(short), long)
    return is_part or bool(is_contraction) or SequenceMatcher(None, left, right).ratio() >= 0.85


def are_numbered(left: str, right: str) -> bool:
    """Whether names differ only in a number: `sales_2025` and `sales_2026` are two columns."""
    return re.sub(r"\d+", "0", left) == re.sub(r"\d+", "0", right)
