"""Holes and withdrawn partitions, with the command to run next."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lakegate.cli.render.layout import MOST_LINES, advise, headline, span
from lakegate.errors import counted
from lakegate.lake.display import abridged

if TYPE_CHECKING:
    from lakegate import DeliveryReport, HoleReport


def render_holes(holes: Sequence["HoleReport"], held: Sequence["DeliveryReport"] = ()) -> None:
    """Print the holes by cause. A delivery that is not in `held` may be waiting instead."""
    _render_absent([hole for hole in holes if hole.awaits_rebuild], "until the models are rebuilt")
    open_holes = [hole for hole in holes if not hole.awaits_rebuild]
    _render_awaited([hole for hole in open_holes if hole.senders])
    groups: dict[tuple[str, str], list[HoleReport]] = {}
    for hole in (hole for hole in open_holes if not hole.senders):
        if hole.ref == hole.table:
            extent = "its NULL partition" if hole.partition else "it has no rows: its unit"
            headline("withdrawn", hole.table, f"{extent} is recalled until the model or its inputs change")
            advise("To go without", "reject", hole.ref, "--reason", "...")
        else:
            feed_or_table = re.split("[/@]", hole.ref)[0]
            groups.setdefault((hole.cause, feed_or_table), []).append(hole)
    for (cause, _), group in groups.items():
        refs = sorted({hole.ref for hole in group})
        is_known = cause != "held" or {delivery.ref for delivery in held}.issuperset(refs)
        why = f"{span(refs)} {'is' if len(refs) == 1 else 'are'} {cause if is_known else 'unpublished'}"
        _render_absent(group, f"while {why}")
        if cause != "held":
            advise("To go without", "reject", refs[0], "--reason", "...")


def _render_absent(holes: Sequence["HoleReport"], until: str) -> None:
    from lakegate.lake.holes import partitions_by_tables

    for tables, partitions in partitions_by_tables(holes).items():
        headline("waiting", span(partitions), f"absent from {counted(len(tables), 'table')} {until}")


def _render_awaited(holes: Sequence["HoleReport"]) -> None:
    """Print the partitions that `wait_for: all` keeps back, the latest last."""
    groups: dict[tuple[str, ...], list[HoleReport]] = {}
    for hole in sorted(holes, key=lambda hole: hole.partition):
        groups.setdefault(hole.senders, []).append(hole)
    listed = list(groups.values())
    if earlier := [hole for group in listed[:-MOST_LINES] for hole in group]:
        listed = [earlier, *listed[-MOST_LINES:]]
    for group in listed:
        senders = sorted({sender for hole in group for sender in hole.senders})
        _render_absent(group, f"until {abridged(senders)} {'has' if len(senders) == 1 else 'have'} published")
    if listed:
        advise("To go without", "reject", listed[0][0].ref, "--reason", "...")


def render_withdrawn(holes: Sequence["HoleReport"], is_dry_run: bool) -> None:
    """Print the published partitions that a call has taken from readers, by the hole that caused it."""
    from lakegate.lake.holes import partitions_by_tables

    groups: dict[str, list[HoleReport]] = {}
    for hole in (hole for hole in holes if hole.ref != hole.table):  # `render_holes` names the others.
        groups.setdefault(_why(hole), []).append(hole)
    verb = "would no longer be" if is_dry_run else "is no longer"
    for why, group in list(groups.items())[:MOST_LINES]:
        for tables, partitions in partitions_by_tables(group).items():
            agreeing = verb if is_dry_run or len(partitions) == 1 else "are no longer"
            headline(
                "withdrawn", span(partitions), f"{agreeing} published in {abridged(tables)}, because {why}"
            )
    if rest := sorted({hole.partition for group in list(groups.values())[MOST_LINES:] for hole in group}):
        headline("withdrawn", span(rest), "likewise; --json lists the tables and causes")


def _why(hole: "HoleReport") -> str:
    if hole.senders:
        return f"{hole.ref} awaits {abridged(hole.senders)}"
    return f"{hole.ref} is {hole.cause}"
