"""The patterns of the JDK's `DateTimeFormatter` as strptime formats."""

import re
from itertools import product

_FIELDS = {
    "yy|uu": ["%y"],
    "y{1,4}|u{1,4}": ["%Y"],
    "MM?|LL?": ["%m"],
    "MMM|LLL": ["%b"],
    "MMMM|LLLL": ["%B"],
    "dd?": ["%d"],
    "D{1,3}": ["%j"],
    "E{1,3}": ["%a"],
    "EEEE": ["%A"],
    "HH?": ["%H"],
    "hh?": ["%I"],
    "a": ["%p"],
    "mm?": ["%M"],
    "ss?": ["%S"],
    "SSS": ["%g"],
    "S{1,6}": ["%f"],
    "S{7,9}": ["%n"],
    "X{1,5}|x{1,5}|Z{1,3}|Z{5}": ["%z"],
    "VV": ["%Z", "%z"],
    "T": ["T"],  # The JDK wants it in quotes, but the standard's own examples have none.
}
_TOKEN = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|.", re.DOTALL)
_MOST_FORMATS = 16


def strptime_formats(pattern: str) -> list[str]:
    """Return a format for each spelling that the pattern allows, or none if strptime cannot follow it."""
    sections = [[""]]  # The spellings so far of the whole, and of each optional section that is open.
    for token in _TOKEN.finditer(pattern):
        if token[0] == "[":
            sections.append([""])
            continue
        spellings = [*sections.pop(), ""] if token[0] == "]" and len(sections) > 1 else _spellings(token)
        sections[-1] = list(dict.fromkeys(map("".join, product(sections[-1], spellings))))
        if not 0 < len(sections[-1]) <= _MOST_FORMATS:
            return []
    # Of several optional sections, some combinations repeat a field.
    formats = [name for name in sections[0] if name and not re.search(r"(%[a-zA-Z]).*\1", name)]
    return formats if len(sections) == 1 and all(map(_is_clear, formats)) else []


def has_field(formats: list[str], letters: str) -> bool:
    """Whether any of the formats has one of these directives."""
    return any(letter in letters for name in formats for letter in re.findall("%(.)", name))


def _spellings(token: re.Match[str]) -> list[str]:
    if token[2]:
        return next((fields for letters, fields in _FIELDS.items() if re.fullmatch(letters, token[0])), [])
    if token[1] == "Z":  # As plain text it would leave the time in `read.timezone`.
        return ["%z"]
    if token[1] is not None:
        return [token[1].replace("''", "'").replace("%", "%%") or "'"]
    return [] if token[0] in "'#{}]" else [token[0].replace("%", "%%")]


def _is_clear(name: str) -> bool:
    """Whether a format is free of the slips that read a wrong time: `hh` for HH, DD for dd and mm for MM."""

    def has(letters: str) -> bool:
        return has_field([name], letters)

    return not ((has("I") and not has("p")) or (has("j") and has("mbB")) or (has("M") and not has("HI")))
