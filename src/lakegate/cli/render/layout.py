"""The lines that reports are made of: a headline, and the advice under it."""

from collections.abc import Sequence

from lakegate.cli.app import call
from lakegate.cli.output import say

STYLES = {"published": "green", "held": "bold red", "refused": "bold red", "recalled": "magenta"}
STYLES |= dict.fromkeys(
    ["waiting", "dirty", "frozen", "late", "skipped", "warning", "hole", "withdrawn"], "yellow"
)
STYLES |= dict.fromkeys(["unreadable", "behind", "still held"], "bold red")
INDENT = 11
PAD = " " * INDENT
MOST_LINES = 8
"""Of one kind, where there may be one for each sender."""


def headline(word: str, subject: str, rest: str = "") -> None:
    say((f"{word:<{INDENT}}", STYLES.get(word, "")), (subject, "bold"), (f"  {rest}" if rest else ""))


def advise(purpose: str, *words: str) -> None:
    say(PAD, (f"{purpose + ':':<16}", "dim"), (call.spell(*words), "cyan"))


def span(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} … {names[-1]} ({len(names):,})"
