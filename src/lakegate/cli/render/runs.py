"""What a run, or a decision, did."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lakegate.cli.app import NEEDS_DECISION, call, finish
from lakegate.cli.output import complain, say
from lakegate.cli.render import verdicts
from lakegate.cli.render.history import render_diff
from lakegate.cli.render.holes import render_holes, render_withdrawn
from lakegate.cli.render.layout import INDENT, MOST_LINES, headline
from lakegate.cli.render.verdicts import counts
from lakegate.errors import counted
from lakegate.lake.display import abridged, full_name, subject

if TYPE_CHECKING:
    from lakegate import CheckReport, DeliveryReport, RunResult, TableChange

_LISTED_UP_TO = 3
_MOST_WARNINGS = 10


def finish_run(result: "RunResult", if_idle: str = "Nothing new.", is_rejection: bool = False) -> None:
    finish(
        result,
        lambda _: render_run(result, if_idle, is_rejection),
        NEEDS_DECISION if result.needs_decision else 0,
    )


def render_run(result: "RunResult", if_idle: str = "Nothing new.", is_rejection: bool = False) -> None:
    _render_request(result)
    _render_ended(result.deliveries, is_rejection)
    if not any(delivery.state == "recalled" for delivery in result.deliveries):
        for unit in result.recalled:
            if not unit.is_dirty:
                headline("recalled", unit.ref, f"from {unit.publisher}")
    for feed in dict.fromkeys(delivery.feed for delivery in result.published):
        _render_published([delivery for delivery in result.published if delivery.feed == feed])
    verdicts.render_held(result.held)
    for delivery in result.left_held[:MOST_LINES]:
        headline("still held", full_name(delivery), delivery.reason or "")
    verdicts.render_refusals(result.refused)
    verdicts.render_frozen(result.frozen)
    verdicts.render_waiting([delivery for delivery in result.deliveries if delivery.state == "waiting"])
    render_withdrawn(result.withdrawn, result.dry_run)
    if result.deliveries or result.tables:
        render_holes(result.holes, (*result.held, *result.left_held))
    verdicts.render_dirty(result.dirty)
    _render_warnings(result)
    _render_skipped(result)
    _render_tables(result)
    if result.branch != "main" and not result.dry_run:
        changed = ", ".join(f"{change.table}{_extent(change)}" for change in result.tables)
        headline("branch", result.branch, changed or "has main's tables")
    elif not any(
        [result.deliveries, result.tables, result.refused, result.recalled, result.commit, result.renamed]
    ):
        unread = counted(len(result.faults), "inbox or file", "inboxes or files")
        say(f"Nothing was taken, and {unread} could not be read." if result.faults else if_idle)
    if result.still_held:
        held = counted(result.still_held, "earlier delivery is", "earlier deliveries are")
        say(f"{held} still held: ", (call.spell("status"), "cyan"))


def _render_request(result: "RunResult") -> None:
    if result.dry_run:
        say(("Dry run: this is what would happen. Nothing has changed.", "bold"))
    if result.edits:
        render_edits(result)
    for old, new in result.renamed:
        headline("renamed", old, f"to {new}")
    if amendment := result.amendment:
        changed = f", in {abridged(amendment.columns)}" if amendment.columns else ""
        rest = f"; {amendment.unchanged:,} unchanged" if amendment.unchanged else ""
        headline("amended", amendment.ref, f"{counted(amendment.records, 'record')}{changed}{rest}")
        if amendment.restored:
            say(" " * INDENT, f"Kept as sent, where only respelled: {abridged(amendment.restored)}.")


def render_edits(result: "RunResult") -> None:
    """Every table is named, since an edit that goes unseen can change any figure."""
    verb = "would be applied" if result.dry_run else "applied too"
    headline("edits", ", ".join(result.edits), f"not run before; {verb}")


def _render_ended(deliveries: Sequence["DeliveryReport"], is_rejection: bool) -> None:
    ended = [delivery for delivery in deliveries if delivery.state in ("recalled", "rejected", "replaced")]
    unlisted: dict[str, list[DeliveryReport]] = {}
    for index, delivery in enumerate(ended):
        if delivery.sender and index >= MOST_LINES:
            unlisted.setdefault(delivery.state, []).append(delivery)
        else:
            is_given_up = is_rejection and delivery.state == "recalled"
            note = "no correction is awaited any longer" if is_given_up else delivery.reason
            headline(delivery.state, full_name(delivery), note or "")
    for state, rest in unlisted.items():
        verdicts.render_unlisted(state, rest)


def _render_published(deliveries: Sequence["DeliveryReport"]) -> None:
    if len(deliveries) <= _LISTED_UP_TO:
        for delivery in deliveries:
            headline("published", full_name(delivery), counts([delivery]))
        return
    first, last = deliveries[0], deliveries[-1]
    named, files = f"{full_name(first)} … {last.name}", f"{len(deliveries):,} files"
    if (senders := len({delivery.sender for delivery in deliveries})) > 1:
        named, files = first.feed, f"{files} from {senders:,} senders"
    headline("published", named, f"{files}, {counts(deliveries)}")
    if flawed := [delivery.name for delivery in deliveries if delivery.rows_quarantined]:
        say(" " * INDENT, f"The quarantined records are from {abridged(flawed)}.")


def _render_warnings(result: "RunResult") -> None:
    located_checks = [(delivery.ref, check) for delivery in result.published for check in delivery.checks]
    located_checks += [(subject(check), check) for check in result.checks]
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


def _render_skipped(result: "RunResult") -> None:
    faults = {fault.path: fault for fault in result.faults}
    unlisted = 0
    for index, (path, why) in enumerate(result.skipped):
        fault = faults.get(path)
        if fault and fault.sender and index >= _MOST_WARNINGS:
            unlisted += 1
        elif fault and set(path) & set("*?{"):
            complain(
                "warning", f"the inbox of {verdicts.fault_owner(fault)}, {path}, could not be read: {why}"
            )
        else:
            complain("warning", f"{path} was not taken: {why}")
    if unlisted:
        complain("warning", f"and {unlisted:,} more could not be read; --json lists them all")


def _render_tables(result: "RunResult") -> None:
    if not result.dry_run:
        if result.commit:
            changed = ", ".join(f"{change.table}{_extent(change)}" for change in result.tables)
            headline("commit", str(result.commit), changed)
        return
    for change in result.tables:
        headline("changes", change.table, _extent(change).strip())
        if change.diff:
            render_diff(change.diff, INDENT)


def _extent(change: "TableChange") -> str:
    if change.is_dropped:
        return " (dropped)"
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
