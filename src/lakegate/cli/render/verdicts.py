"""Deliveries, failed checks and dirty units, with the command to run next."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lakegate.cli.output import say, say_table, when
from lakegate.cli.render.layout import INDENT, MOST_LINES, PAD, advise, headline, span
from lakegate.errors import counted
from lakegate.lake.display import abridged, full_name, subject
from lakegate.lake.samples import readable_sample

if TYPE_CHECKING:
    from lakegate import CheckReport, DataUnit, DeliveryReport, FaultReport

_MOST_HOLDS = 4
_MOST_CHECKS = 3
_MOST_COLUMNS = 8


def counts(deliveries: Sequence["DeliveryReport"]) -> str:
    """Return the rows accepted, and what was repaired and quarantined, with the commonest causes."""
    from lakegate.lake.reports import header_repairs
    from lakegate.units.wording import GateCode

    text = counted(sum(delivery.rows_accepted for delivery in deliveries), "row")
    repairs = sum((Counter(delivery.repairs) for delivery in deliveries), Counter[str]())
    reasons = sum((Counter(delivery.quarantine_reasons) for delivery in deliveries), Counter[str]())
    of_headers = {
        repair: reason for delivery in deliveries for repair, reason in header_repairs(delivery).items()
    }
    if repaired := sum(delivery.rows_repaired for delivery in deliveries):
        cell_repairs = (repair for repair, _ in repairs.most_common() if repair not in of_headers)
        text += f"; {repaired:,} repaired ({abridged(cell_repairs, 3)})"
    if aliases := [reason for reason in of_headers.values() if reason.code is GateCode.READ_BY_ALIAS]:
        text += "; " + abridged(
            (f"`{alias.figures['header']}` read as {alias.column}" for alias in aliases), 3
        )
    if quarantined := sum(delivery.rows_quarantined for delivery in deliveries):
        causes = (f"{count:,} {name}" for name, count in reasons.most_common())
        text += f"; {quarantined:,} quarantined ({abridged(causes, 3)})"
    if erased := sum(delivery.rows_erased for delivery in deliveries):
        text += f"; {erased:,} erased"
    return text


def render_failure(check: "CheckReport", where: str = "", rows: int = 3) -> None:
    say(PAD, where, (check.name, "bold"), f": {check.message}")
    if check.sample and rows:
        names = list(check.sample[0])[:_MOST_COLUMNS]
        shown = [[row[name] for name in names] for row in readable_sample(check.sample[:rows])]
        say_table([name.removeprefix("_") for name in names], shown, INDENT + 2, 70 if len(names) < 4 else 24)


def render_held(deliveries: Sequence["DeliveryReport"]) -> None:
    """Print the held deliveries. Those that are one level shift are printed once."""
    ids = {delivery.id for delivery in deliveries}
    for feed in dict.fromkeys(delivery.feed for delivery in deliveries):
        firsts = [
            delivery for delivery in deliveries if delivery.feed == feed and delivery.shift_of not in ids
        ]
        unlisted = [first for first in firsts[_MOST_HOLDS + MOST_LINES :] if first.sender]
        for index, first in enumerate(firsts[: len(firsts) - len(unlisted)]):
            followers = [delivery for delivery in deliveries if delivery.shift_of == first.id]
            if index < _MOST_HOLDS:
                render_hold(first, followers)
            else:  # Deciding the earlier ones often settles these.
                more = f" (and {len(followers):,} like it)" if followers else ""
                headline("held", full_name(first) + more, first.reason or "")
        if unlisted:
            render_unlisted("held", unlisted)


def render_unlisted(word: str, deliveries: Sequence["DeliveryReport"]) -> None:
    senders = abridged(dict.fromkeys(delivery.sender or delivery.feed for delivery in deliveries))
    headline(word, f"{len(deliveries):,} more", f"from {senders}; --json lists them all")


def render_hold(delivery: "DeliveryReport", followers: Sequence["DeliveryReport"] = ()) -> None:
    from lakegate.project import feed_table

    holding = [check for check in delivery.checks if check.holds]
    headline("held", full_name(delivery), counted(delivery.rows_received, "record"))
    for index, check in enumerate(holding[:_MOST_CHECKS]):
        where = "" if check.table == feed_table(delivery.feed) else f"{subject(check)} fails "
        render_failure(check, where, rows=0 if any(earlier.sample for earlier in holding[:index]) else 3)
    if len(holding) > _MOST_CHECKS:
        say(PAD, f"It also fails {abridged(dict.fromkeys(check.name for check in holding[_MOST_CHECKS:]))}.")
    suspects = dict.fromkeys(name for check in holding for name in check.suspects)
    if len(suspects) > 1:
        say(PAD, f"The fault may lie in any of: {abridged(suspects, 24)}.")
    if followers:
        names = span([follower.name for follower in followers])
        say(
            PAD,
            f"A level shift: it continues in {names}. Approving this one judges them again.",
        )
    advise("Look closer", "show", delivery.ref)
    advise_on_hold(delivery)


def advise_on_hold(delivery: "DeliveryReport") -> None:
    from lakegate.lake.reports import can_approve

    if delivery.resent_as:
        advise("It was resent", "show", str(delivery.resent_as)[:8])
    elif can_approve(delivery):
        advise("If it is right", "approve", delivery.ref, "--reason", "...")
    advise("If it is wrong", "reject", delivery.ref, "--reason", "...")


def render_waiting(deliveries: Sequence["DeliveryReport"], with_advice: bool = False) -> None:
    """Print the deliveries by reason. The first that waits for files of its own comes with advice."""
    from lakegate.lake.reports import lacks_files

    groups: dict[str | None, list[DeliveryReport]] = {}
    for delivery in deliveries:
        groups.setdefault(delivery.reason, []).append(delivery)
    is_advised, unlisted = False, []
    for index, (reason, group) in enumerate(groups.items()):
        is_incomplete = lacks_files(group[0])
        if index >= MOST_LINES and (group[0].sender or is_incomplete):
            unlisted += group
            continue
        headline("waiting", abridged((delivery.ref for delivery in group), 3), reason or "")
        if is_incomplete and with_advice and not is_advised:
            advise_on_waiting(group[0])
            is_advised = True
    if unlisted:
        render_unlisted("waiting", unlisted)


def advise_on_waiting(delivery: "DeliveryReport") -> None:
    from lakegate.lake.reports import lacks_files

    if lacks_files(delivery):
        advise("To go without", "approve", delivery.ref, "--reason", "...")
        advise("To drop it", "reject", delivery.ref, "--reason", "...")


def render_faults(faults: Sequence["FaultReport"]) -> None:
    for fault in faults[:MOST_LINES]:
        headline(
            "unreadable",
            fault_owner(fault),
            f"{fault.path}: {fault.cause.rstrip('.')} (since {when(fault.since)})",
        )
    if rest := faults[MOST_LINES:]:
        owners = abridged(dict.fromkeys(map(fault_owner, rest)))
        headline("unreadable", f"{len(rest):,} more", f"of {owners}; --json lists them all")


def fault_owner(fault: "FaultReport") -> str:
    return f"{fault.feed}/{fault.sender}" if fault.sender else fault.feed


def render_refusals(refused: Sequence["CheckReport"], outcome: str = "the old tables stay") -> None:
    for table in dict.fromkeys(check.table for check in refused):
        failures = [check for check in refused if check.table == table]
        headline("refused", table, f"its new build fails on published data, so {outcome}")
        for index, check in enumerate(failures[:_MOST_CHECKS]):
            where = _replayed_delivery(check) or subject(check)
            render_failure(check, f"{where} fails ", rows=0 if index else 3)
        if len(failures) > _MOST_CHECKS:
            say(PAD, f"And {counted(len(failures) - _MOST_CHECKS, 'more failure')}.")
        advise("Once mended", "run")
        if all(check.waivable for check in failures):
            advise("If it is right", "approve", table, "--reason", "...")


def render_frozen(tables: Sequence[str]) -> None:
    if tables:
        headline("frozen", abridged(tables), "no edit or rebuild applies until the refused build passes")


def _replayed_delivery(check: "CheckReport") -> str | None:
    """Return the delivery that an edited contract fails on. Only a refusal of its feed's table has one."""
    from lakegate.project import feed_table

    if len(check.suspects) != 1:
        return None
    feed = check.suspects[0].partition("/")[0]
    return check.suspects[0] if check.table == feed_table(feed) else None


def render_dirty(units: Sequence["DataUnit"]) -> None:
    for dataset, publisher in dict.fromkeys((unit.dataset, unit.publisher) for unit in units):
        group = [unit for unit in units if (unit.dataset, unit.publisher) == (dataset, publisher)]
        is_file = group[0].schema is None
        cure = (
            f"{publisher} must make and publish it again"
            if is_file
            else f"`run` rebuilds it; contact {publisher}"
        )
        headline("dirty", abridged((unit.ref for unit in group), 3), f"rests on something recalled: {cure}")
