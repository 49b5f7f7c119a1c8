"""Comparing the rows of two tables, in any order: for diffs, rebuilds, drills and model tests."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from lakegate.engine.scan import age
from lakegate.engine.session import Session
from lakegate.engine.text import ident, idents, same_key
from lakegate.engine.types import holds_numbers, is_float, single_precision, type_id
from lakegate.units import Schema, Table, TableDiff, Unit

# Parallel sums add in any order, so their last digits vary from build to build.
_TOLERANCE = {"double": 1e-9, "float": 1e-5}
_SIGNIFICANT_DIGITS = {"double": 9, "float": 6}

_UNMATCHED = "_lg_unmatched"
_SIDE = "_lg_side"
"""In `_UNMATCHED`: -1 on a row that only the first table has, and 1 on one that only the second has."""

Row = tuple[str | None, ...]


@dataclass(frozen=True)
class Difference:
    """How built rows differ from expected ones, as text."""

    columns: tuple[str, ...]
    missing: tuple[Row, ...]
    """Expected, but not built."""
    unexpected: tuple[Row, ...]
    matching: int


def diff(session: Session, before: Table, after: Table, key: Sequence[str]) -> TableDiff:
    """Count the rows added, removed and changed. With no `key`, the columns without numbers are one."""
    old, new = dict(before.shape.schema), dict(after.shape.schema)
    # A retyped column is compared as text.
    schema = tuple(
        (name, sql_type if old.get(name, sql_type) == sql_type else "VARCHAR")
        for name, sql_type in (old | new).items()
    )
    left, right = (_conformed(session, table, schema) for table in _without_shared_units(before, after))
    removed, added = _find_unmatched(session, left, right)

    shared_columns = old.keys() & new.keys()
    if not key or not set(key) <= shared_columns:
        key = [name for name, sql_type in schema if name in shared_columns and not holds_numbers(sql_type)]
    can_pair_rows = bool(key) or _stored_rows(before) == _stored_rows(after) == 1
    changed = _count_changed(session, key) if can_pair_rows else 0

    ordered = idents([*key, _SIDE, *(name for name, _ in schema if name not in key)])
    sample = tuple(
        {"_change": "+" if row[_SIDE] == "1" else "-"} | {name: row[name] for name, _ in schema}
        for row in session.sample(f"SELECT {ordered} FROM {_UNMATCHED}", 6)
    )
    gained = tuple(name for name in new if name not in old) if old else ()
    lost = tuple(name for name in old if name not in new) if new else ()
    return TableDiff(after.name, added - changed, removed - changed, changed, gained, lost, sample)


def unequal_rows(session: Session, one: Table, other: Table) -> dict[str | None, int]:
    """Count, by partition, the rows that differ by more than floats' rounding. `one`'s shape reads both."""
    schema, partition_by = one.shape.schema, one.shape.partition_by
    if not schema:
        return {}
    partition = ident(partition_by) if partition_by else "NULL"
    columns = ", ".join(f"{_coarsened(name, sql_type)} AS {ident(name)}" for name, sql_type in schema)
    left, right = (
        f"SELECT {partition}::VARCHAR AS _lg_partition, {columns} FROM ({session.scan(table)})"
        for table in _without_shared_units(one, replace(other, shape=one.shape))
    )
    tolerances = {name: _TOLERANCE[type_id(sql_type)] for name, sql_type in schema if is_float(sql_type)}
    _find_unmatched(session, left, right, tolerances)
    most = f"greatest(count_if({_SIDE} < 0), count_if({_SIDE} > 0))"
    return dict(session.rows(f"SELECT _lg_partition, {most} FROM {_UNMATCHED} GROUP BY 1 ORDER BY 1"))


def has_changed(session: Session, before: Table, after: Table) -> bool:
    """Whether the columns or any rows differ, apart from the last digits of floats."""
    schema = before.shape.schema
    if schema != after.shape.schema:
        return True
    tables = _without_shared_units(before, after)
    if not any(table.units for table in tables):
        return False
    cells = ", ".join(_rounded(name, sql_type) for name, sql_type in schema)
    # Which rows differ does not matter here, and a sum of hashes costs less than finding them.
    old, new = (
        session.row(f"SELECT count(*), sum(hash(row({cells}))) FROM ({session.scan(table)})")
        for table in tables
    )
    return old != new


def compare_selects(session: Session, expected: str, built: str, schema: Schema) -> Difference | None:
    """Compare two SELECTs in the columns of `schema`, apart from the last digits of floats."""
    cells = ", ".join(
        f"{_rounded(name, sql_type)}::VARCHAR AS c{index}" for index, (name, sql_type) in enumerate(schema)
    )
    left, right = (f"SELECT {cells} FROM ({select})" for select in (expected, built))
    if not any(_find_unmatched(session, left, right)):
        return None
    missing, unexpected = (
        tuple(
            session.rows(
                f"SELECT * EXCLUDE ({_SIDE}) FROM {_UNMATCHED} WHERE {_SIDE} = ? ORDER BY ALL", [side]
            )
        )
        for side in (-1, 1)
    )
    (total,) = session.row(f"SELECT count(*) FROM ({expected})")
    return Difference(tuple(name for name, _ in schema), missing, unexpected, total - len(missing))


def count_rows(session: Session, table: Table) -> int:
    """Count a table's rows. Its files are read only if some override others."""
    if any(unit.kind == "changes" for unit in table.units):
        return int(session.row(f"SELECT count(*) FROM ({session.scan(table)})")[0])
    return _stored_rows(table)


def _find_unmatched(
    session: Session, left: str, right: str, tolerances: Mapping[str, float] | None = None
) -> tuple[int, int]:
    """Fill `_UNMATCHED` with the rows that one SELECT has more often than the other, and count each side's.

    In the columns that `tolerances` names, values match if they are that close.
    """
    session.rows(f"""
        CREATE OR REPLACE TABLE {_UNMATCHED} AS
        SELECT * EXCLUDE (_lg_surplus, _lg_copy), sign(_lg_surplus) AS {_SIDE} FROM (
            SELECT *, unnest(range(abs(_lg_surplus))) AS _lg_copy FROM (
                SELECT * EXCLUDE ({_SIDE}), sum({_SIDE})::BIGINT AS _lg_surplus
                FROM (SELECT *, -1 AS {_SIDE} FROM ({left}) UNION ALL SELECT *, 1 FROM ({right}))
                GROUP BY ALL HAVING _lg_surplus <> 0))""")
    if tolerances:
        _drop_close_pairs(session, tolerances)
    counts = dict(session.rows(f"SELECT {_SIDE}, count(*) FROM {_UNMATCHED} GROUP BY 1"))
    return counts.get(-1, 0), counts.get(1, 0)


def _drop_close_pairs(session: Session, tolerances: Mapping[str, float]) -> None:
    """Pair off the unmatched rows in the order of their floats, and drop the pairs that are close."""
    exact = [name for name, _ in session.schema(f"FROM {_UNMATCHED}") if name not in (*tolerances, _SIDE)]
    order = ", ".join([*(f"try_cast({ident(name)} AS FLOAT)" for name in tolerances), idents(tolerances)])
    are_close = " AND ".join(
        _is_close(f"a.{ident(name)}", f"b.{ident(name)}", tolerance) for name, tolerance in tolerances.items()
    )
    session.rows(f"""
        CREATE OR REPLACE TABLE {_UNMATCHED} AS
        WITH ranked AS MATERIALIZED (
            SELECT *, row_number() OVER (PARTITION BY {idents([_SIDE, *exact])} ORDER BY {order}) AS _lg_rank
            FROM {_UNMATCHED})
        SELECT * EXCLUDE (_lg_rank) FROM ranked a ANTI JOIN ranked b
        ON a.{_SIDE} = -b.{_SIDE} AND {same_key(["_lg_rank", *exact], "a", "b")} AND {are_close}""")


def _count_changed(session: Session, key: Sequence[str]) -> int:
    """Count the keys that have an unmatched row on both sides; 0 if the key does not tell rows apart."""
    by_key = f"SELECT count(*) AS total, count(DISTINCT {_SIDE}) AS sides FROM {_UNMATCHED}"
    changed, is_repeated = session.row(
        f"SELECT count_if(sides = 2), bool_or(total > sides) FROM ({by_key} GROUP BY ({idents(key)}))"
    )
    return 0 if is_repeated else int(changed or 0)


def _without_shared_units(one: Table, other: Table) -> tuple[Table, Table]:
    """Return both tables without the units that they have in common, whose rows would cancel out."""
    if one.shape.key or other.shape.key:  # Units override each other, so only a whole partition can go.
        partitions = dict.fromkeys([*one.partitions, *other.partitions])
        differing = [
            partition for partition in partitions if _layers(one, partition) != _layers(other, partition)
        ]
        return one.only(differing), other.only(differing)
    return _without_units_of(one, other), _without_units_of(other, one)


def _without_units_of(table: Table, other: Table) -> Table:
    unpaired = Counter(map(_content, other.units))
    kept = []
    for unit in table.units:
        unpaired[_content(unit)] -= 1
        if unpaired[_content(unit)] < 0:
            kept.append(unit)
    return replace(table, units=tuple(kept))


def _layers(table: Table, partition: str | None) -> list[object]:
    return [(table.shape.key, _content(unit)) for unit in sorted(table.units_of([partition]), key=age)]


def _content(unit: Unit) -> object:
    """Return a value that is equal only for units that hold the same rows."""
    return unit.partition, unit.kind, unit.schema, unit.file.sha256


def _stored_rows(table: Table) -> int:
    return sum(unit.file.rows for unit in table.units)


def _conformed(session: Session, table: Table, schema: Schema) -> str:
    present = dict(table.shape.schema)
    columns = ", ".join(
        f"{ident(name) if name in present else 'NULL'}::{sql_type} AS {ident(name)}"
        for name, sql_type in schema
    )
    return f"SELECT {columns} FROM ({session.scan(table)})"


def _rounded(name: str, sql_type: str) -> str:
    digits = _SIGNIFICANT_DIGITS.get(type_id(sql_type))
    return f"printf('%.{digits}g', {ident(name)} + 0.0)" if digits else ident(name)  # Adding 0 unsigns -0.


def _coarsened(name: str, sql_type: str) -> str:
    """Floats inside a list or struct are compared in single precision."""
    single = sql_type if is_float(sql_type) else single_precision(sql_type)
    return ident(name) if single == sql_type else f"try_cast({ident(name)} AS {single})"


def _is_close(one: str, other: str, tolerance: float) -> str:
    is_near = f"abs({one}::DOUBLE - {other}) <= {tolerance} * greatest(abs({one}), abs({other}), 1)"
    return f"({one} IS NOT DISTINCT FROM {other} OR (isfinite({one}) AND isfinite({other}) AND {is_near}))"
