"""Globs: their fixed part, the paths that they match, and the sender that a path names."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from lakegate.project.senders import PLACEHOLDER

_TOKEN = re.compile(r"\{sender\}|(?:^|(?<=/))\*\*(?:/|$)|\[!?\]?[^\]]*\]|.", re.DOTALL)
_WILDCARD = re.compile(r"[*?\[]|\{sender\}")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@lru_cache(maxsize=4096)
def split_glob(pattern: str) -> tuple[str, str]:
    """Return a glob's fixed folder, with its trailing slash, and the rest."""
    pattern = os.path.expanduser(pattern).replace(os.sep, "/")
    server = re.match(r"(sftp://[^/]*)?", pattern)  # An IPv6 address has brackets.
    wildcard = _WILDCARD.search(pattern, server.end() if server else 0)
    cut = pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    return pattern[:cut], pattern[cut:] or "*"


def has_wildcard(pattern: str) -> bool:
    return bool(_WILDCARD.search(pattern))


def fits(name: str, rest: str) -> bool:
    """Whether a path below a glob's fixed part fits the rest of it, as it would on disk."""
    return _fits(name.split("/"), rest.split("/"))


def name_in(pattern: str, path: str) -> str | None:
    """Return the path below the glob's fixed part, or None if the glob does not match it."""
    fixed, rest = split_glob(pattern)
    name = path.removeprefix(fixed)
    return name if path.startswith(fixed) and fits(name, rest.replace(PLACEHOLDER, "*")) else None


def sender_in(pattern: str, name: str, known: tuple[str, ...] = ()) -> str:
    """Return what `{sender}` matches in a path below the fixed part; empty if nothing.

    Where it could match in several ways, it is the longest of the known senders, or else the shortest text.
    """
    rest = split_glob(pattern)[1]
    if PLACEHOLDER not in rest:
        return ""
    match = (known and _regex(rest, known).fullmatch(name)) or _regex(rest, ()).fullmatch(name)
    return match["sender"] if match else ""


def sender_of_folder(pattern: str, folder: str) -> str:
    """Return the sender of all that lies in a folder below the fixed part; empty if it does not say."""
    upper = re.match(r".*?\{sender\}[^/]*/", pattern)
    return sender_in(f"{upper[0]}**", folder) if upper else ""


@lru_cache(maxsize=256)
def _regex(rest: str, senders: tuple[str, ...]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(senders, key=len, reverse=True))) or "[^/]+?"
    pieces, sender = [], f"(?P<sender>{choices})"
    for token in _TOKEN.findall(rest):
        if token == PLACEHOLDER:
            pieces.append(sender)
            sender = "(?P=sender)"
        else:  # The file has matched the glob, so a class in brackets need only take one character.
            is_class = len(token) > 2 and token[0] == "["
            pieces.append(_WILDCARDS.get("?" if is_class else token) or re.escape(token))
    return re.compile("".join(pieces), re.DOTALL)


def _fits(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not parts or not names:
        return not parts and not names
    if parts[0] == "**":
        return len(parts) == 1 or any(_fits(names[skip:], parts[1:]) for skip in range(len(names)))
    return fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])
