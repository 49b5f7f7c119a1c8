"""A feed's own checks and its key, applied to the rows that passed the column rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lakegate import checks
from lakegate.checks.learned import profile
from lakegate.engine import literal
from lakegate.gate import keys
from lakegate.gate.batch import TypedRows
from lakegate.project import Check, Feed
from lakegate.units import CheckResult, Measures


@dataclass(frozen=True, slots=True)
class Sifted:
    results: list[CheckResult]
    """The declared checks in their order, then `key`."""
    measures: Measures
    profile: dict[str, Any] | None
    row_rules: frozenset[str]
    turned_by_rules: int
    """The records that row rules turned away. Unlike repeats and withheld groups, they count as bad."""


def sift(batch: TypedRows, feed: Feed) -> Sifted:
    session = batch.session
    own = [check for check in feed.named_checks if not checks.reads(check)]
    quarantining = [check for check in own if checks.on_fail(check, True) == "quarantine"]
    row_rules = [check for check in quarantining if checks.is_row_rule(check)]
    first = checks.audit(session, row_rules, is_feed=True)
    turned = _turn_away(batch, row_rules, first.results, were_checked=False)

    is_unique = bool(feed.key) and keys.is_unique(batch, feed)
    rest = [check for check in own if check not in row_rules]
    second = checks.audit(session, rest, is_feed=True, unique_on=feed.key if is_unique else ())
    seen = None if feed.learn.level == "off" else profile(session, feed, batch.schema)
    _turn_away(batch, quarantining, second.results, were_checked=True)

    by_name = {result.name: result for result in first.results + second.results}
    results = [by_name[check.name] for check in own if check.name in by_name]
    if feed.key:
        results.append(keys.NO_CONFLICT if is_unique else keys.deduplicate(batch, feed))
    return Sifted(results, second.measures, seen, frozenset(check.name for check in row_rules), turned)


def _turn_away(
    batch: TypedRows, rules: Sequence[Check], results: Sequence[CheckResult], were_checked: bool
) -> int:
    failed = {result.name for result in results if result.status == "failed"}
    lines = [
        f"SELECT _line, {literal(check.name)} FROM ({checks.failing_rows(check)})"
        for check in rules
        if check.name in failed
    ]
    return batch.turn_away(" UNION ALL ".join(lines), were_checked) if lines else 0
