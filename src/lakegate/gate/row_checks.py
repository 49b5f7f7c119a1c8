"""A feed's own checks and its key, applied to the rows that passed the column rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lakegate import checks
from lakegate.checks.learned import profile
from lakegate.gate import keys
from lakegate.gate.typed_rows import TypedRows
from lakegate.project import Check, Feed
from lakegate.readers import times
from lakegate.units import CheckResult, Measures, Reason
from lakegate.units.wording import GateCode


@dataclass(frozen=True, slots=True)
class Checked:
    results: list[CheckResult]
    """The declared checks in their order, then `key`."""
    measures: Measures
    profile: dict[str, Any] | None
    row_rules: frozenset[str]
    """The names of the checks that quarantine single records."""
    bad_records: int
    """Those that the column rules or row rules quarantined. Repeats and withheld groups do not count."""


def check_rows(rows: TypedRows, feed: Feed, rules: int) -> Checked:
    """Run the checks that read no other table, and quarantine what they and the key reject.

    Row rules go first, so that the batch checks and the profile do not see the records that break them.
    `rules` is the edition of the reading rules that the rows were read by.
    """
    session = rows.session
    single_table = [check for check in feed.named_checks if not checks.reads(check)]
    if feed.read.timezone and rules > 1:
        single_table = [_in_zone(rows, check, times.Zone(feed.read.timezone)) for check in single_table]
    quarantining = [check for check in single_table if checks.on_fail(check, True) == "quarantine"]
    row_rules = [check for check in quarantining if checks.is_row_rule(check)]
    row_audit = checks.audit(session, row_rules, is_feed=True, masks=rows.masks)
    rows.quarantine(_failing_rows(row_rules, row_audit.results), were_checked=False)
    bad_records = rows.quarantined

    is_unique = bool(feed.key) and keys.is_unique(rows, feed)
    batch_checks = [check for check in single_table if check not in row_rules]
    unique_on = feed.key if is_unique else ()
    batch_audit = checks.audit(session, batch_checks, is_feed=True, unique_on=unique_on, masks=rows.masks)
    batch_profile = None if feed.learn.level == "off" else _profile(rows, feed)
    rows.quarantine(_failing_rows(quarantining, batch_audit.results), were_checked=True)

    by_name = {result.name: result for result in row_audit.results + batch_audit.results}
    results = [by_name[check.name] for check in single_table if check.name in by_name]
    if feed.key:
        results.append(keys.NO_CONFLICT if is_unique else keys.deduplicate(rows, feed))
    row_rule_names = frozenset(check.name for check in row_rules)
    return Checked(results, batch_audit.measures, batch_profile, row_rule_names, bad_records)


def _profile(rows: TypedRows, feed: Feed) -> dict[str, Any]:
    if not rows.masks:
        return profile(rows.session, feed, rows.schema)
    # A profile scans its rows several times, and hashing is the slow part.
    rows.session.rows(f"CREATE TABLE _lg_masked AS {rows.masked(f'FROM {checks.BATCH}')}")
    measured = profile(rows.session, feed, rows.stored_schema, "_lg_masked")
    rows.session.rows("DROP TABLE _lg_masked")
    return measured


def _in_zone(rows: TypedRows, check: Check, zone: times.Zone) -> Check:
    """Return the check with an offset on each instant that `complete` asks for."""
    wanted = dict(check.wanted)
    for name in (name for name, kind in rows.schema if kind == times.ZONED and name in wanted):
        instants = ", ".join(times.constant(text, times.ZONED, zone) for text in wanted[name])
        wanted[name] = tuple(rows.session.row(f"SELECT [{instants}]::VARCHAR[]")[0])
    return check if wanted == check.wanted else check.model_copy(update={"values": wanted})


def _failing_rows(rules: Sequence[Check], results: Sequence[CheckResult]) -> list[tuple[Reason, str]]:
    """Return the reason and a SELECT of the rows for each rule that failed, in the order of their names."""
    failed = {result.name for result in results if result.status == "failed"}
    return [
        (Reason.of(GateCode.BREAKS_CHECK, failed_check=check.name), checks.failing_rows(check))
        for check in sorted(rules, key=lambda check: check.name)
        if check.name in failed
    ]
