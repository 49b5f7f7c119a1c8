"""Turning headers into column names, and into the keys that they are matched by."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from lakegate.project import INTERNAL_PREFIX, RESERVED_COLUMNS

_SIGN = re.compile(r"[%‰+±∆<>≤≥$¢-¥₠-⃀]|(?<!\w)[-\u2212](?=\d)|[-\u2212](?=\W*$)")
_SIGN_WORDS = {"%": "pct", "‰": "permille", "+": "plus", "-": "minus", "\u2212": "minus", "±": "plus minus"}
_SIGN_WORDS |= {
    "∆": "change",
    "<": "lt",
    ">": "gt",
    "≤": "le",
    "≥": "ge",
    "$": "dollars",
    "€": "eur",
    "£": "pounds",
}


@lru_cache(maxsize=8192)
def snake_case(header: str) -> str:
    """Return a header as a column name, in any script: `Order ID` and `orderId` both give `order_id`."""
    text = unicodedata.normalize("NFKC", header)
    text = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-zA-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text.lower())
    return "_".join(kept.split())


def match_key(header: str) -> str:
    """Return a key that is equal for headers that differ only in case, spacing or punctuation."""
    return snake_case(header).replace("_", "").casefold() or header.strip()


def leads_into(path: str, outer: str) -> bool:
    """Return whether a dotted path names something within what `outer` names."""
    keys, above = ([match_key(key) for key in dotted.split(".")] for dotted in (path, outer))
    return len(keys) > len(above) and keys[: len(above)] == above


@lru_cache(maxsize=8192)
def signs(header: str) -> str:
    """Return the signs in a header that change its meaning, though `match_key` drops them."""
    return "".join(_SIGN.findall(unicodedata.normalize("NFKC", header)))


def with_signs_spelled(header: str) -> str:
    """Return a header with words for its signs: `Margin %` gives `Margin pct`."""
    return _SIGN.sub(lambda sign: f" {_SIGN_WORDS.get(sign[0], '')} ", unicodedata.normalize("NFKC", header))


def namesakes(headers: Sequence[str]) -> set[str]:
    """Return the headers that have another's match key, and differ from it by more than case or spacing."""
    spellings: dict[str, set[str]] = {}
    for header in headers:
        spellings.setdefault(match_key(header), set()).add(punctuated_key(header))
    return {header for header in headers if len(spellings[match_key(header)]) > 1}


@lru_cache(maxsize=8192)
def punctuated_key(header: str) -> str:
    """Return a key that is equal for headers that differ only in case or in what joins their words."""
    return re.sub(r"[\s_]|(?<=\w)-(?=[^\W\d])", "", header).casefold()


def column_names(headers: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Return a distinct snake_case name for each header."""
    return _distinct([snake_case(header) for header in headers], taken, match_key)


def raw_names(headers: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the headers as sent, changed only where SQL could not tell them apart, or from `taken`."""
    names = [header.replace("\0", "") if header.strip() else "" for header in headers]
    names = [name[1:] if name.lower().startswith(INTERNAL_PREFIX) else name for name in names]
    return _distinct(names, [*RESERVED_COLUMNS, *taken], str.lower)


def _distinct(names: Sequence[str], taken: Iterable[str], key: Callable[[str], str]) -> list[str]:
    used = set(map(key, taken))
    sent = set(map(key, names))
    numbers: dict[str, int] = {}
    distinct = []
    for position, given in enumerate(names, 1):
        name = stem = given or f"column_{position}"
        while key(name) in used or (name != given and key(name) in sent):
            numbers[stem] = numbers.get(stem, 1) + 1
            name = f"{stem}_{numbers[stem]}"
        used.add(key(name))
        distinct.append(name)
    return distinct
