"""What a run, or a decision, did."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lakegate.cli.app import NEEDS_DECISION, call, finish
from lakegate.cli.output import complain, say
from lakegate.cli.render import verdicts
from lakegate.cli.render.history import render_diff
from lakegate.cli.render.verdicts import abridged, counts, headline
from lakegate.errors import counted

if TYPE_CHECKING:
    from lakegate import CheckReport, DeliveryReport, RunResult, TableChange

_LISTED_UP_TO = 3
_MOST_WARNINGS = 10


def finish_run(result: "RunResult", if_idle: str = "Nothing new.") -> None:
    finish(result, lambda _: render_run(result, if_idle), NEEDS_DECISION if result.needs_decision else 0)


def render_run(result: "RunResult", if_idle: str = "Nothing new.") -> None:
    if result.dry_run:
        say(("Dry run: this is what would happen. Nothing has changed.", "bold"))
    for delivery in result.deliveries:
        if delivery.state in ("recalled", "rejected", "replaced"):
            headline(delivery.state, f"{delivery.feed}/{delivery.file}", delivery.reason or "")
    if not any(delivery.state == "recalled" for delivery in result.deliveries):
        for unit in result.recalled:
            if not unit.is_dirty:
                headline("recalled", unit.ref, f"from {unit.publisher}")
    for feed in dict.fromkeys(delivery.feed for delivery in result.published):
        _render_published([delivery for delivery in result.published if delivery.feed == feed])
    verdicts.render_held(result.held)
    verdicts.render_refusals(result.refused)
    verdicts.render_waiting([delivery for delivery in result.deliveries if delivery.state == "waiting"])
    if result.deliveries or result.tables:
        verdicts.render_holes(result.holes)
    verdicts.render_dirty(result.dirty)
    _render_warnings(result)
    _render_tables(result)
    if not any([result.deliveries, result.tables, result.refused, result.recalled, result.commit]):
        say(if_idle)
    if result.still_held:
        held = counted(result.still_held, "earlier delivery is", "earlier deliveries are")
        say(f"{held} still held: ", (call.spell("status"), "cyan"))


def _render_published(deliveries: Sequence["DeliveryReport"]) -> None:
    if len(deliveries) <= _LISTED_UP_TO:
        for delivery in deliveries:
            headline("published", f"{delivery.feed}/{delivery.file}", counts([delivery]))
        return
    first, last = deliveries[0], deliveries[-1]
    headline(
        "published",
        f"{first.feed}/{first.file} … {last.file}",
        f"{len(deliveries):,} files, {counts(deliveries)}",
    )
    if flawed := [delivery.file for delivery in deliveries if delivery.rows_quarantined]:
        say(" " * verdicts.INDENT, f"The quarantined records are from {abridged(flawed)}.")


def _render_warnings(result: "RunResult") -> None:
    located_checks = [(delivery.ref, check) for delivery in result.published for check in delivery.checks]
    located_checks += [(verdicts.subject(check), check) for check in result.checks]
    warned: dict[str, list[CheckReport]] = {}
    for where, check in located_checks:
        if check.status == "failed" and check.on_fail == "warn":
            warned.setdefault(where, []).append(check)
    lines = [
        f"{where}: {first.name}: {first.message}"
        + (f" (also {abridged(check.name for check in rest)})" if rest else "")
        for where, (first, *rest) in warned.items()
    ]
    for line in lines[:_MOST_WARNINGS]:
        complain("warning", line)
    if len(lines) > _MOST_WARNINGS:
        complain("warning", f"and {len(lines) - _MOST_WARNINGS:,} more; meta.checks has them all")
    for path, why in result.skipped:
        complain("warning", f"{path} was not taken: {why}")


def _render_tables(result: "RunResult") -> None:
    if not result.dry_run:
        if result.commit:
            changed = ", ".join(f"{change.table}{_extent(change)}" for change in result.tables)
            headline("commit", str(result.commit), changed)
        return
    for change in result.tables:
        headline("changes", change.table, _extent(change).strip())
        if change.diff:
            render_diff(change.diff, verdicts.INDENT)


def _extent(change: "TableChange") -> str:
    built = [partition for partition in dict.fromkeys(change.built) if partition is not None]
    gone = [
        partition
        for partition in dict.fromkeys(change.withdrawn)
        if partition is not None and partition not in change.built
    ]
    parts = [
        prefix + (abridged(names) if len(names) <= _LISTED_UP_TO else counted(len(names), "partition"))
        for prefix, names in (("", built), ("withdrew ", gone))
        if names
    ]
    return f" ({'; '.join(parts)})" if parts else ""
