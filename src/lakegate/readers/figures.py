"""Finding a sender's figures in a line or a sidecar, by the named groups of a pattern.

The engine's RE2 does the matching, since it takes linear time whatever the text.
"""

import re
from collections.abc import Iterable

from lakegate.engine import Session

Figures = tuple[tuple[str, str], ...]
"""Each figure's name and text. A name may be there twice."""

_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|(?P<group>\((?:\?P?<(?P<name>\w+)>|(?!\?)))",
    re.DOTALL,
)
_DIGEST = re.compile(r"(?<![0-9A-Fa-f])(?:[0-9A-Fa-f]{32}){1,2}(?![0-9A-Fa-f])")


def group_names(pattern: str) -> dict[int, str]:
    """Return the names of a pattern's groups, by their numbers."""
    groups = (token for token in _TOKEN.finditer(pattern) if token["group"])
    return {number: group["name"] for number, group in enumerate(groups, 1) if group["name"]}


def in_full(pattern: str) -> str:
    return f"^(?:{pattern})$"


def find_figures(session: Session, pattern: str, texts: Iterable[str]) -> Figures | None:
    """Return the figures in the first of the texts that has a match, or None if none has.

    A digest is found in either case. A group that takes no part in the match gives no figure.
    """
    names, texts = group_names(pattern), list(texts)
    if {"md5", "sha256"} & set(names.values()):
        texts += [_DIGEST.sub(lambda digest: digest[0].lower(), text) for text in texts]
        texts += [_DIGEST.sub(lambda digest: digest[0].upper(), text) for text in texts]
    groups = "".join(f", regexp_extract_all($1, $2, {number})[1]" for number in names)
    for text in dict.fromkeys(texts):
        is_match, *values = session.row(f"SELECT regexp_matches($1, $2){groups}", [text, pattern])
        if is_match:
            found = zip(names.values(), values, strict=True)
            return tuple((name, value.strip()) for name, value in found if value is not None)
    return None
