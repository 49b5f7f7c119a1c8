"""Describing holes: what each waits for, and which tables lack which partitions."""

from collections.abc import Iterable, Iterator, Mapping

from lakegate.catalog import LakeState
from lakegate.lake.results import HoleReport, TableChange
from lakegate.units import MAIN, Hole, Shape, TableState
from lakegate.units.refs import ref_parts, table_ref


def hole_reports(
    table_states: Mapping[str, TableState], shapes: Mapping[str, Shape]
) -> tuple[HoleReport, ...]:
    # A hole begins in a feed's table, or in the model that it names. The others are inherited.
    begun = {
        (hole.ref, hole.cause)
        for table, table_state in table_states.items()
        for hole in table_state.holes.values()
        if table_state.layout or ref_parts(hole.ref).source == table
    }

    def of_table(table: str, table_state: TableState) -> Iterator[HoleReport]:
        if table_state.is_withdrawn:
            is_partitioned = table in shapes and shapes[table].partition_by
            yield HoleReport(table, "NULL" if is_partitioned else "", "recalled", table)
        for partition, hole in sorted(table_state.holes.items()):
            awaits_rebuild = (hole.ref, hole.cause) not in begun
            yield HoleReport(table, partition, hole.cause, hole.ref, hole.senders, awaits_rebuild)

    return tuple(hole for table in sorted(table_states) for hole in of_table(table, table_states[table]))


def withdrawn_refs(table: str, table_state: TableState) -> list[str]:
    """Return the REFs of a model's own units that are recalled, and neither rebuilt nor accepted."""
    own = (
        hole.ref
        for name, hole in sorted(table_state.holes.items())
        if hole == Hole(f"{table}@{name}", "recalled")
    )
    return [*[table] * table_state.is_withdrawn, *own]


def withdrawn_at_base(state: LakeState) -> Iterator[tuple[str, str]]:
    """Yield the table and REF of each recalled unit that a branch lacks, though `main` has rebuilt it."""
    if state.branch == MAIN or state.commit >= (main := state.on(MAIN)).commit:
        return
    places = {(one.table, one.partition) for one in state.decisions if one.kind == "withdrawal"}
    for table, partition in places:
        is_lacking = table not in state.own_tables and not state.units(table, [partition])
        if is_lacking and main.units(table, [partition]):
            yield table, table_ref(table, partition)


def withdrawn_holes(holes: Iterable[HoleReport], tables: Iterable[TableChange]) -> tuple[HoleReport, ...]:
    """Return the holes that these changes have opened where a partition was published."""
    gone = {(change.table, partition) for change in tables for partition in change.withdrawn}
    return tuple(
        hole for hole in holes if (hole.table, None if hole.ref == hole.table else hole.partition) in gone
    )


def partitions_by_tables(holes: Iterable[HoleReport]) -> dict[tuple[str, ...], list[str]]:
    """Group the partitions by the tables that lack them. With a lookback, models lack more than feeds."""
    lacking: dict[str, list[str]] = {}
    for hole in sorted(holes, key=lambda hole: (hole.partition, hole.table)):
        lacking.setdefault(hole.partition, []).append(hole.table)
    groups: dict[tuple[str, ...], list[str]] = {}
    for partition, tables in lacking.items():
        groups.setdefault(tuple(tables), []).append(partition)
    return groups
