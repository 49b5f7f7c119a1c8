"""How two versions of a table differ, in rows."""

from collections.abc import Sequence

from lakegate.engine import Session, ident, idents, same_key
from lakegate.units import Schema, Table, TableDiff

_MEASURES = ("INT", "DECIMAL", "DOUBLE", "FLOAT")


def compare(session: Session, before: Table, after: Table, key: Sequence[str]) -> TableDiff:
    old, new = dict(before.shape.schema), dict(after.shape.schema)
    # A retyped column is compared as text.
    schema = tuple(
        (name, kind if old.get(name, kind) == kind else "VARCHAR") for name, kind in (old | new).items()
    )
    left, right = (_conformed(session, side, schema) for side in _differing(before, after))
    session.rows(f"""
        CREATE OR REPLACE TABLE _lg_old AS {left} EXCEPT ALL {right};
        CREATE OR REPLACE TABLE _lg_new AS {right} EXCEPT ALL {left}""")
    if not key or not set(key) <= old.keys() & new.keys():
        key = [
            name
            for name, kind in schema
            if name in old and name in new and not any(m in kind for m in _MEASURES)
        ]
    removed, added = session.row("SELECT (SELECT count(*) FROM _lg_old), (SELECT count(*) FROM _lg_new)")
    changed = 0
    if _tells_apart(session, key) and (key or _rows(before) == _rows(after) == 1):
        (changed,) = session.row(
            f"SELECT count(*) FROM _lg_old o SEMI JOIN _lg_new n ON {same_key(key, 'o', 'n')}"
        )
    both = "SELECT *, 0 AS _lg_side FROM _lg_old UNION ALL SELECT *, 1 FROM _lg_new"
    ordered = ", ".join(
        [*map(ident, key), "_lg_side", *(ident(name) for name, _ in schema if name not in key)]
    )
    sample = tuple(
        {"_change": "-+"[int(row["_lg_side"] or 0)]} | {name: row[name] for name, _ in schema}
        for row in session.sample(f"SELECT {ordered} FROM ({both})", 6)
    )
    gained, lost = tuple(n for n in new if n not in old), tuple(n for n in old if n not in new)
    return TableDiff(
        after.name,
        added - changed,
        removed - changed,
        changed,
        gained if old else (),
        lost if new else (),
        sample,
    )


def _differing(before: Table, after: Table) -> tuple[Table, Table]:
    """Both tables without the units, or for a folded table the partitions, that they share."""
    shared = {unit.id for unit in before.units} & {unit.id for unit in after.units}
    moved = {unit.partition for unit in (*before.units, *after.units) if unit.id not in shared}

    def own(table: Table) -> Table:
        units = (u for u in table.units if (u.partition in moved if table.shape.key else u.id not in shared))
        return Table(table.name, table.shape, tuple(units))

    return own(before), own(after)


def _conformed(session: Session, table: Table, schema: Schema) -> str:
    own = dict(table.shape.schema)
    columns = ", ".join(f"{ident(n) if n in own else 'NULL'}::{kind} AS {ident(n)}" for n, kind in schema)
    return f"SELECT {columns} FROM ({session.scan(table)})"


def _tells_apart(session: Session, key: Sequence[str]) -> bool:
    repeats = f"count(*) - count(DISTINCT row({idents(key)}))" if key else "greatest(count(*) - 1, 0)"
    return not any(session.row(f"SELECT (SELECT {repeats} FROM _lg_old), (SELECT {repeats} FROM _lg_new)"))


def _rows(table: Table) -> int:
    return sum(unit.file.rows for unit in table.units)
