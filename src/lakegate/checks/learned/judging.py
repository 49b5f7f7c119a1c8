"""Judging a delivery against its history."""

from collections.abc import Callable, Sequence

from lakegate.checks.learned.history import MINIMUM, Seen
from lakegate.engine import Session
from lakegate.project import Feed
from lakegate.units import CheckResult


def judge(
    feed: Feed, current: Seen, history: Sequence[Seen], open_session: Callable[[], Session]
) -> list[CheckResult]:
    if feed.learn.level == "off":
        return []
    if len(history) < MINIMUM:
        return [CheckResult("learned", "skipped", message=f"skipped: fewer than {MINIMUM} deliveries")]
    rows, usual = current.profile["rows"], history[-1].profile["rows"]
    is_usual = usual * 0.85 <= rows <= usual * 1.15
    message = f"{rows} rows, against {usual}"
    status = "passed" if is_usual else "failed"
    return [CheckResult("learned volume", status, feed.learn.level, message, rows, baseline=usual)]


def describe(feed: Feed, history: Sequence[Seen]) -> list[CheckResult]:
    return []


def check_skips(feed: Feed) -> None:
    """Refuse a `skip` entry that names no metric."""
