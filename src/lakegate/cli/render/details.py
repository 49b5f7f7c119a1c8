"""`show`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import lakegate
from lakegate.cli.output import say, say_table, when
from lakegate.cli.render import senders, verdicts
from lakegate.cli.render.holes import render_holes
from lakegate.cli.render.layout import INDENT, advise, headline
from lakegate.errors import counted
from lakegate.lake.display import abridged, full_name, subject, unit_state
from lakegate.lake.samples import readable_sample

if TYPE_CHECKING:
    from lakegate import CheckReport, DataUnit, DeliveryReport, SenderReport, TableReport, TableSummary

_MOST_UNITS = 15
_EFFECTS = {"warn": "warns", "quarantine": "quarantines"}


def render_details(report: "DeliveryReport | TableReport | DataUnit | SenderReport") -> None:
    if isinstance(report, lakegate.DeliveryReport):
        _render_delivery(report)
    elif isinstance(report, lakegate.TableReport):
        _render_table(report)
    elif isinstance(report, lakegate.SenderReport):
        senders.render_sender(report)
        _render_learned(report.learned)
    else:
        render_unit(report)


def render_summaries(tables: Sequence["TableSummary"]) -> None:
    rows = [(table.name, table.kind, table.unit_count, _one_line(table.description)) for table in tables]
    say_table(["table", "kind", "units", "description"], rows) if rows else say("There are no tables yet.")


def _one_line(description: str | None) -> str:
    return " ".join((description or "").split())


def render_unit(unit: "DataUnit") -> None:
    headline("unit", unit.ref, unit_state(unit))
    _fact("id", unit.id)
    _fact("publisher", unit.publisher)
    _fact("published", when(unit.published_time))
    _fact("recalled", unit.recall_time and when(unit.recall_time))
    _fact("labels", _pairs(unit.labels))
    _fact(
        "size", ("" if unit.rows is None else f"{counted(unit.rows, 'row')}, ") + counted(unit.size, "byte")
    )
    _fact("sha256", unit.sha256)
    _fact("sources", abridged(str(id)[:8] for id in unit.sources))
    for location in unit.locations:
        _fact("location", f"{location.url}  {_pairs(location.labels)}")


def _fact(name: str, value: object) -> None:
    if value:
        say((f"{name:<{INDENT}}", "dim"), str(value))


def _pairs(values: Mapping[str, object]) -> str:
    def spell(value: object) -> str:
        if isinstance(value, Mapping):
            return f"({_pairs(value)})"
        return repr(value) if isinstance(value, str) and not value.replace("-", "").isalnum() else str(value)

    return ", ".join(f"{name}={spell(value)}" for name, value in values.items() if value != {})


def _render_delivery(delivery: "DeliveryReport") -> None:
    from lakegate.project import feed_table

    note = f"in commit {delivery.commit}" if delivery.state == "published" else delivery.reason or ""
    headline(delivery.state, full_name(delivery), "" if delivery.state == "held" else note)
    _fact("id", delivery.id)
    _fact("sender", delivery.sender)
    _fact("publisher", delivery.publisher)
    _fact("arrived", when(delivery.arrived))
    _fact("as of", delivery.as_of != delivery.arrived and when(delivery.as_of))
    _fact("read as", _pairs(delivery.detected))
    if delivery.amendments:
        _fact("amended by", ", ".join(str(id)[:8] for id in delivery.amendments))
    totals = f"{delivery.rows_accepted:,} accepted + {delivery.rows_quarantined:,} quarantined"
    erased = f"; {delivery.rows_erased:,} more erased" if delivery.rows_erased else ""
    _fact("records", f"{delivery.rows_received:,} received = {totals}{erased}")
    _fact("partitions", abridged(delivery.partitions))
    for name, tally in (("repaired", delivery.repairs), ("quarantine", delivery.quarantine_reasons)):
        for cause, count in tally.items():
            _fact(name, f"{cause} ({count:,})")
    _render_checks(delivery.checks, delivery.ref, feed_table(delivery.feed))
    say()
    if delivery.rows_quarantined:
        advise("To send back", "show", delivery.ref, "--quarantine", "--format", "csv")
        advise("To mend", "rejects", delivery.ref, "--to", "rejects.xlsx")
    if delivery.state == "held":
        verdicts.advise_on_hold(delivery)
    elif delivery.state == "waiting":
        verdicts.advise_on_waiting(delivery)
    elif delivery.state == "published":
        advise("If it is wrong", "recall", delivery.ref, "--reason", "...")


def _render_checks(checks: Sequence["CheckReport"], ref: str, own_table: str) -> None:
    from lakegate.lake.reports import after_status

    if checks:
        say()
    for check in checks:
        is_bad = check.status in ("failed", "errored")
        effect = "waived" if check.waived else "holds" if check.holds else _EFFECTS.get(check.on_fail)
        is_repair = check.status == "failed" and check.on_fail == "allow"
        where = "" if check.table == own_table and check.partition is None else f"{subject(check)} "
        word = f"{'repaired' if is_repair else check.status:<{INDENT}}"
        outcome = f" ({effect})" if is_bad and effect else ""
        style = "bold red" if check.holds else "yellow" if is_bad else "dim"
        message = after_status(check)
        say((word, style), where, (check.name, "bold"), outcome, (f": {message}" if message else ""))
        if check.sample:
            rows = [list(row.values()) for row in readable_sample(check.sample)]
            say_table(list(check.sample[0]), rows, INDENT + 2, 50)
        if check.suspects:
            say(" " * INDENT, f"Behind it: {', '.join(check.suspects)}")
        if check.has_rows:
            advise("All its rows", "show", ref, "--check", check.name)


def _render_table(table: "TableReport") -> None:
    from lakegate.project.fields import contract_type

    headline(table.kind, table.name, _one_line(table.description))
    _fact("publisher", table.publisher)
    _fact("labels", _pairs(table.labels))
    _fact("reads", ", ".join(table.inputs))
    _fact("partitions", table.partition_by and f"by {table.partition_by}")
    _fact("columns", ", ".join(f"{name} {contract_type(kind)}" for name, kind in table.schema))
    for name, description in table.column_descriptions.items():
        say(" " * INDENT, (name, "bold"), f": {_one_line(description)}")
    say()
    if table.senders:  # One unit for each sender and partition would say less than the grid does.
        _fact("units", f"{table.unit_count:,}; meta.units has them")
    elif len(table.units) == 1:
        render_unit(table.units[0])
    elif table.units:
        rows = [
            (
                str(unit.id)[:8],
                unit.partition or "",
                unit.rows,
                unit_state(unit),
                unit.publisher,
                when(unit.published_time),
            )
            for unit in table.units[-_MOST_UNITS:]
        ]
        say_table(["unit", "partition", "rows", "state", "publisher", "published"], rows)
        _fact(
            "",
            len(table.units) > _MOST_UNITS
            and f"The last {_MOST_UNITS} of {len(table.units):,}; meta.units has all.",
        )
    else:
        say("Nothing is published.")
    is_single = len(table.units) == 1
    _render_checks(
        [check for check in table.checks if is_single or check.status in ("failed", "errored")],
        table.name,
        table.name,
    )
    if table.checks and not is_single:
        _fact(
            "checks",
            ", ".join(
                f"{count:,} {status}"
                for status, count in Counter(check.status for check in table.checks).items()
            ),
        )
    _render_checks(table.refused, table.name, table.name)
    render_holes(table.holes)
    _render_learned(table.learned)
    for sender in table.senders:
        _render_learned(sender.learned, f"{sender.name}: ")
    if table.senders:
        senders.render_senders(table.senders)
    if table.invariants:
        say()
        say("Its recent deliveries have all kept to these. To make one a rule, paste it into the feed:")
        for line in ("    checks:", *(f"      {check}" for check in table.invariants)):
            say((line, "cyan"))


def _render_learned(limits: Sequence["CheckReport"], whose: str = "") -> None:
    learned: dict[str, list[str]] = {}
    for check in limits:
        column, _, metric = check.name.removeprefix("learned ").rpartition(".")
        expected = check.limit or check.message
        learned.setdefault(column or metric, []).append(f"{metric} {expected}" if column else expected)
    for name, expectations in learned.items():
        _fact("learned", whose + ("" if name == "learned" else f"{name}: ") + "; ".join(expectations))
