"""What a copy does to the tables when nothing holds it."""

from lakegate.engine import Session, ident
from lakegate.units import Table


def count_rows(session: Session, table: Table) -> int:
    if any(unit.kind == "changes" for unit in table.units):
        return int(session.row(f"SELECT count(*) FROM ({session.scan(table)})")[0])
    return sum(unit.file.rows for unit in table.units)


def has_changed(session: Session, before: Table, after: Table) -> bool:
    if before.shape.schema != after.shape.schema:
        return True
    old, new = ({(unit.partition, unit.file.sha256) for unit in each.units} for each in (before, after))
    moved = list({partition for partition, _ in old ^ new})
    return bool(moved) and _fingerprint(session, before.only(moved)) != _fingerprint(
        session, after.only(moved)
    )


def _fingerprint(session: Session, table: Table) -> tuple[object, ...]:
    """The same for the same rows in any order. A parallel sum's last digits vary, so they are left out."""
    values = (
        f"printf('%.9g', {ident(name)})" if kind in ("DOUBLE", "FLOAT") else ident(name)
        for name, kind in table.shape.schema
    )
    return session.row(f"SELECT count(*), sum(hash(row({', '.join(values)}))) FROM ({session.scan(table)})")
